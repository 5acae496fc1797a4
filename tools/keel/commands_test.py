"""The commands other than inspect, as a user runs them."""

import contextlib
import fcntl
import json
import os
import resource
import shlex
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.npy import npy_of_bytes, read_npy
from tests.support.programs import KEEL, FolderTest
from tools.build import unittest_main

FAKE = Path("tests/support/fake/libkeel_fake.so").resolve()
SOURCE = """
kernel void saxpy(float a, global const float* x, global float* y, uint n) {
  if (get_global_id(0) < n) y[get_global_id(0)] += a * x[get_global_id(0)];
}
kernel void echo(global ulong* out, char a, ushort b, long c, double d, local uint* scratch) {
  scratch[0] = b;
  out[0] = a; out[1] = scratch[0]; out[2] = c; out[3] = as_ulong(d);
}
kernel void keep(global uchar* bytes) {}
kernel void pair(global uint* first, global uint* second) { *first = 1; *second = 2; }
kernel void divide(global int* out, int by) { *out = 60 / by; }
kernel void move(global uchar* from, global uchar* to, int at) { to[at] = from[at]; }
kernel void stray(global int* out) { out[1L << 55] = 1; }
"""


PAIR = "run k.cl --device opencl:0 --kernel pair --grid 1 --block 1"
COMPILE = "compile k.cl --target opencl"


def npy(values, shape=None, descr="<f4", order=False):
    data = struct.pack(f"<{len(values)}f", *values)
    return npy_of_bytes(data, shape or (len(values),), descr, order)


