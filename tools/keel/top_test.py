"""The live view and shell completion, with made-up sensors behind the fake driver."""

import fcntl
import json
import os
import pty
import signal
import struct
import subprocess
import termios
from pathlib import Path

from tests.support.programs import KEEL, FolderTest
from tools.build import unittest_main

FAKE = Path("tests/support/fake/libkeel_fake.so").resolve()
NVML = Path("tests/support/nvml").resolve()
GPU = "sys/bus/pci/devices/0001:c3:00.0"
KFD = "sys/class/kfd/kfd"
AMD_FILES = {
    f"{GPU}/gpu_busy_percent": 37,
    f"{GPU}/mem_info_vram_total": 5 << 28,
    f"{GPU}/mem_info_vram_used": 3 << 28,
    f"{GPU}/numa_node": 0,
    f"{GPU}/max_link_speed": "32.0 GT/s PCIe",
    f"{GPU}/max_link_width": 16,
    f"{GPU}/hwmon/hwmon4/temp2_input": 45600,
    f"{GPU}/hwmon/hwmon4/power1_input": 131_000_000,
    f"{GPU}/hwmon/hwmon4/power1_cap": 750_000_000,
    f"{GPU}/hwmon/hwmon4/freq1_input": 2_100_000_000,
    f"{KFD}/topology/nodes/0/gpu_id": 0,
    f"{KFD}/topology/nodes/1/gpu_id": 11,
    f"{KFD}/topology/nodes/1/properties": f"simd_count 8\nlocation_id {0xC300}\ndomain 1",
    f"{KFD}/topology/nodes/2/gpu_id": 12,
    f"{KFD}/topology/nodes/2/properties": f"location_id {0xC301}\ndomain 1",
    f"{KFD}/topology/nodes/3/gpu_id": 13,
    f"{KFD}/topology/nodes/3/properties": f"location_id {0xC300}\ndomain 0",
    f"{KFD}/proc/{os.getpid()}/vram_11": 1000,
    f"{KFD}/proc/{os.getpid()}/vram_12": 24,
    f"{KFD}/proc/77/vram_11": 0,
    f"{KFD}/proc/77/vram_13": 4096,
}


