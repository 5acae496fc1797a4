# Tests every device, while another thread collects garbage.
# Usage: runtests.jl [PART...], of those in PARTS. The default is all.

# Each line here runs a few times at most, so compiling it would take longer. A test that is passed
# to a function of Base, such as `foreach`, would be compiled all the same, with all that it calls.
module KeelTests
Base.Experimental.@compiler_options optimize = 0 compile = min

using Keel, LinearAlgebra, Random, Serialization, Test
using Keel: Kernel, LocalMemory, Point, Queue, Signal, launch

const PARTS = ["kernels", "operations", "runtime", "arrays", "algorithms"]
issubset(ARGS, PARTS) || error("the parts are $PARTS, not $ARGS")
wanted(part::String) = isempty(ARGS) || part in ARGS

include("support.jl")
wanted("kernels") && (include("kernels.jl"); include("exceptions.jl"))
wanted("operations") && (include("operations.jl"); include("generated.jl"))
wanted("runtime") && foreach(include, ["c_api.jl", "signals.jl", "launches.jl", "lifetimes.jl",
                                       "captures.jl", "large_arrays.jl", "examples.jl"])
wanted("arrays") && include("arrays.jl")
wanted("algorithms") && include("algorithms.jl")

# For `./dev test`, which counts the cases in the file that run.sh makes of these.
write_report(path, cases) = open(path, "a") do io
    for case in cases
        counts = Test.get_test_counts(case)
        wrong = counts.fails + counts.errors + counts.cumulative_fails + counts.cumulative_errors
        outcome = wrong > 0 ? "<failure/>" : ""
        println(io, "<testcase name=\"$(case.description)\">$outcome</testcase>")
    end
end

Random.seed!(1)
const finished = Threads.Atomic{Bool}(false)
const collector = Threads.@spawn while !finished[]
    GC.gc(false)
    sleep(0.1)
end

@testset "Keel" verbose = true begin
    wanted("kernels") && test_compiler()
    wanted("runtime") && (test_c_api(); test_signals(); test_devices(); test_examples())
    wanted("algorithms") && test_variations(first(Keel.devices()))
    for device in Keel.devices()
        wanted("kernels") && (test_kernels(device); test_exceptions(device))
        wanted("operations") && (test_operations(device); test_generated(device))
        wanted("algorithms") && test_algorithms(device)
        # These test the package's own logic, with arrays for which the simulator is slow.
        is_simulated(device) && continue
        wanted("arrays") && (test_arrays(device); test_guides(device))
        wanted("runtime") && (test_launches(device); test_lifetimes(device); test_captures(device);
                              test_large_arrays(device))
    end
    finished[] = true
    wait(collector)
    haskey(ENV, "KEEL_TEST_REPORT") &&
        write_report(ENV["KEEL_TEST_REPORT"], Test.get_testset().results)
end

end
