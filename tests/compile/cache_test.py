"""The cache spares the compiler, and never gives a stale or damaged result."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from tests.compile.harness import SET, CompileTest
from tests.support.programs import KEEL
from tools.build.unittest_main import main


class Cache(CompileTest):
    def setUp(self):
        super().setUp()
        self.write("word.h", "#define WORD 77\n")
        self.write("set.cl", '#include "word.h"\n' + SET.replace("77", "WORD"))
        self.starts = self.write("starts", "")
        script = f'#!/bin/sh\necho >>{self.starts}\nexec {shutil.which("clang-19")} "$@"\n'
        self.clang = self.write("clang", script)
        self.clang.chmod(0o755)
        self.environment["KEEL_CLANG"] = str(self.clang)

    def compiles(self, *options, target="sm_75", **variables):
        """Whether a compiler was started."""
        self.starts.write_text("")
        self.result = self.compile("set.cl", target, *options, **variables)
        return bool(self.starts.read_text())

    def entries(self):
        return list(self.cache.glob("entry-*"))

    def wrap_clang(self, after):
        """Makes each run of clang end with these commands."""
        self.clang.write_text(self.clang.read_text().replace("exec ", "") + after + "\n")

    def assert_compiles_to(self, word, *options):
        self.assertTrue(self.compiles(*options))
        self.assertIn(b", %d;" % word, self.result)

    def test_a_warm_load_starts_no_compiler(self):
        for expected in True, False:
            self.starts.write_text("")
            self.assertEqual(self.run_kernel("set.cl", "vulkan", 1), [77])
            self.assertEqual(bool(self.starts.read_text()), expected)

    def test_all_that_matters_is_in_the_key(self):
        self.assertTrue(self.compiles())
        self.assertFalse(self.compiles())
        self.assertTrue(self.compiles("-DOTHER"))
        self.assertTrue(self.compiles("--options", "-cl-mad-enable"))
        self.assertTrue(self.compiles(target="sm_80"))
        self.assertTrue(self.compiles(KEEL_LIBCLC="none"))
        self.assertTrue(self.compiles(KEEL_CACHE="0"))
        self.assertFalse(self.compiles())
        os.utime(self.clang, (1, 1))
        self.assertTrue(self.compiles())
        self.write("word.h", "#define WORD 12345\n")
        self.assertTrue(self.compiles())
        self.assertIn(b"12345", self.result)

    def test_a_header_that_a_macro_names_counts(self):
        self.write("set.cl", '#define FILE "word.h"\n#include FILE\n' + SET.replace("77", "WORD"))
        self.assertTrue(self.compiles())
        self.write("word.h", "#define WORD 12345\n")
        self.assertTrue(self.compiles())
        self.assertIn(b"12345", self.result)
        self.assertFalse(self.compiles())
        self.assertEqual(self.run_kernel("set.cl", "opencl", 1), [12345])

    def test_a_header_counts_wherever_a_compiler_finds_it(self):
        self.write("outer/a.h", '#include "inner/b.h"\n')
        self.write("outer/inner/b.h", '#include "word.h"\n')
        self.write("set.cl", '#include "outer/a.h"\n' + SET.replace("77", "WORD"))
        self.write(
            "set.comp",
            '#version 450\n#extension GL_GOOGLE_include_directive : require\n#include "outer/a.h"\n'
            "layout(binding = 0) buffer Out { uint word; };\nvoid main() { word = WORD; }\n",
        )
        for source, header in ("set.cl", "word.h"), ("set.comp", "outer/word.h"):
            for word in 5, 6:
                self.write(header, f"#define WORD {word}\n")
                self.assertEqual(self.run_kernel(source, "vulkan", 1), [word], source)

    def test_a_header_counts_by_its_content_and_not_by_its_date(self):
        header = self.folder / "word.h"
        self.compiles()
        date = header.stat().st_mtime_ns
        header.write_text(header.read_text())
        self.assertFalse(self.compiles())
        header.write_text("#define WORD 78\n")
        os.utime(header, ns=(date, date))
        self.assert_compiles_to(78)

    def test_a_new_header_that_comes_earlier_in_the_search_is_seen(self):
        self.write("set.cl", '#include "outer/a.h"\n' + SET.replace("77", "WORD"))
        self.write("last/outer/a.h", '#include "sub/w.h"\n')
        for word, folder in enumerate(["last", "first", "last/outer"], 101):
            self.write(f"{folder}/sub/w.h", f"#define WORD {word}\n")
            self.assert_compiles_to(word, "-Ifirst", "-Ilast")
            self.write(f"{folder}/unrelated.h", "")
            self.assertFalse(self.compiles("-Ifirst", "-Ilast"))

    def test_has_include_is_asked_again(self):
        test = '#if __has_include("tuning.h")\n#define W 101\n#else\n#define W 102\n#endif\n'
        self.write("set.cl", test + SET.replace("77", "W"))
        self.assert_compiles_to(102)
        self.assertFalse(self.compiles())
        tuning = self.write("tuning.h", "")
        self.assert_compiles_to(101)
        tuning.unlink()
        self.assert_compiles_to(102)

    def test_a_header_that_is_edited_during_the_compile_is_read_again(self):
        self.wrap_clang("case $* in *source.ll*) echo '#define WORD 101' >word.h; esac")
        self.assert_compiles_to(77)
        self.assert_compiles_to(101)

    def test_output_that_was_cut_short_is_refused_and_not_kept(self):
        self.write("set.comp", "#version 450\nvoid main() {}\n")
        cut = 'while [ "$1" != -o ]; do shift; done; [ -e whole ] || truncate -s -8 "$2"'
        tool = self.write("glslang", f'#!/bin/sh\nglslangValidator "$@"\n{cut}\n')
        tool.chmod(0o755)
        self.environment["KEEL_GLSLANG"] = tool
        self.assertIn("output cannot be used", self.failure("set.comp", "vulkan"))
        self.assertEqual(self.entries(), [])
        self.write("whole", "")
        self.compile("set.comp", "vulkan")
        self.assertEqual(self.images()[0]["kernels"][0]["name"], "main")

    def test_a_compile_that_is_ended_by_a_signal_leaves_no_temporary_file(self):
        temporary = self.folder / "my $tmp"
        temporary.mkdir()
        self.wrap_clang('touch "$TMPDIR/own" started; sleep 60')
        for number in signal.SIGTERM, signal.SIGKILL:
            (self.folder / "started").unlink(missing_ok=True)
            command = [KEEL, "compile", "set.cl", "-o", "out", "--target", "sm_75"]
            variables = os.environ | self.environment | {"TMPDIR": str(temporary)}
            with subprocess.Popen(command, cwd=self.folder, env=variables, process_group=0) as keel:
                while keel.poll() is None and not (self.folder / "started").exists():
                    time.sleep(0.01)
                self.assertEqual(len(list(temporary.glob("*/own"))), 1)
                os.killpg(keel.pid, number)
            for _ in range(3000):
                if os.listdir(temporary):
                    time.sleep(0.01)
            self.assertEqual(os.listdir(temporary), [])

    def test_a_store_below_the_limit_does_not_look_at_the_other_entries(self):
        self.environment["KEEL_CACHE_MIB"] = "1"
        self.compiles("-DA")
        uncounted = self.write("cache/keel/entry-0", bytes(2 << 20))
        self.compiles("-DB")
        self.assertTrue(uncounted.exists())
        (self.cache / "usage").unlink()
        self.compiles("-DC")
        self.assertFalse(uncounted.exists())

    def test_an_embedded_file_counts(self):
        self.write("set.cl", SET.replace("77", f'\n#embed "{self.folder}/byte"\n'))
        for byte in 101, 102:
            self.write("byte", bytes([byte]))
            self.assertTrue(self.compiles())
            self.assertIn(b", %d;" % byte, self.result)

    def test_another_build_of_keel_with_the_same_size_and_date_compiles_anew(self):
        program = bytearray(KEEL.read_bytes())
        build_id = program.index(b"\3\0\0\0GNU\0") + 8
        for change, expected in (0, True), (0, False), (1, True):
            program[build_id] ^= change
            keel = self.write("keel", bytes(program))
            keel.chmod(0o755)
            os.utime(keel, (1, 1))
            self.starts.write_text("")
            self.output(keel, "compile", "set.cl", "-o", "out", "--target", "sm_75")
            self.assertEqual(bool(self.starts.read_text()), expected)

    def test_a_damaged_entry_is_rebuilt(self):
        self.compiles()
        sound = self.result
        (entry,) = self.entries()
        whole = entry.read_bytes()
        for damaged in b"", whole[:3], whole[:-1], whole.replace(b"st.global", b"ld.global"):
            entry.write_bytes(damaged)
            self.assertTrue(self.compiles())
            self.assertEqual((self.result, entry.read_bytes()), (sound, whole))

    def test_a_home_that_cannot_be_written_to_still_works(self):
        # A file, since permissions do not stop root.
        home = str(self.write("home", ""))
        for _ in range(2):
            self.assertTrue(self.compiles(XDG_CACHE_HOME="", HOME=home))
        self.assertTrue(self.compiles(XDG_CACHE_HOME="", HOME=str(self.folder)))
        self.assertEqual(len(list(self.folder.glob(".cache/keel/entry-*"))), 1)

    def test_the_least_recently_used_entries_go_at_the_limit(self):
        self.environment["KEEL_CACHE_MIB"] = "1"
        self.write("set.cl", SET + "//" + "-" * 400_000)
        foreign = self.write("cache/keel/notes", "mine")
        started = [self.compiles(f"-D{name}") for name in "ABACAB"]
        self.assertEqual(started, [True, True, False, True, False, True])
        self.assertLess(sum(path.stat().st_size for path in self.cache.iterdir()), 1 << 20)
        self.assertTrue(foreign.exists())
        self.assertIn(
            "KEEL_CACHE_MIB",
            self.keel("compile", "set.cl", "-o", "out", status=2, KEEL_CACHE_MIB="1G")[1],
        )

    def test_processes_share_the_folder(self):
        def build(index):
            self.keel("compile", "set.cl", "-o", f"out{index}", "--target", "sm_75")
            return (self.folder / f"out{index}").read_bytes()

        with ThreadPoolExecutor(6) as pool:
            results = set(pool.map(build, range(12)))
        self.assertFalse(self.compiles())
        self.assertEqual(results, {self.result})
        self.assertEqual(len(self.entries()), 1)


if __name__ == "__main__":
    main()
