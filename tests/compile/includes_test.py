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
        launch = ["run", "set.cl", "--device", "opencl:0", "--grid", "1"]
        self.assertIn("only one level deep", self.keel(*launch, status=1, KEEL_DRIVERS="opencl")[1])

    def test_a_bundle_holds_a_header_that_is_only_beside_the_source(self):
        self.write("source/inner/a.h", '#include "word.h"\n')
        header = self.write("source/word.h", "#define WORD 77\n")
        self.write("source/set.cl", '#include "inner/a.h"\n' + SET.replace("77", "WORD"))
        self.compile("source/set.cl", "opencl")
        header.unlink()
        self.assertEqual(self.run_kernel("out", "opencl", 1), [77])

    def bundled_word(self, source, *options):
        """What the kernel writes on OpenCL, from a bundle that has lost its headers."""
        self.compile(source, "opencl", *options, KEEL_CLANG="none")
        for header in list(self.folder.glob("**/*.h")):
            header.unlink()
        return self.run_kernel("out", "opencl", 1)[0]

    def test_guarded_headers_are_copied_once(self):
        guards = [
            "#ifndef H{0}\n#define H{0}\n{1}#endif // H{0}\n",
            "/* Notice */\n#if !defined(H{0})\n#define H{0} 1\n{1}#endif",
            "#pragma once\n{1}",
            "#pragma once\n#ifndef H{0}\n#define H{0}\n{1}#endif\n",
        ]
        for index in range(40):
            body = "".join(f'#include "{it}.h"\n' for it in range(40)) + f"*out += {index};\n"
            self.write(f"{index}.h", guards[index % 4].format(index, body))
        self.write("set.cl", SET.replace("77;", '0;\n#include "39.h"\n'))
        self.assertEqual(self.bundled_word("set.cl"), sum(range(40)))
        self.assertEqual((self.folder / "out").read_bytes().count(b"*out +="), 40)

    def test_a_guard_counts_only_where_the_vendor_would_have_it_defined(self):
        self.write("a.h", "#ifndef A\n#define A\n*out += 1;\n#endif\n")
        self.write("b.h", "#ifndef B\n#define B\n*out += 10;\n#endif\n")
        self.write("c.h", "#ifndef C\n#define C\n*out += 100;\n#endif\n")
        self.write("by_hand.h", '#ifndef HAND\n#define HAND\n#include "c.h"\n#endif\n')
        body = """0;
            #ifndef __OPENCL_VERSION__
            #include "a.h"
            #else
            #include "a.h"
            #endif
            #include "a.h"
            #include "b.h"
            #undef B
            #include "b.h"
            #include "b.h"
            #include "by_hand.h"
            #include "c.h"
        """
        self.write("set.cl", SET.replace("77;", body))
        self.assertEqual(self.bundled_word("set.cl", "-DHAND"), 121)

    def test_an_include_is_seen_however_it_is_spelled(self):
        self.write("one.h", "*out += 1;")
        seen = [
            '\f#\vinclude "one.h"',
            '#\\\ninc\\ \nlude "one.h"',
            '%:include "one.h"',
            '??=include "one.h"',
            '/* a\n */ # /* b\n */ include /**/ "one.h" // c',
            '(void)\'"\'; (void)"/*";\n#include <one.h>',
        ]
        unseen = ['// \\\n#include "one.h"', '/\\\n*\n#include "one.h"\n*/']
        lines = "\n".join(["0;", *seen, *unseen, ""])
        self.write("set.cl", SET.replace("77;", lines + "*out += 100 * __LINE__;"))
        expected = len(seen) + 100 * (lines.count("\n") + 1)
        self.assertEqual(self.bundled_word("set.cl"), expected)

    def test_a_bundle_holds_the_headers_that_are_tested_for_or_named_by_a_macro(self):
        self.write("my kernels/seven.h", "*out += 7;\n")
        self.write("my kernels/seventy.h", "*out += 70;\n")
        body = """0;
            #if __has_include("seven.h") && !__has_include("absent.h")
            #define CHOSEN "seven.h"
            #else
            #define CHOSEN "seventy.h"
            #endif
            #include CHOSEN
            #include GIVEN
        """
        self.write("my kernels/set.cl", SET.replace("77;", body))
        self.assertEqual(self.bundled_word("my kernels/set.cl", "-DGIVEN=<seventy.h>"), 77)

    def test_the_vendor_finds_a_header_whose_name_is_computed(self):
        head = "#define TEXT(name) #name\n#include TEXT(word.h)\n"
        self.write("my kernels/set.cl", head + SET.replace("77", "WORD"))
        for word in 5, 6:
            self.write("my kernels/word.h", f"#define WORD {word}\n")
            self.assertEqual(self.run_kernel("my kernels/set.cl", "opencl", 1), [word])


if __name__ == "__main__":
    main()
