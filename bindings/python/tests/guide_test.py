"""Runs the code of docs/python.md. Blocks that use PyTorch run in cuda_libraries_test.py."""

import re
from pathlib import Path

GUIDE = Path(__file__).parents[3] / "docs/python.md"
BLOCKS = re.findall(r"^```python\n(.*?)^```", GUIDE.read_text(), re.M | re.S)


def test_the_guide_runs(device, monkeypatch):
    monkeypatch.setenv("KEEL_DEVICE", device.id)
    portable = [block for block in BLOCKS if "torch" not in block]
    assert len(portable) >= 3
    exec("\n".join(portable), {})
