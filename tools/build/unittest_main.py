"""Runs a module's unittest cases, and reports each to Bazel so that `./dev test` can count them."""

import os
import sys
import unittest
from collections.abc import Iterator
from xml.etree import ElementTree


def names_in(test: unittest.TestSuite | unittest.TestCase) -> Iterator[str]:
    if isinstance(test, unittest.TestCase):
        yield test.id()
    else:
        for part in test:
            yield from names_in(part)


def main() -> None:
    suite = unittest.defaultTestLoader.loadTestsFromModule(sys.modules["__main__"])
    names = list(names_in(suite))
    result = unittest.TextTestRunner(verbosity=2).run(suite)
    report = ElementTree.Element("testsuite")
    cases = {name: ElementTree.SubElement(report, "testcase", name=name) for name in names}
    for outcome, found in ("failure", result.failures + result.errors), ("skipped", result.skipped):
        for test, _ in found:
            name = getattr(test, "test_case", test).id()  # A subtest counts for its test.
            if name in cases:
                ElementTree.SubElement(cases[name], outcome)
    if path := os.environ.get("XML_OUTPUT_FILE"):
        ElementTree.ElementTree(report).write(path)
    sys.exit(not (names and result.wasSuccessful()))
