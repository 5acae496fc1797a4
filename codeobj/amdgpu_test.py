import re
import struct

from codeobj.testdata import samples
from codeobj.testdata.inspection import InspectionTest, by_name, columns
from tools.build import unittest_main

KINDS = {"by_value": "value", "global_buffer": "buffer", "dynamic_shared_pointer": "local"}


def readelf_kernels(path):
    """The metadata as llvm-readelf prints it."""
    notes = samples.run("llvm-readelf-19", "--notes", path)
    kernels = {}
    for text in re.split(r"^  - (?=\.)", notes, flags=re.M)[1:]:
        fields = dict(re.findall(r"^(?:    )?\.(\w+): *(.*)", text, re.M))
        arguments = re.split(r"^      - (?=\.)", text, flags=re.M)[1:]
        fields["args"] = [dict(re.findall(r"^(?: {8})?\.(\w+): *(.*)", a, re.M)) for a in arguments]
        kernels[fields["name"]] = fields
    return kernels


def with_metadata(metadata):
    """A code object whose only content is this note."""
    source = f"""
        .section .note,"a",@note
        .long 7, {len(metadata)}, 32; .asciz "AMDGPU"; .p2align 2
        .incbin "{samples.write(metadata)}"; .p2align 2
    """
    data = samples.assemble(source, "--target=x86_64-linux").read_bytes()
    return samples.patched(data, 7, "<BB9xH", 64, 3, 224)


