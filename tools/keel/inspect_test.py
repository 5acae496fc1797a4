import json
import os
import pty
import subprocess
import tempfile
from pathlib import Path

from codeobj.testdata import samples
from codeobj.testdata.inspection import InspectionTest, by_name, columns
from tests.support.programs import KEEL
from tools.build import unittest_main

FILL = "_ZN6shapes4fillIsEEvPT_S1_"


def two_targets():
    images = [("sm_80", samples.empty_ptx("sm_80", ["first", FILL]))]
    return samples.fatbin(images + [("sm_90a", samples.empty_ptx("sm_90a", ["second"]))], "lz4")


def rows(text):
    return [line.split() for line in text.splitlines()]


class ReportTest(InspectionTest):
    def test_text_for_people(self):
        path = samples.write(
            samples.empty_ptx(kernels=[])
            + b".global .u32 _ZN6shapes5countE[3];\n"
            + f".entry {FILL}(.param .u64 out, .param .u16 value) .reqntid 64 {{}}".encode()
        )
        self.assertEqual(
            self.keel(path)[0],
            f"""{path}: ptx, 1 image

image 0: ptx v8.1 for sm_80, {path.stat().st_size} B, 1 kernel

  void shapes::fill<short>(short*, short)
    symbol {FILL}
    workgroup 64 x 1 x 1, subgroup 32, local 0 B
    ARG  KIND     TYPE     OFFSET  SIZE  NAME
      0  unknown  integer       0     8  out
      1  value    integer       8     2  value

  SIZE  VARIABLE
    12  shapes::count
""",
        )

    def test_json_has_null_for_what_is_unknown(self):
        report = self.report(samples.empty_ptx(kernels=[f"{FILL}(.param .u64 out)"]))
        self.assertEqual((report["format"], report["image_count"]), ("ptx", 1))
        kernel = by_name(report["images"][0])[FILL]
        self.assertEqual(kernel["demangled"], samples.run("llvm-cxxfilt-19", FILL).strip())
        self.assertEqual(
            kernel["args"],
            [
                {
                    "name": "out",
                    "kind": None,
                    "type": "integer",
                    "pointee": None,
                    "size": 8,
                    "offset": 0,
                }
            ],
        )
        self.assertIsNone(kernel["registers"])

    def test_a_large_file_gets_a_summary_unless_more_is_asked_for(self):
        names = [f"kernel{number}" for number in range(20)]
        targets = ["sm_100", "sm_90a", "sm_100"]
        file = samples.fatbin([(target, samples.empty_ptx(target, names)) for target in targets])
        table = rows(self.keel(file)[0])[2:5]
        self.assertEqual(
            [row[:-2] for row in table],
            [["ptx", "sm_90a", "1", "20"], ["ptx", "sm_100", "2", "40"], ["all", "3", "60"]],
        )
        self.assertEqual(self.keel(file, "--all")[0].count("kernel19"), 3)

    def test_a_list_reads_no_image(self):
        file = samples.fatbin([("sm_80", b"damaged")])
        self.assertEqual(rows(self.keel(file, "--list")[0])[2][:3], ["0", "ptx", "sm_80"])
        self.assertNotIn("kernels", self.image(file, "--list"))

    def test_one_damaged_image_does_not_hide_the_others(self):
        file = samples.fatbin([("sm_80", samples.empty_ptx()[:-3]), ("sm_90", samples.empty_ptx())])
        damaged, sound = self.report(file, status=1)["images"]
        self.assertIn("truncated", damaged["error"])
        self.assertEqual((sound["error"], list(by_name(sound))), (None, ["k"]))
        self.assert_refused(file, "image 0: PTX line 4")

    def test_standard_input(self):
        output = subprocess.check_output([KEEL, "inspect", "--json", "-"], input=two_targets())
        self.assertEqual(json.loads(output)["images"], self.images(two_targets()))

    def test_colour_is_only_for_terminals(self):
        for environment, coloured in ({}, True), ({"NO_COLOR": "1"}, False):
            reader, terminal = pty.openpty()
            subprocess.run(
                [KEEL, "inspect", samples.write(two_targets())],
                stdout=terminal,
                env=environment,
                check=True,
            )
            self.assertEqual(b"\x1b[" in os.read(reader, 4096), coloured)
            os.close(reader)
            os.close(terminal)


