"""OpenCL C finds its includes as C does, on every route."""

from tests.compile.harness import SET, CompileTest
from tools.build.unittest_main import main


class Includes(CompileTest):
    def test_includes_follow_cs_rules(self):
        self.write(
            "my headers/a.h",
            '\ufeff#pragma once\r\n#include "b.h" /* open\r\n*/\r\nenum { A = B };',
        )
        self.write("my headers/b.h", '#ifndef B\r#define B 70\r#include "a.h"\r#endif\r')
        self.write("source/b.h", "#error not the nearest")
        self.write(
            "source/set.cl",
            '#include <a.h>\n#include "a.h"\n// #include "b.h"\n#if 0\n#include "b.h"\n'
            '#include "absent.h"\n#endif\n' + SET.replace("77", "A + __LINE__ - ONE"),
        )
        for driver in "opencl", "vulkan":
            options = ["--options", "-I 'my headers' -DONE"]
            self.assertEqual(self.run_kernel("source/set.cl", driver, 1, *options), [77])

    def test_pragma_once_counts_only_where_it_is_reached(self):
        self.write("twice.h", "#ifdef _MSC_VER\n#pragma once\n#endif\n*out += __LINE__;\n")
        self.write("once.h", "*out += 10;\n#if 1\n#pragma once\n#endif\n*out += 100;\n")
        includes = '#include "twice.h"\n#include "once.h"\n' * 2
        self.write("set.cl", SET.replace("77;", "0;\n" + includes))
        for driver in "opencl", "vulkan":
            self.assertEqual(self.run_kernel("set.cl", driver, 1), [118])

    def test_a_file_can_include_itself_one_level_deep(self):
        again = '#include "set.cl"\n'
        body = SET.replace("77;", f"0;\n#define N 7\n{again}#undef N\n#define N 70\n{again}")
        self.write("set.cl", f"#ifndef N\n{body}#else\n*out += N;\n#endif\n")
        for driver in "opencl", "vulkan":
            self.assertEqual(self.run_kernel("set.cl", driver, 1), [77])
        self.write("set.cl", again)
        self.assertIn("only one level deep", self.failure("set.cl", "vulkan"))

    def test_a_bundle_holds_a_header_that_is_only_beside_the_source(self):
        self.write("source/inner/a.h", '#include "word.h"\n')
        header = self.write("source/word.h", "#define WORD 77\n")
        self.write("source/set.cl", '#include "inner/a.h"\n' + SET.replace("77", "WORD"))
        self.compile("source/set.cl", "opencl")
        header.unlink()
        self.assertEqual(self.run_kernel("out", "opencl", 1), [77])


if __name__ == "__main__":
    main()