class Commands(FolderTest):
    def setUp(self):
        super().setUp()
        self.write("k.cl", SOURCE)
        self.write("x.npy", npy([1, 2, 3, 4, 5, 6]))
        self.write("y.npy", npy([10] * 6, (2, 3)))

    def start(self, line, variables=None, **options):
        process = subprocess.Popen(
            [KEEL, *shlex.split(line)],
            cwd=self.folder,
            env=os.environ | (variables or {}),
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, status=0):
        output, error = process.communicate()
        self.assertEqual(process.returncode, status, error)
        return error if status else output

    def keel(self, line, status=0, **variables):
        return self.finish(self.start(line, variables), status)

    def kernel(self, name, arguments, status=0, device="opencl:0"):
        options = f"--device {device} --kernel {name} --grid 1 --block 1"
        return self.keel(f"run k.cl {options} {arguments}", status)

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def saxpy(self, arguments, status=0, device="opencl:0"):
        options = f"--device {device} --kernel saxpy --grid 2 --block 4 --json"
        return self.keel(f"run k.cl {options} {arguments}", status)

    def test_devices_lists_every_driver_with_its_devices_or_its_reason(self):
        report = json.loads(self.keel("devices --json"))
        names = [driver["name"] for driver in report["drivers"]]
        self.assertEqual(names, ["cuda", "hsa", "opencl", "vulkan"])
        table = self.keel("devices")
        for driver in report["drivers"]:
            devices = [one for one in report["devices"] if one["driver"] == driver["name"]]
            self.assertEqual(driver["available"], bool(devices))
            self.assertTrue(devices or driver["reason"] in table)
        for device in report["devices"]:
            self.assertTrue(device["target"] and device["physical_id"])
            self.assertRegex(table, f"(?m)^{device['id']} +")

    def test_devices_shows_every_property_of_one(self):
        (device,) = json.loads(self.keel("devices vulkan:0 --json"))["devices"]
        self.assertGreaterEqual(device["vulkan.push_constants"], 128)
        self.assertEqual(device["graphs"], "native")
        self.assertRegex(self.keel("devices vulkan:0"), r"max_local_memory +\d+ KiB")
        self.assertIn("vulkan:0", self.keel("devices vulkan:99", 1))
        self.assertIn("metal", self.keel("devices", 1, KEEL_DRIVERS="metal"))

    def broken_library(self, body):
        source = f"#include <unistd.h>\n__attribute__((constructor)) void f(void) {{ {body}; }}"
        (self.folder / "bad.c").write_text(source)
        self.output("gcc", "-shared", "-o", "bad.so", "bad.c")
        return self.folder / "bad.so"

    def beside_good_vendors(self, library):
        """The variables that register a library with both loaders."""
        (self.folder / "bad.icd").write_text(library)
        (self.folder / "good.icd").write_text(Path("/etc/OpenCL/vendors/pocl.icd").read_text())
        icd = {"file_format_version": "1.0.0", "ICD": {"library_path": library}}
        icd["ICD"]["api_version"] = "1.2.0"
        (self.folder / "bad.json").write_text(json.dumps(icd))
        lavapipe = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
        return {
            "KEEL_DRIVERS": "opencl,vulkan",
            "OCL_ICD_VENDORS": str(self.folder),
            "VK_ICD_FILENAMES": f"{self.folder}/bad.json:{lavapipe}",
        }

    def test_devices_lists_the_good_vendor_beside_one_that_does_not_load(self):
        variables = self.beside_good_vendors(str(self.folder / "absent.so"))
        report = json.loads(self.keel("devices --json", **variables))
        self.assertEqual([one["id"] for one in report["devices"]], ["opencl:0", "vulkan:0"])
        for driver in report["drivers"]:
            self.assertRegex(driver["reason"], r"bad\.(icd|json).*does not load")

    def test_devices_names_a_bad_vendor_in_each_form_of_the_setting(self):
        self.beside_good_vendors(str(self.folder / "absent.so"))
        for driver, variable, place, cause in [
            ("opencl", "OCL_ICD_VENDORS", "bad.icd", "bad.icd registers a library that does not"),
            ("opencl", "OCL_ICD_VENDORS", "mistyped", "mistyped, which cannot be read"),
            ("vulkan", "VK_ICD_FILENAMES", "", "bad.json registers a library that does not"),
            ("vulkan", "VK_DRIVER_FILES", "mistyped.json", "mistyped.json, which cannot be read"),
            ("vulkan", "VK_ICD_FILENAMES", "good.icd", "good.icd names no library"),
        ]:
            variables = {"KEEL_DRIVERS": driver, variable: str(self.folder / place)}
            report = json.loads(self.keel("devices --json", **variables))
            self.assertIn(cause, report["drivers"][0]["reason"])

    def test_devices_survives_a_vendor_that_crashes_beside_a_good_one(self):
        variables = self.beside_good_vendors(str(self.broken_library("__builtin_trap()")))
        report = json.loads(self.keel("devices --json", **variables))
        self.assertEqual([one["id"] for one in report["devices"]], ["opencl:0", "vulkan:0"])
        for driver, culprit in zip(report["drivers"], ["bad.icd", "bad.json"], strict=True):
            self.assertFalse(driver["available"])
            self.assertRegex(driver["reason"], f"crashed.*The cause is .*{culprit}")
        self.assertIn("2 of the checks failed", self.keel("doctor", 1, **variables))

    def test_doctor_runs_a_kernel_on_each_device_and_outlasts_a_hang(self):
        findings = json.loads(self.keel("doctor --json"))["findings"]
        for device in "opencl:0", "vulkan:0":
            results = [one["result"] for one in findings if one["subject"] == device]
            self.assertEqual(results, ["ok", "ok"])
        hanging = str(self.broken_library("sleep(100)"))
        self.assertIn("1 of the checks", self.keel("doctor --timeout 1", 1, KEEL_DRIVERS=hanging))

    def test_trace_has_calls_and_device_times(self):
        for device in "opencl:0", "vulkan:0":
            options = f"--device {device} --kernel saxpy --grid 2 --block 4"
            line = f"run k.cl {options} f32:2 in:x.npy inout:y.npy:o.npy u32:5"
            self.keel(line, KEEL_TRACE="t.json")
            events = json.loads((self.folder / "t.json").read_text())
            spans = {event["name"]: event for event in events if event["ph"] == "X"}
            self.assertLessEqual(
                {"keel_queue_copy_from_file", "keel_module_load", "wait"}, set(spans)
            )
            kernel = spans["timestamp x2, saxpy"]  # `keel run` times the launch, in one batch.
            call, download = spans["keel_queue_launch"], spans["copy"]
            self.assertGreater(kernel["dur"], 0)
            self.assertLess(call["ts"], kernel["ts"])
            self.assertLessEqual(kernel["ts"] + kernel["dur"], download["ts"] + 0.002)
            self.assertEqual(kernel["tid"], download["tid"])
        self.assertIn("KEEL_TRACE", self.keel(line, 1, KEEL_TRACE="no/t.json"))

    def test_trace_leaves_the_file_of_another_process_alone(self):
        line = "run k.cl --kernel saxpy --grid 2 --block 4 f32:2 in:x.npy inout:y.npy:o.npy u32:5"
        taken = self.folder / "t.json"
        taken.write_text("[]")
        with taken.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self.keel(line, KEEL_TRACE="t.json")
        self.assertEqual(taken.read_text(), "[]")
        (own,) = self.folder.glob("t.json.*")
        self.assertTrue(any("saxpy" in event["name"] for event in json.loads(own.read_text())))

    def test_run_keeps_the_shape_of_an_array_on_every_device(self):
        for device in json.loads(self.keel("devices --json"))["devices"]:
            arguments = "f32:2.5 in:x.npy inout:y.npy:out.npy u32:5"
            report = json.loads(self.saxpy(arguments, device=device["id"]))
            self.assertEqual(report["device"], device["id"])
            self.assertGreater(report["seconds"], 0)
            header, data = read_npy(self.folder / "out.npy")
            self.assertEqual(header["shape"], (2, 3))
            self.assertEqual(struct.unpack("<6f", data), (12.5, 15, 17.5, 20, 22.5, 10))
            (self.folder / "out.npy").unlink()

    def test_run_passes_each_type_bit_for_bit(self):
        for half in "0.1", "-65504", "6e-8", "0", "2047.9":
            values = f"i8:-128 f16:{half} i64:-9223372036854775808 f64:0.1 local:4"
            options = "--device opencl --kernel echo --grid 1 --block 1"
            self.keel(f"run k.cl {options} out:o.npy:i64:4 {values}")
            header, data = read_npy(self.folder / "o.npy")
            self.assertEqual((header["descr"], header["shape"]), ("<i8", (4,)))
            self.assertEqual(data, struct.pack("<qe6xqd", -128, float(half), -(2**63), 0.1))

    def test_run_names_a_wrong_argument(self):
        for argument, cause in {
            "u8:256": "out of range",
            "i8:-129": "out of range",
            "u32:-1": "not a number",
            "f16:65520": "out of range",
            "f16:1e-9": "out of range",
            "f32:1e-50": "out of range",
            "i32:+-1": "not a number",
            "i32:0x-1": "not a number",
            "f32:+-1": "not a number",
            "inout:a:b:c": "cannot have a colon",
            "f32:1,5": "not a number",
            "f8:1": "no type",
            "inout:y.npy": "inout:FILE:OUT",
            "2.5": "TYPE:VALUE",
        }.items():
            self.assertIn(cause, self.saxpy(argument, 2))
        self.assertIn("--grid", self.keel("run k.cl --grid 1,2,3,4", 2))
        self.assertIn("two arguments", self.saxpy("f32:1 out:o:u8:1 out:./o:u8:1 u32:0", 2))

    def test_run_refuses_an_integer_for_a_float_and_the_reverse(self):
        for device in "opencl:0", "vulkan:0":
            for arguments, cause in {
                "i32:2 in:x.npy in:y.npy u32:5": "takes a floating-point number, not i32",
                "f32:2 in:x.npy in:y.npy f32:5": "takes an integer, not f32",
            }.items():
                self.assertIn(cause, self.saxpy(arguments, 1, device=device))

    def test_failed_run_names_the_cause_and_leaves_files_alone(self):
        for contents, cause in [
            (b"", "not a .npy file"),
            (npy([1])[:40], "inside its header"),
            (npy([1, 2])[:-1], "needs 8 bytes of data, and it has 7"),
            (npy([1], descr=">f4"), "big-endian"),
            (npy([1], descr="<U1"), "not a plain number"),
            (npy([1, 2, 3, 4], (2, 2), order=True), "Fortran"),
            (npy([1], descr=[("a", "<f4")]), "structured"),
            (npy([1]) * 2, "needs 4 bytes of data, and it has more"),
            (npy([1], (2**40,)), "and it has 4"),
            (b"PK\3\4", ".npz"),
        ]:
            (self.folder / "bad.npy").write_bytes(contents)
            self.assertIn(cause, self.saxpy("f32:1 inout:y.npy:y.npy in:bad.npy u32:1", 1))
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        self.assertIn("takes 4", self.saxpy("f32:1 in:x.npy inout:y.npy:y.npy", 1))
        self.assertIn("no/o", self.saxpy("f32:1 inout:x.npy:y.npy out:no/o:f32:6 u32:6", 1))
        self.assertIn("absent", self.saxpy("f32:1 in:absent inout:y.npy:y.npy u32:6", 1))
        self.assertEqual({path: path.read_bytes() for path in self.folder.iterdir()}, before)

    def test_run_gives_back_each_form_of_array_as_it_was(self):
        for contents in [
            npy_of_bytes(b"abcd", (), "<f4"),
            npy_of_bytes(b"", (3, 0), "<f8"),
            npy_of_bytes(b"\1\0\1", (3,), "|b1"),
            npy_of_bytes(b"abcd", (2,), "<f2", version=2),
            npy_of_bytes(b"abcdefgh", (1,), "<c8", version=3),
            npy_of_bytes(b"abcd", (1, 4), "|u1", order=True),
            npy_of_bytes(bytes(range(251)) * 10_000, (2_510_000,), "|u1"),
        ]:
            (self.folder / "a.npy").write_bytes(contents)
            self.kernel("keep", "inout:a.npy:b.npy")
            self.assertEqual((self.folder / "b.npy").read_bytes(), contents)
        self.assertIn("not a .npy file", self.kernel("keep", "in:/dev/zero", 1))

    def test_run_takes_a_value_only_if_the_parameter_can_hold_it(self):
        for value, quotient in {"i32:-0x1E": -2, "i32:+20": 3, "u32:2147483647": 0}.items():
            self.kernel("divide", f"out:12:30.npy:i32:1 {value}")
            self.assertEqual(read_npy(self.folder / "12:30.npy")[1], struct.pack("<i", quotient))
        error = self.kernel("divide", "out:o:i32:1 u32:2147483648", 1)
        self.assertIn("2147483648 is too large", error)
        error = self.saxpy("f32:2 in:x.npy in:y.npy i32:-1", 1)
        self.assertIn("takes an unsigned integer, not -1", error)

    def test_a_kernel_that_faults_on_the_cpu_is_a_failure_that_leaves_nothing(self):
        before = self.files()
        for device in "opencl:0", "vulkan:0":
            self.assertIn("crashed", self.kernel("stray", "out:y.npy:i32:1", 1, device))
        self.assertEqual(self.files(), before)

    def test_run_survives_an_integer_division_by_zero(self):
        self.assertIn("divide ran", self.kernel("divide", "out:y.npy:i32:1 i32:0"))

    def test_run_fails_when_a_kernel_writes_outside_a_buffer(self):
        before = self.files()
        for device in "opencl:0", "vulkan:0":
            error = self.saxpy("f32:2 in:x.npy inout:y.npy:y.npy u32:7", 1, device)
            self.assertRegex(
                error, r"\(y\) of saxpy has 24 bytes, and the kernel wrote to byte 2[4-7]"
            )
            error = self.kernel("move", "out:o:u8:3 out:p:u8:3 i32:-1", 1, device)
            self.assertIn("(to) of move has 3 bytes, and the kernel wrote to byte -1", error)
            error = self.kernel("move", "out:o:u8:3 out:p:u8:3 i32:4", 1, device)
            self.assertIn("wrote to byte 4", error)
        self.assertEqual(self.files(), before)

    def test_run_guards_a_binding_and_keeps_its_length(self):
        shader = (
            "#version 450\nlayout(binding = 0) buffer B {{ uint x[{}]; }};\nvoid main() {{ {}; }}"
        )
        line = "run k.comp --device vulkan:0 --grid 1 out:o.npy:u32:2"
        (self.folder / "k.comp").write_text(shader.format("", "x[2] = 1"))
        self.assertIn("wrote to byte 8", self.keel(line, 1))
        (self.folder / "k.comp").write_text(shader.format(3, "x[0] = 1"))
        self.assertIn("takes a range of 12", self.keel(line, 1))
        (self.folder / "k.comp").write_text(shader.format("", "x[0] = x.length()"))
        self.keel(line)
        self.assertEqual(read_npy(self.folder / "o.npy")[1], struct.pack("<2I", 2, 0))

    def test_run_refuses_data_of_another_type_but_takes_untyped_bytes(self):
        for descr, name in {"<f8": "float64", "<i4": "int32", "|u1": "uint8", "|V4": None}.items():
            shape = (24 // int(descr[2:]),)
            (self.folder / "a.npy").write_bytes(npy([3] * 6, shape, descr))
            for device in "opencl:0", "vulkan:0":
                text = self.saxpy("f32:2 in:a.npy out:o.npy:f32:6 u32:6", bool(name), device)
                if name:
                    self.assertIn(f"(x) of saxpy points to float32, but the data is {name}", text)
        self.assertEqual(read_npy(self.folder / "o.npy")[1], struct.pack("<6f", *[6] * 6))
        self.assertIn("the data is float64", self.saxpy("f32:2 in:x.npy out:o:f64:6 u32:6", 1))

    def test_what_a_kernel_prints_stays_out_of_the_json(self):
        for source in [
            'kernel void say() { printf("hello\\n"); }',
            '#include <keel/kernel.h>\nkernel void say(KEEL_SERVICES) { printf("hello\\n"); }',
        ]:
            (self.folder / "say.cl").write_text(source)
            line = "run say.cl --device opencl:0 --grid 1 --block 1"
            self.assertRegex(self.keel(line), "^hello\nsay ran on")
            output, error = self.start(f"{line} --json").communicate()
            self.assertEqual((json.loads(output)["kernel"], error), ("say", "hello\n"))

    def test_wrong_usage_names_the_remedy(self):
        for line, cause in {
            "device": "The commands are devices, doctor",
            "doctor --timeout -1": "--timeout takes a whole number",
            f"{COMPILE} -o ''": "the value is empty",
            f"{COMPILE} -o o -D '' -DA": "the value is empty",
            f"{COMPILE} --output= --json": "the value is empty",
            "run k.cl --grid 1 --device ''": "the value is empty",
            f"{PAIR} --options '\"'": "unclosed",
        }.items():
            self.assertIn(cause, self.keel(line, 2))
        self.assertIn("give --block", self.keel("run k.cl --kernel keep --grid 1 in:x.npy", 1))
        for empty in "--options ''", "--options=":
            self.assertEqual(json.loads(self.keel(f"{COMPILE} -o o {empty} --json"))["output"], "o")

    def test_an_output_cannot_be_the_code_or_the_report(self):
        (self.folder / "link").symlink_to("k.cl")
        before = self.files()
        for path, cause in {
            "link": "would replace",
            "-": "report",
            "/dev/stdout": "report",
        }.items():
            self.assertIn(cause, self.keel(f"{COMPILE} -o {path} --json", 2))
            self.assertIn(cause, self.kernel("keep", f"out:{path}:u8:1", 2))
        with (self.folder / "x.npy").open("a") as log:
            self.assertIn("report", self.finish(self.start(f"{COMPILE} -o x.npy", stdout=log), 2))
        self.assertEqual(self.files(), before)

    def test_an_output_follows_links_and_keeps_permissions(self):
        (self.folder / "old").symlink_to("y.npy")
        (self.folder / "new").symlink_to("absent.npy")
        (self.folder / "loop").symlink_to("loop")
        (self.folder / "y.npy").chmod(0o640)
        self.keel(f"{PAIR} out:old:u32:1 out:new:u32:1")
        self.assertEqual(read_npy(self.folder / "y.npy")[1], b"\1\0\0\0")
        self.assertEqual(read_npy(self.folder / "absent.npy")[1], b"\2\0\0\0")
        self.assertEqual((self.folder / "y.npy").stat().st_mode & 0o777, 0o640)
        self.assertEqual(set(self.files()), {"k.cl", "x.npy", "y.npy", "absent.npy", "old", "new"})
        self.assertIn("two arguments", self.keel(f"{PAIR} out:old:u32:1 out:y.npy:u32:1", 2))
        for path in "loop", "no/../o", "no/", ".", "x.npy/o":
            self.assertIn(f"cannot write {path}: ", self.keel(f"{COMPILE} -o {path}", 1))

    def test_a_device_or_a_descriptor_is_written_in_place(self):
        self.keel(f"{PAIR} out:/dev/null:u32:1 out:/dev/null:u32:1")
        with tempfile.TemporaryFile(dir=self.folder) as file:
            line = f"{COMPILE} -o /dev/fd/{file.fileno()}"
            self.finish(self.start(line, pass_fds=[file.fileno()]))
            self.assertEqual(file.read(24), b"__CLANG_OFFLOAD_BUNDLE__")

    def test_files_stay_as_they_were_if_an_output_or_the_report_cannot_be_written(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 24, 1 << 24))

        before = self.files()
        self.assertIn("No space", self.keel(f"{PAIR} out:y.npy:u32:1 out:/dev/full:u32:1", 1))
        large = self.start(f"{PAIR} out:y.npy:u32:1 out:x.npy:u32:5000000", preexec_fn=limit_files)
        self.assertIn("too large", self.finish(large, 1))
        reader, writer = os.pipe()
        os.close(reader)
        with open("/dev/full", "w") as full, open(writer, "w") as broken:
            for line in f"{PAIR} out:y.npy:u32:1 out:o:u32:1", f"{COMPILE} -o y.npy --json":
                self.finish(self.start(line, stdout=full), 1)
                self.finish(self.start(line, stdout=broken), -signal.SIGPIPE)
                self.finish(self.start(line, preexec_fn=lambda: os.close(1)), 1)
        self.assertEqual(self.files(), before)

    def test_a_closed_standard_error_sends_no_warning_into_the_output(self):
        (self.folder / "warns.cl").write_text("kernel void k(global int* out) { *out = 1.5f; }")
        line = "compile warns.cl --target opencl -o"
        self.assertIn("warning", self.start(f"{line} a").communicate()[1])
        self.finish(self.start(f"{line} b", preexec_fn=lambda: os.close(2)))
        self.assertEqual(self.files()["a"], self.files()["b"])

    def start_held(self, first, second):
        """Starts a run that writes two outputs, and then waits for a reader of the third."""
        source = "kernel void k(global int* a, global int* b, global int* c) {}"
        (self.folder / "k.cl").write_text(source)
        os.mkfifo(self.folder / "pipe")
        before = self.files()
        outputs = " ".join(f"out:{path}:i32:1" for path in (first, second, "pipe"))
        process = self.start(f"run k.cl --device opencl:0 --grid 1 --block 1 {outputs}")
        while process.poll() is None:
            with contextlib.suppress(FileNotFoundError):
                if sum(path.stat().st_size > 0 for path in self.folder.glob(".keel-*")) == 2:
                    break
            time.sleep(0.01)
        return process, before

    def test_a_run_that_is_interrupted_while_it_writes_leaves_nothing(self):
        process, before = self.start_held("x.npy", "new.npy")
        process.terminate()
        self.finish(process, -signal.SIGTERM)
        self.assertEqual(self.files(), before)

    def test_an_output_is_put_back_if_a_later_one_cannot_replace_its_file(self):
        process, before = self.start_held("x.npy", "new.npy")
        (self.folder / "new.npy").mkdir()
        (self.folder / "pipe").read_bytes()
        self.assertIn("cannot write new.npy", self.finish(process, 1))
        self.assertEqual(self.files(), before)

    def test_bench_compares_every_case_with_the_vendor(self):
        line = "bench --device opencl:0 --device vulkan:0 --shrink 1000 --rounds 1 --json"
        results = json.loads(self.keel(line))["results"]
        compared = [result for result in results if result["vendor"]]
        self.assertGreaterEqual(len(compared), 2 * 52)
        for result in compared:
            ratio = result["keel"] / result["vendor"]
            expected = 1 / ratio if result["unit"] == "us" else ratio
            self.assertAlmostEqual(result["speedup"] / expected, 1)
        recorded = {result["case"]: result for result in results if result["batched"]}
        self.assertLessEqual({"decoder_step", "stencil_app", "launch_chain"}, recorded.keys())
        for result in recorded.values():
            self.assertAlmostEqual(
                result["batched_speedup"] * result["keel"] / result["batched"], 1
            )

    def test_bench_picks_cases_by_pattern(self):
        def sizes(*patterns: str) -> dict[str, int]:
            cases = " ".join(f"--case {pattern}" for pattern in patterns)
            line = f"bench --device opencl:0 --shrink 1024 --rounds 1 --json {cases}"
            return {row["case"]: row["bytes"] for row in json.loads(self.keel(line))["results"]}

        self.assertEqual(
            sizes("*load_64", "upload_[24]kib"),
            {"upload_64": 64, "download_64": 64, "upload_4kib": 4096},
        )
        self.assertEqual(sizes("upload_pageable", "download_p*"), {"upload_pageable": 1 << 20})
        self.assertIn("no case", self.keel("bench --case sideload_*", 2))

    def test_bench_measures_keel_alone_on_the_fake_driver(self):
        table = self.keel("bench --shrink 1000 --rounds 1", KEEL_DRIVERS=str(FAKE))
        self.assertRegex(table, r"fake:0 +launch_overhead +\d")
        self.assertIn("launch_chain", self.keel("bench --case launch_chian", 2))


if __name__ == "__main__":
    unittest_main.main()