class FilterTest(InspectionTest):
    def kernels(self, *options):
        return {
            image["index"]: list(by_name(image)) for image in self.images(two_targets(), *options)
        }

    def test_by_kernel_mangled_or_not(self):
        self.assertEqual(self.kernels("--kernel", "fill<short>"), {0: [FILL]})
        self.assertEqual(
            self.kernels("--kernel", "4fill", "--kernel", "sec"), {0: [FILL], 1: ["second"]}
        )

    def test_by_target_or_index(self):
        self.assertEqual(self.kernels("--target", "sm_90a"), {1: ["second"]})
        self.assertEqual(self.kernels("--image", "1"), {1: ["second"]})
        self.assertEqual(self.image(samples.hip(), "--target", "gfx90a")["target"], "gfx90a:xnack-")

    def test_by_what_a_device_would_load(self):
        self.assertEqual(self.kernels("--for", "sm_90"), {1: ["second"]})
        self.assertIn("sm_86 would load image 0", self.keel(two_targets(), "--for", "sm_86")[0])

    def test_by_what_a_device_at_hand_would_load(self):
        shader = samples.assembled("entry_points").read_bytes()
        file = samples.host_object({".rodata": samples.amdgpu().read_bytes() + shader})
        report = self.report(file, "--device", "vulkan:0")
        self.assertEqual(report["choice"], {"device": "vulkan:0", "image": 1, "reason": None})
        self.assertEqual(list(by_name(report["images"][0])), ["first", "second"])
        future = samples.patched(shader, 5, "B", 99)
        self.assert_refused(
            future, "is SPIR-V 1.99, but the driver takes up to 1.", "--device=vulkan"
        )
        self.assert_refused(two_targets(), "sm_80 (ptx) is for NVIDIA GPUs", "--device=vulkan:0")
        self.assert_refused(shader, "vulkan:99", "--device=vulkan:99")

    def test_spirv_does_not_suit_an_opencl_device_that_takes_none(self):
        file = samples.assembled("opencl")
        self.assertEqual(self.report(file, "--for=opencl")["choice"]["image"], 0)
        devices = json.loads(subprocess.check_output([KEEL, "devices", "opencl:0", "--json"]))
        if "SPIR-V_1" in json.dumps(devices):
            self.skipTest("an OpenCL device here takes SPIR-V")
        self.assert_refused(file, "is SPIR-V, and this device takes none", "--device=opencl")

    def test_the_driver_has_the_last_word(self):
        source = (samples.SOURCES / "entry_points.spvasm").read_text()
        source = source.replace("OpCapability Shader", "OpCapability Shader\nOpCapability Geometry")
        file = samples.build("spirv-as", "--target-env", "spv1.3", samples.write(source.encode()))
        self.assertEqual(self.report(file, "--for=vulkan")["choice"]["image"], 0)
        self.assert_refused(file, "suits vulkan:0, but does not load: ", "--device=vulkan")

    def test_no_match_is_a_failure_that_says_what_there_is(self):
        self.assert_refused(two_targets(), "the file has sm_80, sm_90a", "--target", "sm_75")
        self.assert_refused(two_targets(), "no kernel's name holds third", "--kernel", "third")
        self.assert_refused(two_targets(), "no image 2: the count is 2", "--image", "2")


class ExtractionTest(InspectionTest):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(dir=samples.FOLDER), "new")
        self.source = samples.write(two_targets())
        self.second = self.folder / f"{self.source.name}.1.sm_90a.ptx"

    def test_saves_the_chosen_images_and_may_be_repeated(self):
        for _ in range(2):
            output = self.keel(self.source, "--kernel=second", f"--extract={self.folder}")[0]
            self.assertIn(str(self.second), output)
            self.assertEqual(list(self.folder.iterdir()), [self.second])
            self.assertEqual(self.second.read_bytes(), samples.empty_ptx("sm_90a", ["second"]))

    def test_never_replaces_a_file(self):
        self.folder.mkdir()
        self.second.write_text("edited")
        self.assert_refused(self.source, "File exists", f"--extract={self.folder}")
        self.assertEqual(self.second.read_text(), "edited")

    def test_json_is_whole_when_an_image_cannot_be_saved(self):
        self.folder.mkdir()
        self.second.write_text("edited")
        images = self.report(self.source, f"--extract={self.folder}", status=1)["images"]
        self.assertEqual(["extracted_to" in image for image in images], [True, False])

    def test_a_target_from_the_file_cannot_leave_the_folder(self):
        file = samples.offload_binary_version_2({"gfx90a/../../x": samples.write(b"data")})
        path = Path(self.image(file, f"--extract={self.folder}")["extracted_to"])
        self.assertEqual(list(self.folder.iterdir()), [path])

    def test_a_folder_that_cannot_be_made_is_named(self):
        self.assert_refused(
            self.source, f"cannot create the folder {self.source}", f"--extract={self.source}/below"
        )


