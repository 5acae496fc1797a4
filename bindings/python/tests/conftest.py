import subprocess
import sys
import textwrap
from collections.abc import Callable

import keel
import pytest


@pytest.fixture(params=[device.id for device in keel.devices()] or ["opencl"])
def device(request: pytest.FixtureRequest) -> keel.Device:
    """Each device in turn. With none, the test fails and says why."""
    return keel.device(request.param)


@pytest.fixture
def default_device(device: keel.Device, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KEEL_DEVICE", device.id)


@pytest.fixture
def queue(device: keel.Device) -> keel.Queue:
    return device.queue()


@pytest.fixture
def run_python() -> Callable[[str], str]:
    """Runs a program in a new interpreter, which must end cleanly, and gives its output."""

    def run(program: str) -> str:
        command = [sys.executable, "-c", textwrap.dedent(program)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result.stdout

    return run
