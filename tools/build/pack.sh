# shellcheck shell=bash
# `./dev pack`: the programs and the few libraries that a GPU host is likely to lack.

pack() {
  local folder=$1 libraries
  libraries=/usr/lib/$(gcc -print-multiarch)
  prepare build test
  "${BAZEL[@]}" build //tools/keel //tests/conformance //tests/support/fake:libkeel_fake.so //examples:for_gpu \
    //tests/compatibility:old_client
  mkdir -p "$folder"/{bin,lib,loaders}
  install -s -t "$folder/bin" bazel-bin/tools/keel/keel bazel-bin/tests/conformance/conformance
  install -s -t "$folder/lib" bazel-bin/libkeel.so.1 bazel-bin/tests/support/fake/libkeel_fake.so
  install -t "$folder/bin" tools/bench/inspect_vs_cuobjdump.py tools/build/sanitize-cuda
  install -s -t "$folder/bin" bazel-bin/examples/saxpy bazel-bin/tests/compatibility/old_client
  [[ ! -e bazel-bin/examples/cublas ]] || install -s -t "$folder/bin" bazel-bin/examples/cublas
  install -D -m644 -t "$folder/examples" examples/saxpy.cl examples/cublas.cu tests/compatibility/1.0/kernels.bundle
  install -t "$folder/loaders" "$libraries"/{libOpenCL.so.1,libvulkan.so.1,libVkLayer_khronos_validation.so}
  sed 's|"library_path": *".*/|"library_path": "|' \
    /usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json >"$folder/loaders/validation.json"
  install -t "$folder" tools/build/with-gpu tools/build/generated-kernels
  # The test of generated kernels, laid out as it is in the repository.
  mkdir -p "$folder/generated/tools/keel"
  cp --parents -t "$folder/generated" tests/compile/{generated_test,generator,harness}.py \
    tests/support/{npy,programs}.py tools/build/unittest_main.py
  say "packed $(du -sh "$folder" | cut -f1) into $folder. There, run: ./with-gpu conformance"
}
