import re
import subprocess
import unittest

from codeobj.testdata import samples
from tests.fuzz import fuzz
from tools.build import unittest_main


def sound_lengths(data):
    """The lengths at which a start of `data` reads without an error."""
    command = [fuzz.FUZZER, "--truncate", samples.write(data)]
    return {int(line) for line in subprocess.check_output(command).split()}


class FuzzTest(unittest.TestCase):
    def test_a_short_seeded_pass_finds_nothing(self):
        for parser in fuzz.SEEDS:
            with self.subTest(parser):
                self.assertEqual(fuzz.fuzz(parser, "-seed=1", "-runs=3000", "-verbosity=0"), 0)

    def test_no_truncated_binary_passes_for_sound(self):
        for parser in fuzz.SEEDS.keys() - {"ptx"}:
            for index, seed in enumerate(fuzz.SEEDS[parser]()):
                with self.subTest(parser=parser, seed=index):
                    # An archive does not list its members, so it may end before any of them.
                    archive = seed.startswith(b"!<arch>")
                    ends = {8, seed.index(b"\x7fELF") - 60} if archive else set()
                    self.assertEqual(sound_lengths(seed), ends)

    def test_truncated_ptx_passes_only_between_declarations(self):
        for seed in fuzz.ptx_seeds():
            lengths = sound_lengths(seed)
            self.assertIn(len(seed) - 1, lengths)
            for length in lengths:
                text = re.sub(rb'"[^"]*"|//.*|/\*[\s\S]*?\*/', b"", seed[:length])
                self.assertEqual(text.count(b"{"), text.count(b"}"), seed[:length])
                self.assertEqual(text.count(b"("), text.count(b")"), seed[:length])
                self.assertNotIn(b".entry", text.rpartition(b"}")[2], seed[:length])


if __name__ == "__main__":
    unittest_main.main()
