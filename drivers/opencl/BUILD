load("//drivers:defs.bzl", "keel_driver")

keel_driver(name = "opencl")
