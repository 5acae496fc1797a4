"""What the installed libraries and headers show to a program."""

import re

from tests.install.installed import InstalledTest
from tools.build import unittest_main

STRICT = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]


class Library(InstalledTest):
    def declared_functions(self, headers=r"\w+"):
        """As the compiler sees them, so that one without KEEL_API counts too."""
        (self.folder / "all.c").write_text(
            "".join(f'#include "{header}"\n' for header in self.prefix.glob("include/keel/*.h"))
        )
        self.output("gcc", "-Iprefix/include", "-fsyntax-only", "-aux-info", "all.txt", "all.c")
        declarations = (self.folder / "all.txt").read_text()
        functions = set(
            re.findall(rf"include/keel/{headers}\.h.* extern .*?(\w+) \(", declarations)
        )
        self.assertTrue({"keel_queue_launch", "keel_array_map"} & functions)
        return functions

    def defined_symbols(self, *arguments):
        lines = self.output("nm", "--defined-only", "--extern-only", *arguments).splitlines()
        symbols = [line.split() for line in lines]
        # An absolute symbol names the library's symbol version.
        return {fields[2].split("@")[0] for fields in symbols if fields[1:] and fields[1] != "A"}

    def test_all_declared_functions_have_the_prefix(self):
        self.assertEqual([f for f in self.declared_functions() if not f.startswith("keel_")], [])

    def test_each_library_exports_its_declared_functions_and_nothing_else(self):
        for name, headers in ("keel", r"(?!primitives)\w+"), ("keel_primitives", "primitives"):
            declared = self.declared_functions(headers)
            self.assertEqual(self.defined_symbols("-D", f"prefix/lib/lib{name}.so"), declared)
            self.assertEqual(self.defined_symbols(f"prefix/lib/lib{name}.a"), declared)

    def test_the_primitives_need_only_libkeel_and_find_it_beside_them(self):
        library = self.prefix / "lib/libkeel_primitives.so"
        needed = {name for name in self.needed_libraries(library) if "ld-linux" not in name}
        self.assertEqual(needed - {"libc", "libgcc_s", "libm", "libstdc++"}, {"libkeel"})
        self.assertRegex(self.output("objdump", "-p", library), r"PATH +\$ORIGIN\n")

    def test_links_no_vendor_library_and_no_llvm(self):
        system = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "libstdc++"}
        for file in "lib/libkeel.so", "bin/keel":
            needed = self.needed_libraries(self.prefix / file)
            others = {name for name in needed - system if not name.startswith("ld-linux")}
            self.assertEqual(others, {"liblz4", "libz", "libzstd"}, file)
        self.assertNotIn("llvm::", self.output("nm", "--demangle", "prefix/lib/libkeel.a"))

    def test_soname_links_lead_to_this_version(self):
        version = self.output("prefix/bin/keel", "--version").split()[-1]
        soname = f"libkeel.so.{version.split('.')[0]}"
        self.assertEqual(str((self.prefix / "lib/libkeel.so").readlink()), soname)
        self.assertEqual(str((self.prefix / "lib" / soname).readlink()), f"libkeel.so.{version}")
        self.assertRegex(
            self.output("objdump", "-p", "prefix/lib/libkeel.so"), f"SONAME +{soname}\n"
        )

    def test_each_c_header_compiles_alone_as_c99(self):
        headers = sorted(self.prefix.glob("include/keel/*.h"))
        self.assertIn(self.prefix / "include/keel/keel.h", headers)
        for header in headers:
            # Twice, for its guard. C forbids an empty file, which kernel.h is on the host.
            include = f"#include <keel/{header.name}>\n"
            (self.folder / "alone.c").write_text(2 * include + "int main(void) { return 0; }\n")
            for compiler in "gcc", "clang-19":
                with self.subTest(header=header.name, compiler=compiler):
                    self.output(compiler, "-std=c99", *STRICT, "-Iprefix/include", "alone.c")


if __name__ == "__main__":
    unittest_main.main()
