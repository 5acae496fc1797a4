# Tests every device, while another thread collects garbage.
# Usage: runtests.jl [PART...], of kernels, operations and arrays. The default is all.

# Each line here runs a few times at most, so compiling it would take longer.
module KeelTests
Base.Experimental.@compiler_options optimize = 0 compile = min

using Keel, LinearAlgebra, Random, Serialization, Test
using Keel: Kernel, LocalMemory, Point, Queue, Signal, launch

"The status and the message of the `KeelError` that `f` throws."
function failure(f)
    try
        f()
        "no failure"
    catch cause
        cause isa KeelError ? "$(cause.status): $(cause.message)" : rethrow()
    end
end

is_unsupported(f, cause) = contains(failure(f), Regex("^unsupported: .*$cause"))

is_simulated(device) = device["driver"] == "hsa" && haskey(ENV, "KEEL_SIMULATOR")

include("c_api.jl")
include("signals.jl")
include("launches.jl")
include("arrays.jl")
include("kernels.jl")
include("exceptions.jl")
include("operations.jl")
include("generated.jl")
include("lifetimes.jl")
include("captures.jl")

# For `./dev test`, which counts the cases in this file.
write_report(path, cases) = open(path, "w") do io
    println(io, "<testsuite>")
    for case in cases
        counts = Test.get_test_counts(case)
        wrong = counts.fails + counts.errors + counts.cumulative_fails + counts.cumulative_errors
        outcome = wrong > 0 ? "<failure/>" : ""
        println(io, "<testcase name=\"$(case.description)\">$outcome</testcase>")
    end
    println(io, "</testsuite>")
end

const PARTS = ["kernels", "operations", "arrays"]
issubset(ARGS, PARTS) || error("the parts are $PARTS, not $ARGS")
wanted(part::String) = isempty(ARGS) || part in ARGS

Random.seed!(1)
const finished = Threads.Atomic{Bool}(false)
const collector = Threads.@spawn while !finished[]
    GC.gc(false)
    sleep(0.1)
end

@testset "Keel" verbose = true begin
    wanted("kernels") && (test_compiler(); test_examples())
    wanted("arrays") && (test_c_api(); test_signals(); test_devices())
    for device in Keel.devices()
        wanted("kernels") && (test_kernels(device); test_exceptions(device))
        wanted("operations") && (test_operations(device); test_generated(device))
        # These test the package's own logic with large arrays, for which the simulator is slow.
        wanted("arrays") && !is_simulated(device) &&
            foreach(test -> test(device), (test_launches, test_arrays, test_lifetimes, test_captures))
    end
    finished[] = true
    wait(collector)
    haskey(ENV, "XML_OUTPUT_FILE") &&
        write_report(ENV["XML_OUTPUT_FILE"], Test.get_testset().results)
end

end
