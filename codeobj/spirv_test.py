import re
import struct

from codeobj.testdata import samples
from codeobj.testdata.inspection import InspectionTest, by_name, columns
from tools.build import unittest_main


def instructions(data):
    """The offset and opcode of each."""
    offset = 20
    while offset < len(data):
        opcode, words = struct.unpack_from("<HH", data, offset)
        yield offset, opcode
        offset += 4 * words


def find(data, opcode):
    return next(offset for offset, found in instructions(data) if found == opcode)


class SpirvTest(InspectionTest):
    def test_glslangs_output_agrees_with_spirv_dis(self):
        for environment in "vulkan1.0", "vulkan1.1", "vulkan1.2", "vulkan1.3":
            with self.subTest(environment):
                path = samples.glsl(environment)
                text = samples.run("spirv-dis", path)
                image = self.image(path)
                self.assertEqual(image["version"], re.search(r"Version: (\S+)", text)[1])
                self.assertEqual(list(by_name(image)), re.findall(r'GLCompute \S+ "(\w+)"', text))
                ids = {int(number) for number in re.findall(r"SpecId (\d+)", text)}
                self.assertEqual([constant["id"] for constant in image["constants"]], sorted(ids))

                sets = dict(re.findall(r"OpDecorate (\S+) DescriptorSet (\d+)", text))
                # Vulkan counts a variable as used if the code or the entry point names it.
                uses = re.search("OpEntryPoint.*", text)[0] + text[text.index("= OpFunction ") :]
                bindings = {
                    (int(sets[variable]), int(binding))
                    for variable, binding in re.findall(r"OpDecorate (\S+) Binding (\d+)", text)
                    if variable in uses.split()
                }
                arguments = image["kernels"][0]["args"]
                self.assertEqual(
                    columns(arguments[: len(bindings)], "set", "binding"), sorted(bindings)
                )
                names = re.findall(r'OpMemberName %Push \d+ "(\w+)"', text)
                offsets = map(int, re.findall(r"OpMemberDecorate %Push \d+ Offset (\d+)", text))
                self.assertEqual(
                    columns(arguments[len(bindings) :], "name", "offset"),
                    list(zip(names, offsets, strict=True)),
                )

    def test_kinds_and_sizes_are_the_sources(self):
        image = self.image(samples.glsl("vulkan1.0"))
        kernel = by_name(image)["main"]
        self.assertEqual(
            columns(kernel["args"], "name", "kind", "detail", "size"),
            [
                ("floats", "buffer", "storage", None),
                ("settings", "buffer", "uniform", None),
                ("result", "buffer", "storage", None),
                ("picture", "opaque", "image", None),
                ("many", "opaque", "descriptor_array", None),
                ("scale", "value", None, 4),
                ("source", "buffer", None, 8),
                ("direction", "value", None, 12),
                ("turn", "value", None, 24),
                ("limits", "value", None, 12),
            ],
        )
        self.assertEqual(kernel["workgroup_size"], [32, 2, 1])
        self.assertEqual(kernel["workgroup_size_constants"], [7, None, None])
        self.assertEqual(kernel["local_bytes"], 4 * (5 * 32 + 4))
        half = int.from_bytes(struct.pack("<d", 0.5), "little")
        self.assertEqual(
            columns(image["constants"], "name", "size", "default_bits"),
            [("kWide", 4, 1), ("kScale", 8, half), ("kRows", 4, 5), (None, 4, 32)],
        )

    def test_debug_information_changes_nothing(self):
        self.assertEqual(
            self.image(samples.glsl("vulkan1.1", "-g"))["kernels"],
            self.image(samples.glsl("vulkan1.1"))["kernels"],
        )

    def test_each_entry_point_has_its_own_bindings_and_size(self):
        kernels = self.image(samples.assembled("entry_points"))["kernels"]
        self.assertEqual(
            columns(kernels, "name", "workgroup_size", "workgroup_size_constants"),
            [("first", [4, 2, 1], [None] * 3), ("second", [1, 16, 1], [None, 9, None])],
        )
        self.assertEqual(
            [columns(kernel["args"], "set", "binding") for kernel in kernels], [[(3, 0)], [(3, 1)]]
        )

    def test_push_constants_have_the_sources_types(self):
        arguments = by_name(self.image(samples.glsl("vulkan1.0")))["main"]["args"]
        self.assertEqual(
            [item["type"] for item in arguments[-6:]],
            [None, "float", None, "composite", "composite", "composite"],
        )

    def test_the_opencl_flavour(self):
        image = self.image(samples.assembled("opencl"))
        self.assertEqual(image["target"], "opencl")
        kernel = by_name(image)["mixed"]
        self.assertEqual(
            columns(kernel["args"], "kind", "size"),
            [("buffer", 8), ("local", 8), ("value", 16), ("value", 16), ("opaque", None)],
        )
        self.assertEqual((kernel["workgroup_size"], kernel["local_bytes"]), ([64, 2, 1], 400))
        self.assertEqual(image["variables"], [{"name": "weights", "size": 400}])

    def test_what_newer_compilers_add_is_passed_over(self):
        data = samples.assembled("entry_points").read_bytes()
        entry, variable = (struct.unpack_from("<I", data, find(data, op) + 8)[0] for op in (15, 59))
        for name, before, opcode, operands in [
            ("capability", 17, 17, [60000]),
            ("execution mode", 16, 16, [entry, 60000, 1, 2]),
            ("decoration", 71, 71, [variable, 60000, 1]),
            ("instruction", 253, 60000, [0xFFFFFFFF, 0]),
        ]:
            with self.subTest(name):
                added = struct.pack(f"<HH{len(operands)}I", opcode, 1 + len(operands), *operands)
                at = find(data, before)
                self.assertEqual(
                    self.image(data[:at] + added + data[at:])["kernels"],
                    self.image(data)["kernels"],
                )

    def test_damage_is_refused_with_its_cause(self):
        data = samples.assembled("entry_points").read_bytes()
        words = len(data) // 4
        damaged = {
            "only little-endian": struct.pack(f">{words}I", *struct.unpack(f"<{words}I", data)),
            "ids is 4294967295, above the limit": samples.patched(data, 12, "<I", 2**32 - 1),
            "outside the module's bound of 3": samples.patched(data, 12, "<I", 3),
            "has a length of zero": samples.patched(data, 22, "<H", 0),
            "its last function has no end": data[:-4],
            "entry point 'first' has no code": data[: find(data, 54)],
        }
        self.assert_each_refused(damaged)


if __name__ == "__main__":
    unittest_main.main()
