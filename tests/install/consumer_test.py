"""Builds and runs saxpy against an installed Keel."""

import shutil

from tests.install.installed import InstalledTest
from tools.build import unittest_main

ROW_NORMS = "the rows have the lengths 5 and 13"


class PkgConfig(InstalledTest):
    def pkg_config(self, *options, package="keel"):
        folder = self.prefix / "lib/pkgconfig"
        return self.output("pkg-config", *options, package, PKG_CONFIG_PATH=folder).split()

    def static_flags(self):
        flags = self.pkg_config("--cflags", "--libs", "--static")
        return ["-l:libkeel.a" if flag == "-lkeel" else flag for flag in flags]

    def test_shared(self):
        self.copy_examples()
        self.output("cc", "-std=c99", "examples/saxpy.c", *self.pkg_config("--cflags", "--libs"))
        self.assertIn("libkeel", self.needed_libraries("a.out"))
        self.assert_runs_saxpy("./a.out", LD_LIBRARY_PATH=self.prefix / "lib")

    def test_static(self):
        self.copy_examples()
        self.output("cc", "-std=c99", "examples/saxpy.c", *self.static_flags())
        shutil.rmtree(self.prefix)
        self.assert_runs_saxpy("./a.out")

    def test_primitives(self):
        self.copy_examples()
        flags = self.pkg_config("--cflags", "--libs", package="keel-primitives")
        self.output("cc", "-std=c99", "examples/row_norms.c", *flags)
        self.assertIn(ROW_NORMS, self.output("./a.out", LD_LIBRARY_PATH=self.prefix / "lib"))

    def test_version_is_the_commands(self):
        version = self.output("prefix/bin/keel", "--version").split()[-1]
        self.assertEqual(self.pkg_config("--modversion"), [version])


class CMake(InstalledTest):
    def configure(self):
        return self.attempt("cmake", "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={self.prefix}")

    def test_shared_from_c_and_static_from_cpp(self):
        self.copy_examples()
        self.prefix = self.prefix.rename(self.folder / "moved and with spaces")
        shutil.copy("tests/install/cmake/CMakeLists.txt", self.folder)
        self.assertEqual(self.configure().stderr, "")
        self.output("cmake", "--build", "build")
        self.assertIn("libkeel", self.needed_libraries("build/saxpy"))
        self.assert_runs_saxpy("build/saxpy")
        self.assertIn(ROW_NORMS, self.output("build/row_norms_primitives"))
        self.assertIn(
            "saxpy", self.output(self.prefix / "bin/keel", "inspect", "build/saxpy.bundle")
        )
        shutil.rmtree(self.prefix)
        self.assert_runs_saxpy("build/saxpy_static")
        self.assertIn(ROW_NORMS, self.output("build/row_norms_primitives_static"))

    def test_only_a_compatible_version_is_found(self):
        version = self.output("prefix/bin/keel", "--version").split()[-1]
        major, minor, _ = map(int, version.split("."))
        for wanted, found in {
            f"{major}.0": True,
            f"{version} EXACT": True,
            f"0...{version}": True,
            f"0...<{version}": False,
            f"{major}.{minor + 1}": False,
            f"{major + 1}": False,
        }.items():
            (self.folder / "CMakeLists.txt").write_text(
                "cmake_minimum_required(VERSION 3.19)\nproject(versions NONE)\n"
                f"find_package(keel {wanted} REQUIRED)\n"
            )
            with self.subTest(wanted):
                self.assertEqual(self.configure().returncode == 0, found)


if __name__ == "__main__":
    unittest_main.main()
