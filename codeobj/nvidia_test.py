import re

from codeobj.testdata import samples
from codeobj.testdata.inspection import InspectionTest, by_name, columns
from tools.build import unittest_main

DECLARATIONS = samples.SOURCES / "declarations.ptx"
# From the source of `mixed`: char, float*, Record, double, int*.
MIXED = [(0, 1), (8, 8), (16, 32), (48, 8), (56, 8)]


def ptxas_resources(log):
    """Registers, local and scratch bytes by kernel, as `ptxas -v` prints them."""
    resources = {}
    for text in log.split("Compiling entry function '")[1:]:
        shared = re.search(r"(\d+) bytes smem", text)
        resources[text[: text.index("'")]] = (
            int(re.search(r"Used (\d+) registers", text)[1]),
            int(shared[1]) if shared else 0,
            int(re.search(r"(\d+) bytes stack frame", text)[1]),
        )
    return resources


class PtxTest(InspectionTest):
    def test_clangs_output_has_the_sources_signatures(self):
        image = self.image(samples.clang_ptx("sm_90a"))
        self.assertEqual((image["target"], image["version"]), ("sm_90a", "8.0"))
        self.assertCountEqual(by_name(image), ["mixed", "_ZN6shapes4fillIsEEvPT_S1_"])
        kernel = by_name(image)["mixed"]
        self.assertEqual(columns(kernel["args"], "offset", "size"), MIXED)
        self.assertEqual(
            [a["kind"] for a in kernel["args"]], ["value", None, "value", "value", None]
        )
        self.assertEqual(
            columns([kernel], "max_workgroup_size", "local_bytes", "registers"), [(256, 400, None)]
        )
        self.assertEqual(
            columns(image["variables"], "name", "size"), [("counter", 4), ("table", 64)]
        )

    def test_rare_declarations(self):
        image = self.image(DECLARATIONS)
        kernels = by_name(image)
        self.assertEqual(list(kernels), ["pointers", "bare", "large", "overaligned"])
        self.assertEqual(
            [a["kind"] for a in kernels["pointers"]["args"]],
            ["value", "buffer", "local", None, "value", "value", "value"],
        )
        self.assertEqual(
            [a["type"] for a in kernels["pointers"]["args"]],
            ["integer", None, None, "integer", "float", None, None],
        )
        self.assertEqual(kernels["pointers"]["workgroup_size"], [8, 4, 1])
        self.assertEqual(kernels["pointers"]["local_bytes"], 64 + 16)
        self.assertEqual([a["offset"] for a in kernels["overaligned"]["args"]], [0, None, None])
        self.assertEqual(
            columns(image["variables"], "name", "size"),
            [("first", 4), ("second", 24), ("pairs", 32), ("listed", 6)],
        )
        self.assertFalse(image["needs_linking"])

    def test_a_call_to_a_missing_function_needs_linking(self):
        text = samples.empty_ptx() + b".extern .func other();\n.entry caller { call other; ret; }"
        self.assertTrue(self.image(text)["needs_linking"])

    def test_reads_the_same_however_it_was_saved(self):
        text = DECLARATIONS.read_bytes()
        expected = columns([self.image(text)], "target", "kernels", "variables")
        for name, variant in {
            "CRLF": text.replace(b"\n", b"\r\n"),
            "CR": text.replace(b"\n", b"\r"),
            "byte-order mark": b"\xef\xbb\xbf" + text,
            "comments": "// Größe\n\n/* .version 1.0 */\n".encode() * 1000 + text,
            "final zeros": text + bytes(3),
        }.items():
            with self.subTest(name):
                self.assertEqual(
                    columns([self.image(variant)], "target", "kernels", "variables"), expected
                )
        self.assertEqual(self.extracted(b"\xef\xbb\xbf" + text + bytes(3)), [text])

    def test_damage_is_refused_with_its_cause(self):
        sound = samples.empty_ptx()
        many = b".entry many(" + b",".join([b".param .u8 p"] * 65537) + b") {}"
        damaged = {
            "line 4: the text ends in the middle": sound[:-3],
            "line 5: 'k' is defined twice": sound + b".entry k { ret; }",
            "line 5: a second .version": sound + sound,
            "line 5: a comment or string is never closed": sound + b'.file 1 "a.cu',
            "line 6: a comment or string is never closed": sound + b".file 1\n/* a",
            "names no architecture": samples.empty_ptx("debug"),
            "a zero byte at offset": sound + b"\0.entry later { ret; }",
            "save it as UTF-8": sound.decode().encode("utf-16"),
            "parameters is 65537, above the limit": sound + many,
            "name is 1048577, above the limit": samples.empty_ptx(kernels=["k" * (2**20 + 1)]),
            "size of a parameter is": sound + b".entry e(.param .b64 p[0xffffffffffffffff]) {}",
        }
        self.assert_each_refused(damaged)

    def test_deep_nesting_needs_no_stack(self):
        text = samples.empty_ptx(kernels=[]) + b".entry deep" + b"{" * 10**6 + b"}" * 10**6
        self.assertEqual(list(by_name(self.image(text))), ["deep"])


