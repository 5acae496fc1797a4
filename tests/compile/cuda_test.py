"""CUDA C++ compiles as people have it."""

from tests.compile.harness import CompileTest
from tools.build.unittest_main import main


class Cuda(CompileTest):
    def test_cuda_gives_ptx_and_a_cubin(self):
        self.need_nvrtc()
        self.write("inner/name.h", "#define NAME(stem) stem##_kernel\n")
        head = "#include <name.h>\n#include <keel/kernel.h>\n"
        self.write("a.cu", head + 'extern "C" __global__ void NAME(a)(int* p) { *p = WORD; }')
        self.compile("a.cu", "sm_90", "-Iinner", "-DWORD=1")
        found = [(image["format"], image["kernels"][0]["name"]) for image in self.images()]
        self.assertEqual(found, [("ptx", "a_kernel"), ("cubin", "a_kernel")])
        self.assertIn('a.cu(3): error: identifier "WORD"', self.failure("a.cu", "sm_90", "-Iinner"))


if __name__ == "__main__":
    main()