class Top(FolderTest):
    def setUp(self):
        super().setUp()
        for name, value in AMD_FILES.items():
            self.write(name, f"{value}\n")
        self.environment = {
            "KEEL_DRIVERS": FAKE,
            "KEEL_SYSFS": self.folder / "sys",
            "KEEL_FAKE_PHYSICAL_ID": "pci:0001:c3:00.0",
            "LD_LIBRARY_PATH": NVML,
            "LC_ALL": "C.UTF-8",
            "TERM": "xterm",
            "NO_COLOR": 1,
        }

    def use_nvidia(self):
        self.environment["KEEL_FAKE_PHYSICAL_ID"] = "pci:0000:3b:00.0"

    def samples(self, count):
        lines = self.output(KEEL, "top", "--json", "--interval=1", f"--samples={count}")
        return [json.loads(line)["devices"][0] for line in lines.splitlines()]

    def properties(self):
        return json.loads(self.output(KEEL, "devices", "fake:0", "--json"))["devices"][0]

    def test_amdgpus_files_become_readings_and_processes(self):
        own = {"id": os.getpid(), "name": Path("/proc/self/comm").read_text().strip()}
        expected = {
            "ids": ["fake:0", "fake:1", "fake:2"],
            "name": "Fake device",
            "physical_id": "pci:0001:c3:00.0",
            "total_memory": 5 << 28,
            "load_percent": 37,
            "used_memory": 3 << 28,
            "temperature_celsius": 46,
            "power_milliwatts": 131_000,
            "power_limit_milliwatts": 750_000,
            "clock_mhz": 2100,
            "processes": [own | {"used_memory": 1024}],
        }
        self.assertEqual(self.samples(2), [expected, expected])
        place = [self.properties()[key] for key in ("numa_node", "pcie_generation", "pcie_lanes")]
        self.assertEqual(place, [0, 5, 16])

    def test_what_is_not_told_is_left_out(self):
        self.write(f"{GPU}/numa_node", "-1\n")
        self.write(f"{GPU}/max_link_speed", "Unknown\n")
        self.write(f"{GPU}/gpu_busy_percent", "")
        untold = {"numa_node", "pcie_generation", "pcie_lanes", "load_percent", "memory_clock_mhz"}
        self.assertEqual(untold & set(self.properties()), set())
        self.environment["KEEL_FAKE_PHYSICAL_ID"] = "cpu"
        self.assertEqual(set(self.samples(1)[0]), {"ids", "name", "physical_id", "total_memory"})
        self.assertEqual(self.samples(1)[0]["total_memory"], 1 << 30)  # The driver's own.
        self.assertIn("no readings", self.output(KEEL, "top", "--samples=1"))

    def test_nvml_is_read_anew_and_a_missing_function_takes_only_its_own_reading(self):
        self.use_nvidia()
        samples = self.samples(3)
        self.assertEqual([sample["load_percent"] for sample in samples], [25, 50, 75])
        keys = "used_memory", "temperature_celsius", "clock_mhz", "memory_clock_mhz"
        self.assertEqual([samples[0][key] for key in keys], [5 << 20, 41, 1001, 1002])
        self.assertEqual(samples[0]["total_memory"], 7 << 28)
        self.assertEqual({"power_milliwatts", "pcie_lanes"} & set(self.properties()), set())
        processes = samples[0]["processes"]
        self.assertEqual([it["id"] for it in processes], [*range(5000000, 5000100), 6000000])
        self.assertEqual(processes[-1], {"id": 6000000, "name": None, "used_memory": None})

    def test_a_graph_shows_the_samples_in_characters_of_the_locale(self):
        self.use_nvidia()
        for locale, graph in ("C.UTF-8", "▃▅▆█▁"), ("C", ":=+#_"):
            view = self.output(KEEL, "top", "--interval=1", "--samples=5", LC_ALL=locale)
            loads = [line for line in view.splitlines() if "load" in line]
            self.assertEqual(loads[-1].split(), ["load", "0%", graph])

    def test_it_fits_a_terminal_and_leaves_it_as_it_was(self):
        for rows, columns, leave in (24, 80, b"q"), (24, 20, b"\x03"), (4, 50, None):
            outside, inside = pty.openpty()
            self.addCleanup(os.close, outside)
            self.addCleanup(os.close, inside)
            fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
            modes = termios.tcgetattr(inside)
            process = subprocess.Popen(
                ["setsid", "--ctty", KEEL, "top", "--interval=1"],
                stdin=inside,
                stdout=inside,
                env=os.environ | {key: str(value) for key, value in self.environment.items()},
            )
            self.addCleanup(process.kill)
            shown = b""
            while shown.count(b"\x1b[J") < 100:
                shown += os.read(outside, 4096)
            os.write(outside, leave) if leave else process.send_signal(signal.SIGTERM)
            while b"\x1b[?1049l" not in shown:
                shown += os.read(outside, 4096)
            self.assertEqual(process.wait(), 0)
            self.assertEqual(termios.tcgetattr(inside), modes)
            frame = shown.split(b"\x1b[H")[99].decode().replace("\x1b[K", "").split("\r\n")[:-1]
            self.assertLess(len(frame), rows)
            self.assertEqual(max(map(len, frame)), columns - 1)
            self.assertIn("37%", "".join(frame))

    def test_wrong_usage_is_named(self):
        for option in "--interval=0", "--samples=0":
            result = self.attempt(KEEL, "top", option)
            self.assertEqual((result.returncode, option[:-2] in result.stderr), (2, True))

    def test_bash_completes_commands_options_and_devices(self):
        def answers(line):
            script = """source <("$0" completion bash); COMP_LINE="$0 $1"
                COMP_POINT=${#COMP_LINE}; _keel; echo "${COMPREPLY[@]}" """
            return self.output("bash", "-c", script, KEEL, line).split()

        self.assertEqual(answers("d"), ["devices", "doctor"])
        self.assertEqual(answers("top --s"), ["--samples"])
        self.assertEqual(answers("compile a.cl --o"), ["--output", "--options"])
        self.assertEqual(answers("devices "), ["fake:0", "fake:1", "fake:2"])
        self.assertEqual(answers("run a.cl --device fake:"), ["0", "1", "2"])
        self.assertEqual(answers("top --device=f"), ["fake:0", "fake:1", "fake:2"])
        self.assertEqual(answers("run "), [])


if __name__ == "__main__":
    unittest_main.main()
