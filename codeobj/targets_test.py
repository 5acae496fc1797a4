from codeobj.testdata import samples
from codeobj.testdata.inspection import InspectionTest
from tools.build import unittest_main


def nvidia(*names):
    """A fatbin with a cubin for each sm_ name, and PTX 8.1 for each compute_ name."""
    images = []
    for name in names:
        target = name.replace("compute", "sm")
        flags = int(target[3:].rstrip("af")) << 8
        images.append(
            (target, samples.cubin(8, flags) if name == target else samples.empty_ptx(target))
        )
    return samples.fatbin(images)


def amd(*images):
    """Bundles in a row, one for each target and version."""
    return b"".join(
        samples.bundle({target: samples.amdgpu(target, version)}) for target, version in images
    )


class TargetsTest(InspectionTest):
    def choice(self, file, target, *newest):
        return self.report(file, "--for", target, *newest)["choice"]["image"]

    def reason(self, file, target, *newest):
        report = self.report(file, "--for", target, *newest, status=1)
        self.assertEqual((report["choice"]["image"], report["images"]), (None, []))
        return report["choice"]["reason"]

    def test_nvidia_takes_the_nearest_cubin_then_the_nearest_ptx(self):
        names = ["compute_75", "sm_80", "sm_86", "compute_89", "sm_90", "sm_90a", "compute_90a"]
        names += ["compute_100f", "sm_120a"]
        for device, expected in {
            "sm_75": "compute_75",
            "sm_80": "sm_80",
            "sm_89": "sm_86",
            "sm_90": "sm_90a",
            "sm_103": "compute_100f",
            "sm_120": "sm_120a",
            "sm_121": "compute_89",
        }.items():
            for order in names, names[::-1]:
                self.assertEqual(order[self.choice(nvidia(*order), device)], expected, device)

    def test_nvidia_gives_the_reason_for_each_image(self):
        self.assertEqual(
            self.reason(nvidia("sm_80", "compute_90a", "compute_100f", "sm_130"), "sm_120"),
            "no image loads on sm_120: sm_80 (cubin) runs only on compute capability 8.x; "
            "sm_90a (ptx) runs only on sm_90; sm_100f (ptx) runs only on compute capability 10.x; "
            "sm_130 (cubin) needs a newer GPU. Compile the code for sm_120",
        )

    def test_ptx_newer_than_the_driver_gives_both_versions(self):
        file = nvidia("compute_80")
        self.assertEqual(self.choice(file, "sm_90", "--newest=8.1"), 0)
        self.assertIn(
            "is PTX 8.1, but the driver takes up to 8.0", self.reason(file, "sm_90", "--newest=8.0")
        )

    def test_amd_takes_the_most_specific_image(self):
        file = amd(("gfx90a", 5), ("gfx90a:xnack+", 5), ("gfx11-generic", 6), ("gfx1100", 5))
        for device, expected in {
            "gfx90a:sramecc+:xnack-": 0,
            "gfx90a:sramecc+:xnack+": 1,
            "gfx90a": 0,
            "gfx1151": 2,
            "gfx1100": 3,
        }.items():
            self.assertEqual(self.choice(file, device), expected, device)

    def test_amd_gives_the_reason_for_each_image(self):
        reason = self.reason(amd(("gfx90a:xnack+", 5), ("gfx1100", 5)), "gfx90a:xnack-")
        self.assertIn("gfx90a:xnack+ (amdgpu) needs xnack+, but the device has xnack-", reason)
        self.assertIn("gfx1100 (amdgpu) is for another processor", reason)

    def test_amd_code_newer_than_the_runtime_is_passed_over_or_explained(self):
        file = amd(("gfx90a", 5), ("gfx90a", 6))
        self.assertEqual(self.choice(file, "gfx90a"), 1)
        self.assertEqual(self.choice(file, "gfx90a", "--newest=5"), 0)
        self.assertRegex(
            self.reason(file, "gfx90a", "--newest=4"), "v5, .* up to v4 .*-mcode-object-version=4"
        )

    def test_linked_code_comes_before_relocatable(self):
        paths = [samples.amdgpu("gfx90a", 6, linked=False), samples.amdgpu()]
        self.assertEqual(
            self.choice(b"".join(samples.bundle({"gfx90a": p}) for p in paths), "gfx90a"), 1
        )

    def test_spirv_must_be_of_the_devices_flavour_and_version(self):
        file = samples.glsl("vulkan1.3")
        self.assertEqual(self.choice(file, "vulkan"), 0)
        self.assertIn("is for another API", self.reason(file, "opencl"))
        self.assertIn(
            "is SPIR-V 1.6, but the driver takes up to 1.3",
            self.reason(file, "vulkan", "--newest=1.3"),
        )

    def test_another_vendors_code_is_named_as_such(self):
        self.assertIn("is for AMD GPUs", self.reason(samples.amdgpu(), "sm_90"))
        self.assertIn("is for NVIDIA GPUs", self.reason(nvidia("sm_90"), "gfx90a"))

    def test_a_host_file_gives_the_largest_of_its_groups_best(self):
        larger = samples.fatbin([("sm_80", samples.empty_ptx(kernels=["long" * 1000]))])
        path = samples.host_object({".nv_fatbin": nvidia("sm_90") + larger})
        self.assertEqual(self.choice(path, "sm_90"), 1)

    def test_a_suitable_image_that_is_damaged_is_not_promised(self):
        file = samples.fatbin([("sm_80", samples.empty_ptx()[:-3])])
        self.assertIn("suits sm_90, but is unreadable", self.reason(file, "sm_90"))


if __name__ == "__main__":
    unittest_main.main()