class HostileNameTest(InspectionTest):
    def test_names_reach_neither_the_terminal_nor_the_json_unescaped(self):
        spirv = samples.assembled("entry_points").read_bytes()
        for name, shown in {
            b"\x1b[2J\n\x07": r"\x1b[2J\x0a\x07",
            b'"\\},"\x7f': r'"\},"\x7f',
            b"\xc2\x9b\xe2\x80\xaea": r"\xc2\x9b\xe2\x80\xaea",
            b"\xff\xc0\xafabc": r"\xff\xc0\xafabc",
            "é😀".encode(): "é😀",
        }.items():
            with self.subTest(shown):
                file = spirv.replace(b"second", name)
                self.assertIn(f"\n  {shown}\n", self.keel(file)[0])
                text = self.keel(file, "--json")[0]
                self.assertTrue(text.isascii())
                self.assertIn(name.decode(errors="replace"), by_name(json.loads(text)["images"][0]))

    def test_so_with_sections_paths_and_errors(self):
        host = samples.host_object({".abcd": samples.empty_ptx()}).read_bytes()
        self.assertIn(r".\x1b[2J", self.keel(host.replace(b".abcd", b".\x1b[2J"), "--list")[0])
        self.assert_refused(samples.FOLDER / "\x1b[2J", r"/\x1b[2J: No such file")
        self.assert_refused(b"\x1b[2J", r"starts with '\x1b[2J'")

    def test_symbols_too_costly_to_demangle_stay_as_they_are(self):
        # Each level holds the one below it twice: p<p<int, int>, p<int, int>> and so on.
        levels = [
            f"S{tens}{digit}_E"
            for tens in ("", "1")
            for digit in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
        ]
        doubled = "1pI" + "S_I" * len(levels) + "iiE" + "".join(levels)
        names = [FILL, "_Z1f" + doubled, "_Z1f" + "P" * 100_000 + "i"]
        names += [f"_Z4f{number:03}Dp{doubled}" for number in range(1000)]
        kernels = self.image(samples.empty_ptx(kernels=names))["kernels"]
        self.assertIn("fill<short>", kernels[0]["demangled"])
        self.assertEqual(columns(kernels[1:], "demangled"), [(name,) for name in names[1:]])


class BadInputTest(InspectionTest):
    def test_the_wrong_file_is_named_for_what_it_is(self):
        for cause, file in {
            "is empty": b"",
            "LLVM bitcode": samples.opencl_c("--target=amdgcn-amd-amdhsa", "-c", "-emit-llvm"),
            "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
            "not a known code object": samples.SOURCES / "kernels.cu",
            "Is a directory": samples.FOLDER,
            "No such file": samples.FOLDER / "missing",
        }.items():
            with self.subTest(cause):
                output, error = self.keel(file, "--json", status=1)
                self.assertEqual(output, "")
                self.assertRegex(error, f"^keel: .*{samples.FOLDER.name}|kernels.cu")
                self.assertIn(cause, error)

    def test_wrong_usage_exits_with_2(self):
        for cause, options in {
            "--colour": ["--colour"],
            "--image": ["--image=-1"],
            "--image is out of range": [f"--image={2**64 - 1}"],
            "--extract: the value is empty": ["--extract", ""],
            "only one of --list and --all": ["--list", "--all"],
            "only one of --device": ["--for=sm_90", "--image=0"],
            "--newest needs --for": ["--newest=8"],
            "not 8.x": ["--for=sm_90", "--newest=8.x"],
            "'h100' is not a device's target": ["--for=h100"],
            "'gfx90a:xnack' is not": ["--for=gfx90a:xnack"],
        }.items():
            with self.subTest(cause):
                self.assertIn(cause, self.keel(two_targets(), *options, status=2)[1])

    def test_output_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            command = [KEEL, "inspect", samples.write(two_targets())]
            result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
        self.assertEqual(result.returncode, 1)
        self.assertIn("No space left", result.stderr)


if __name__ == "__main__":
    unittest_main.main()