class AmdgpuTest(InspectionTest):
    def assert_agrees_with_readelf(self, path):
        image = self.image(path)
        expected = readelf_kernels(path)
        self.assertIn("mixed", expected)
        self.assertCountEqual(by_name(image), expected)
        for name, fields in expected.items():
            kernel = by_name(image)[name]
            for key, field in {
                "registers": "vgpr_count",
                "scalar_registers": "sgpr_count",
                "local_bytes": "group_segment_fixed_size",
                "scratch_bytes": "private_segment_fixed_size",
                "max_workgroup_size": "max_flat_workgroup_size",
                "subgroup_size": "wavefront_size",
            }.items():
                self.assertEqual(kernel[key], int(fields[field]), f"{key} of {name}")
            self.assertEqual(kernel["dynamic_stack"], fields.get("uses_dynamic_stack") == "true")
            shown, hidden = [], []
            for argument in fields["args"]:
                kind, place = argument["value_kind"], (argument["offset"], argument["size"])
                if kind.startswith("hidden_"):
                    hidden.append((kind, "hidden", *map(int, place)))
                else:
                    shown.append(
                        (argument.get("name"), KINDS.get(kind, "opaque"), *map(int, place))
                    )
            keys = "name", "kind", "offset", "size"
            self.assertEqual(columns(kernel["args"], *keys), shown)
            self.assertEqual(columns(kernel["hidden_args"], *keys), hidden)
        return image

    def test_versions_4_to_6_agree_with_readelf_linked_or_not(self):
        for version in 4, 5, 6:
            for linked in True, False:
                with self.subTest(version=version, linked=linked):
                    image = self.assert_agrees_with_readelf(
                        samples.amdgpu("gfx90a", version, linked)
                    )
                    self.assertEqual(image["version"], str(version))
                    self.assertEqual(image["needs_linking"], not linked)
                    self.assertEqual(by_name(image)["mixed"]["workgroup_size"], [64, 2, 1])
                    self.assertIsNone(by_name(image)["nothing"]["workgroup_size"])
                    self.assertTrue(by_name(image)["sized"]["hidden_args"] or version == 4)

    def test_recursion_needs_a_dynamic_stack(self):
        source = b"""
            int depth(int at) { return at ? depth(at - 1) * depth(at / 2) : 1; }
            __attribute__((amdgpu_kernel)) void mixed(int at) { depth(at); }
        """
        flags = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-nogpulib", "-c", "-x", "c"]
        image = self.assert_agrees_with_readelf(
            samples.build("clang-19", *flags, samples.write(source))
        )
        self.assertTrue(by_name(image)["mixed"]["dynamic_stack"])

    def test_every_processor_that_clang_knows_has_its_name(self):
        known = samples.run(
            "clang-19", "--target=amdgcn-amd-amdhsa", "-nogpulib", "--print-supported-cpus"
        )
        targets = re.findall(r"^\s(gfx[\w-]+)$", known, re.M)
        self.assertIn("gfx11-generic", targets)
        targets += ["gfx90a:xnack+", "gfx90a:sramecc-", "gfx942:sramecc+:xnack-"]
        for target in targets:
            processor, *features = target.split(":")
            flags = [f"-mcpu={processor}", *(f"-mattr={f[-1]}{f[:-1]}" for f in features)]
            flags += ["-triple=amdgcn-amd-amdhsa", "--amdhsa-code-object-version=6"]
            path = samples.build("llvm-mc-19", "-filetype=obj", *flags, samples.write(b""))
            self.assertEqual(self.image(path)["target"], target)

    def test_version_3_has_one_bit_for_each_feature(self):
        old = samples.patched(samples.amdgpu("gfx906", 4).read_bytes(), 8, "B", 1)
        for flags, target in {0x2F: "gfx906", 0x32F: "gfx906:sramecc+:xnack+"}.items():
            image = self.assert_agrees_with_readelf(
                samples.write(samples.patched(old, 48, "<I", flags))
            )
            self.assertEqual((image["version"], image["target"]), ("3", target))

    def test_version_2_is_read_from_its_notes_and_kernel_header(self):
        image = self.image(samples.amdgpu_version_2())
        self.assertEqual((image["version"], image["target"]), ("2", "gfx803"))
        kernel = by_name(image)["old"]
        self.assertEqual(
            columns(kernel["args"] + kernel["hidden_args"], "name", "kind", "offset"),
            [("small", "value", 0), ("out", "buffer", 8), ("hidden_global_offset_x", "hidden", 16)],
        )
        self.assertEqual(
            columns([kernel], "local_bytes", "scratch_bytes", "registers"), [(400, 12, 5)]
        )

    def test_the_header_decides_the_target(self):
        data = samples.amdgpu().read_bytes()
        self.assertEqual(
            self.image(data.replace(b"amdhsa.target", b"amdhsa.absent"))["target"], "gfx90a"
        )
        self.assertEqual(self.image(samples.patched(data, 48, "B", 0x4C))["target"], "gfx942")

    def test_a_processor_newer_than_the_reader_is_named_by_the_metadata(self):
        data = samples.amdgpu().read_bytes().replace(b"--gfx90a", b"--gfx999")
        self.assertEqual(self.image(samples.patched(data, 48, "B", 0xFE))["target"], "gfx999")

    def test_without_metadata_the_arguments_are_unknown(self):
        data = samples.amdgpu().read_bytes().replace(b"AMDGPU\0", b"OTHERS\0")
        kernel = by_name(self.image(data))["mixed"]
        self.assertEqual((kernel["args"], kernel["local_bytes"]), (None, 400))

    def test_variables_are_listed_without_the_compilers_own(self):
        for image in self.images(samples.hip()):
            self.assertCountEqual(
                columns(image["variables"], "name", "size"), [("counter", 4), ("table", 64)]
            )

    def test_damage_is_refused_with_its_cause(self):
        data = samples.amdgpu().read_bytes()
        descriptor = data.index(struct.pack("<III", 400, 204, 72))
        damaged = {
            "is not for HSA": samples.patched(data, 7, "B", 65),
            "only 64-bit little-endian": samples.patched(data, 4, "B", 1),
            "the ELF section table needs": samples.patched(data, 40, "<Q", 2**64 - 8),
            "'mixed' has no descriptor": data.replace(b"\xa8mixed.kd", b"\xa8mixed.kx"),
            "'mixed' starts outside": samples.patched(data, descriptor + 16, "<Q", 1 << 40),
            "lacks its kind, size or offset": data.replace(b"\xa7.offset", b"\xa7.absent"),
            "amdhsa.kernels has the wrong type": with_metadata(b"\x81\xaeamdhsa.kernels\x01"),
            "not valid MessagePack": with_metadata(b"\xdd\xff\xff\xff\xff"),
            "nesting of the AMD metadata is 33": with_metadata(b"\x91" * 100_000),
        }
        self.assert_each_refused(damaged)


if __name__ == "__main__":
    unittest_main.main()