class CubinTest(InspectionTest):
    def test_both_abis_give_the_target(self):
        for abi, flags, target in [
            (7, 0x4B054B, "sm_75"),
            (7, 0x5A0D5A, "sm_90a"),
            (8, 0x6005A04, "sm_90"),
            (8, 0x600780A, "sm_120a"),
        ]:
            image = self.image(samples.cubin(abi, flags))
            self.assertEqual((image["target"], image["version"]), (target, str(abi)))
            kernel = by_name(image)["k"]
            self.assertEqual(
                columns(kernel["args"], "kind", "offset", "size"), [("value", 0, 4), (None, 8, 8)]
            )
            self.assertEqual(kernel["registers"], 24)

    def test_a_parameter_without_a_record_is_refused(self):
        data = samples.cubin(8, 0x6005A04)
        second = data.index(b"\x04\x17\x0c\x00") + 8
        self.assert_refused(
            samples.patched(data, second, "<H", 2), "does not describe its parameter 1"
        )

    def test_resources_agree_with_ptxas(self):
        for ptx in samples.clang_ptx(), DECLARATIONS:
            for target in "sm_80", "sm_90", "sm_90a":
                with self.subTest(ptx=ptx.name, target=target):
                    path, log = samples.ptxas(ptx, target)
                    image = self.image(path)
                    self.assertEqual(image["target"], target)
                    found = columns(
                        image["kernels"], "name", "registers", "local_bytes", "scratch_bytes"
                    )
                    self.assertEqual({row[0]: row[1:] for row in found}, ptxas_resources(log))

    def test_signatures_agree_with_the_ptx_they_came_from(self):
        ptx = self.image(DECLARATIONS)
        cubin = self.image(samples.ptxas(DECLARATIONS, "sm_90")[0])
        self.assertEqual(by_name(cubin, "variables"), by_name(ptx, "variables"))
        for name, declared in by_name(ptx).items():
            kernel = by_name(cubin)[name]
            for key in "workgroup_size", "max_workgroup_size", "local_bytes":
                self.assertEqual(kernel[key], declared[key])
            for found, wanted in zip(kernel["args"], declared["args"], strict=True):
                self.assertEqual(found["size"], wanted["size"])
                self.assertIn(wanted["offset"], [found["offset"], None])
                self.assertIn(found["kind"], [wanted["kind"], None])

    def test_relocatable_code_needs_linking(self):
        image = self.image(samples.ptxas(DECLARATIONS, "sm_90", "-c")[0])
        self.assertTrue(image["needs_linking"])
        self.assertEqual(len(image["variables"]), 4)


class FatbinTest(InspectionTest):
    def test_every_compression_gives_back_the_images(self):
        images = [("sm_90a", samples.cubin(7, 0x5A0D5A)), ("sm_100f", samples.empty_ptx("sm_100f"))]
        for method in "", "lz4", "zstd":
            with self.subTest(method):
                data = samples.fatbin(images, method)
                self.assertEqual(
                    columns(self.images(data), "format", "target", "compression"),
                    [("cubin", "sm_90a", method or "none"), ("ptx", "sm_100f", method or "none")],
                )
                cubin, ptx = self.extracted(data)
                self.assertEqual((cubin[: len(images[0][1])], ptx), (images[0][1], images[1][1]))

    def test_nvccs_fatbins_hold_the_cubin_that_it_writes_alone(self):
        alone = samples.nvcc("-cubin", "-arch=sm_90a")
        self.assertEqual(
            columns(by_name(self.image(alone))["mixed"]["args"], "offset", "size"), MIXED
        )
        modes = {"none": "none", "speed": "lz4", "size": "zstd"}
        if "--compress-mode" not in samples.run(samples.toolkit("bin/nvcc"), "--help"):
            self.skipTest("this nvcc cannot choose its compression")
        for mode, compression in modes.items():
            flags = ["-Xfatbin=-compress-all"] if mode != "none" else []
            path = samples.nvcc(
                "-fatbin",
                "-gencode=arch=compute_90a,code=sm_90a",
                f"--compress-mode={mode}",
                *flags,
            )
            image = self.image(path)
            self.assertEqual((image["target"], image["compression"]), ("sm_90a", compression))
            self.assertEqual(image["kernels"], self.image(alone)["kernels"])

    def test_nvccs_family_targets(self):
        if "sm_100f" not in samples.run(samples.toolkit("bin/nvcc"), "--help"):
            self.skipTest("this nvcc has no family targets")
        path = samples.nvcc("-fatbin", "-gencode=arch=compute_100f,code=[sm_100f,compute_100f]")
        self.assertCountEqual(
            columns(self.images(path), "format", "target"),
            [("cubin", "sm_100f"), ("ptx", "sm_100f")],
        )

    def test_nvccs_host_objects(self):
        image = self.image(samples.nvcc("-c", "-gencode=arch=compute_80,code=sm_80"))
        self.assertEqual(
            columns([image], "section", "target", "needs_linking"), [(".nv_fatbin", "sm_80", False)]
        )
        self.assertEqual([a["size"] for a in by_name(image)["large"]["args"]], [5000, 8])
        images = self.images(samples.nvcc("-dc", "-gencode=arch=compute_80,code=[sm_80,lto_80]"))
        self.assertCountEqual(
            columns(images, "format", "needs_linking"), [("cubin", True), ("ir", False)]
        )

    def test_false_sizes_are_refused(self):
        images = [("sm_80", samples.empty_ptx(kernels=[f"k{n}" for n in range(50)]))]
        size = len(images[0][1])
        for cause, method, stated in [
            ("LZ4 data is damaged", "lz4", size + 1),
            ("LZ4 data is damaged", "lz4", size - 1),
            ("fewer than its header states", "zstd", 200 << 20),
            ("longer than its header states", "zstd", size - 1),
            ("decompressed size of the file is 1099511627776, above the limit", "zstd", 1 << 40),
        ]:
            with self.subTest(cause):
                self.assert_refused(samples.fatbin(images, method, stated), cause)

    def test_an_image_that_is_not_of_its_stated_kind_is_refused(self):
        self.assert_refused(
            samples.fatbin([("sm_80", b"no code")]), "ptx image for sm_80 is damaged"
        )


if __name__ == "__main__":
    unittest_main.main()
