import itertools
import struct

from codeobj.testdata import samples
from codeobj.testdata.inspection import InspectionTest, by_name, columns
from tools.build import unittest_main

HIP_TARGETS = ["gfx1100", "gfx90a:xnack-"]


def amd_images():
    return {target: samples.amdgpu(target) for target in ("gfx90a", "gfx1100")}


class BundleTest(InspectionTest):
    def assert_holds(self, data, images):
        self.assertEqual([image["target"] for image in self.images(data)], [t for t, _ in images])
        self.assertEqual(self.extracted(data), [path.read_bytes() for _, path in images])

    def test_every_form_gives_back_the_images(self):
        images = amd_images()
        plain = samples.bundle(images)
        forms = {
            form: samples.compressed_bundle(plain, *form)
            for form in itertools.product((1, 2, 3), ("zlib", "zstd"))
        }
        forms["plain"] = plain
        forms["offload binaries"] = samples.offload_binaries(images)
        forms["offload binary 2"] = samples.offload_binary_version_2(images)
        for form, data in forms.items():
            with self.subTest(form):
                self.assertEqual(self.report(data)["format"], "offload-bundle")
                self.assert_holds(data, images.items())
        for padding in b"", bytes(4096):
            self.assert_holds(padding.join(forms.values()), list(images.items()) * len(forms))

    def test_bundles_in_a_row_are_groups(self):
        data = samples.compressed_bundle(samples.bundle(amd_images()), 1, "zlib") * 2
        self.assertEqual([image["group"] for image in self.images(data)], [0, 0, 1, 1])

    def test_clangs_own_compression(self):
        plain = self.images(samples.hip("--cuda-device-only"))
        packed = self.images(samples.hip("--cuda-device-only", "--offload-compress"))
        self.assertEqual(
            columns(packed, "target", "compression"), [(t, "zstd") for t in HIP_TARGETS]
        )
        self.assertEqual(columns(packed, "kernels"), columns(plain, "kernels"))

    def test_damage_is_refused_with_its_cause(self):
        plain = samples.bundle(amd_images())
        packed = samples.compressed_bundle(plain, 3, "zlib")
        second = plain.index(b"hipv4-amdgcn-amd-amdhsa--gfx1100") - 24
        binary = samples.offload_binary_version_2(amd_images())
        damaged = {
            "bundle is 1099511627776, above the limit": samples.patched(plain, 24, "<Q", 1 << 40),
            "gfx1100' overlaps another": samples.patched(plain, second, "<Q", 1000),
            "the offload bundle needs": samples.patched(plain, second, "<Q", 2**64 - 1),
            "should start at offset": plain + b"more",
            "bundle version 4 is not known": samples.patched(packed, 4, "<H", 4),
            "compression method 2 is not known": samples.patched(packed, 6, "<H", 2),
            "zlib data is damaged": packed[:-1] + bytes([packed[-1] ^ 1]),
            "is not an offload bundle": samples.compressed_bundle(packed, 2, "zstd"),
            "lies outside its compressed": samples.compressed_bundle(plain, 2, "zstd", 1000),
            "decompressed size of the file": samples.compressed_bundle(plain, 3, "zstd", 1 << 40),
            "binary version 3 is not known": samples.patched(binary, 4, "<I", 3),
            "binary's header is damaged": samples.patched(binary, 8, "<Q", 0),
        }
        self.assert_each_refused(damaged)


class HostTest(InspectionTest):
    def test_hip_objects_libraries_and_programs(self):
        unlinked = samples.hip()
        link = ["ld.lld-19", "--unresolved-symbols=ignore-all", unlinked]
        for name, path in {
            "object": unlinked,
            "shared library": samples.build(*link, "-shared", "--strip-all"),
            "program": samples.build(*link, "--entry=0"),
            "static library": samples.archive(samples.write(b"odd"), unlinked),
        }.items():
            with self.subTest(name):
                report = self.report(path)
                self.assertEqual(report["format"], "host")
                self.assertEqual(
                    columns(report["images"], "target", "section"),
                    [(t, ".hip_fatbin") for t in HIP_TARGETS],
                )
                self.assertIn("mixed", by_name(report["images"][0]))

    def test_code_for_a_later_device_link_is_listed(self):
        for driver in "--no-offload-new-driver", "--offload-new-driver":
            images = self.images(samples.hip("-fgpu-rdc", driver))
            self.assertCountEqual(
                columns(images, "format", "target"), [("ir", t) for t in HIP_TARGETS]
            )

    def test_code_among_other_data_is_found_whole(self):
        loose = [samples.glsl("vulkan1.1"), samples.amdgpu(), samples.clang_ptx()]
        loose = [path.read_bytes() for path in loose] + [samples.cubin(7, 0x4B054B)]
        decoys = b"\x01\x7fELF\x50\xed\x55\xba\x03\x02\x23\x07CCOB\0.version 8.0\n.target sm_80\0"
        ptx = samples.empty_ptx()
        data = decoys.join([b"", *loose, samples.fatbin([("sm_80", ptx)], "zstd"), b""])
        self.assertEqual(self.extracted(samples.host_object({".rodata": data})), [*loose, ptx])

    def test_code_across_the_edge_of_a_search_window_is_found(self):
        spirv = samples.assembled("opencl").read_bytes()
        path = samples.host_object({".data": bytes(2**20 - 2) + spirv})
        self.assertEqual(self.extracted(path), [spirv])

    def test_a_file_without_gpu_code_is_no_error(self):
        self.assertIn("no GPU code", self.keel(samples.host_object({".rodata": b"text"}))[0])

    def test_a_damaged_fatbin_section_is_an_error(self):
        data = samples.fatbin([("sm_80", samples.empty_ptx())])[:-8]
        self.assert_refused(samples.host_object({".nv_fatbin": data}), "truncated or damaged")

    def test_sections_that_repeat_the_same_bytes_are_refused(self):
        data = samples.host_object({".rodata": bytes(1 << 20)}).read_bytes()
        (start,) = struct.unpack_from("<Q", data, 40)
        headers = [data[at : at + 64] for at in range(start, len(data), 64)]
        large = max(headers, key=lambda header: struct.unpack_from("<Q", header, 32))
        data = samples.patched(data, 60, "<H", len(headers) + 1000) + large * 1000
        self.assert_refused(data, "refer to the same bytes so often")


if __name__ == "__main__":
    unittest_main.main()
