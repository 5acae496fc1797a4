"""The Python programs in examples/."""

import runpy
import subprocess
import sys
from pathlib import Path

import keel.array as ka
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"

pytestmark = pytest.mark.usefixtures("default_device")


def test_gpt2_gives_numpys_tokens_plain_and_captured():
    gpt2 = runpy.run_path(str(EXAMPLES / "gpt2.py"))
    model = gpt2["random_model"](layers=2, heads=3, width=24, vocabulary=101, length=16)
    wanted = gpt2["Decoder"](np, model, 16).generate([5, 7, 11])
    assert len(wanted) == 13 and len(set(wanted)) > 2
    decoder = gpt2["Decoder"](ka, model, 16)
    assert decoder.generate([5, 7, 11]) == wanted
    assert decoder.generate([5, 7, 11], decoder.captured_step()) == wanted


def test_tinygrad_fits_a_line():
    command = [sys.executable, EXAMPLES / "tinygrad_backend.py"]
    assert subprocess.check_output(command, text=True, timeout=120) == "y = 3.00 x + 2.00\n"
