"""`keel doctor` on devices that are small, or whose compilers are wrong."""

import json
import unittest
from pathlib import Path

from tests.support.programs import KEEL, SCRATCH, run
from tools.build import unittest_main


def doctor(**variables: str) -> dict[str, dict[str, str]]:
    """The findings, by check."""
    done = run(KEEL, "doctor", "--json", **variables)
    return {finding["check"]: finding for finding in json.loads(done.stdout)["findings"]}


class Doctor(unittest.TestCase):
    def test_a_device_whose_workgroups_hold_32_passes(self) -> None:
        findings = doctor(
            KEEL_DRIVERS="opencl", OCL_ICD_VENDORS="pocl.icd", POCL_MAX_WORK_GROUP_SIZE="32"
        )
        self.assertEqual(findings["runs a kernel"]["result"], "ok")
        self.assertEqual(findings["compiles source"]["result"], "ok")

    def test_a_miscompile_that_keel_cannot_mend_is_shown_with_the_version_to_install(self) -> None:
        library = next(Path("/usr/lib").glob("*/libvulkan_lvp.so")).read_bytes()
        if b"looplimiter" not in library:
            self.skipTest("this lavapipe does not limit loops")
        # Keel knows lavapipe's library by its name.
        (SCRATCH / "libunknown.so").write_bytes(library)
        vendor = {"library_path": str(SCRATCH / "libunknown.so"), "api_version": "1.3.0"}
        file = SCRATCH / "unknown.json"
        file.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": vendor}))
        finding = doctor(KEEL_DRIVERS="vulkan", VK_ICD_FILENAMES=str(file))["runs a kernel"]
        self.assertEqual(finding["result"], "failed")
        self.assertRegex(finding["detail"], r"long_loop gives \d+ for 100000.*Mesa 26\.2")


if __name__ == "__main__":
    unittest_main.main()
