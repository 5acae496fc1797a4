"""Runs the code of docs/python*.md. Blocks that use PyTorch run in cuda_libraries_test.py."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[3] / "docs"
GUIDE = (DOCS / "python.md").read_text() + (DOCS / "python-arrays.md").read_text()
BLOCKS = re.findall(r"^```python\n(.*?)^```", GUIDE, re.M | re.S)


def test_the_guide_runs(device, monkeypatch):
    monkeypatch.setenv("KEEL_DEVICE", device.id)
    portable = [block for block in BLOCKS if "torch" not in block]
    assert len(portable) >= 3
    exec("\n".join(portable), {})
