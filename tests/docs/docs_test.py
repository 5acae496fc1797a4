"""The manual agrees with what is installed."""

import re
from pathlib import Path

from tests.install.installed import InstalledTest
from tools.build import unittest_main
from tools.reference import reference


def read(page):
    return Path("docs", page).read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", read(page), re.S)


def unindented(text):
    return re.sub(r"(?m)^ +", "", text)


class Manual(InstalledTest):
    maxDiff = 2000

    def test_reference_is_current_and_has_every_function(self):
        page = read("reference.md")
        self.assertEqual(page, reference.page(self.prefix / "include/keel"), reference.__doc__)
        symbols = self.output("nm", "--dynamic", "--defined-only", "prefix/lib/libkeel.so")
        headings = " ".join(re.findall(r"(?m)^### .*", page))
        functions = re.findall(r" T (\w+)", symbols)
        self.assertGreater(len(functions), 100)
        self.assertEqual([name for name in functions if f"`{name}`" not in headings], [])

    def test_a_function_without_a_comment_is_refused(self):
        with self.assertRaisesRegex(ValueError, "keel_bare"):
            reference.entry("KEEL_API void keel_bare(void);")

    def test_getting_started_quotes_the_examples(self):
        examples = unindented("".join(it.read_text() for it in Path("examples").glob("saxpy.c*")))
        quoted = blocks("getting-started.md", "c")
        self.assertGreater(len(quoted), 3)
        for block in quoted:
            self.assertIn(unindented(block), examples)

    def test_getting_started_commands_work(self):
        self.copy_examples()
        self.prefix.rename(self.folder / ".local")
        script = "".join(blocks("getting-started.md", "sh"))
        script = script.replace("./dev install ~/.local\n", "")  # As setUp has.
        output = self.output("bash", "-ec", script, HOME=self.folder)
        self.assertIn("saxpy got 4096 of 4096 right", output)
        self.assertRegex(output, r"\bvulkan +spirv .* saxpy")

    def test_every_variable_that_keel_reads_is_listed(self):
        program = (self.prefix / "bin/keel").read_bytes()
        names = {name.decode() for name in re.findall(rb"(?<=\0)KEEL_[A-Z_]+(?=\0)", program)}
        self.assertLessEqual({"KEEL_DRIVERS", "KEEL_CLANG", "KEEL_HSA_QUEUES"}, names)
        self.assertEqual(names - set(re.findall(r"`(\w+)", read("environment.md"))), set())


if __name__ == "__main__":
    unittest_main.main()
