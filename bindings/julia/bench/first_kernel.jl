# The seconds from `using Keel` to the result of a first kernel. Precompile Keel first, and give it
# an empty cache: XDG_CACHE_HOME=$(mktemp -d) julia --project=bindings/julia first_kernel.jl

const start = time()
using Keel
const loaded = time()
const device = Keel.device()
const opened = time()

function square!(x)
    i = global_id()
    i <= length(x) && (x[i] = x[i]^2 + 1)
end

const x = KeelArray(Float32[1, 2, 3]; on = device)
@keel workgroup = 32 square!(x)
Array(x) == [2, 5, 10] || error("the kernel is wrong")
const done = time()

seconds(from, to) = round(to - from; digits = 2)
println(device.id, ": ", seconds(start, done), " s, of which ", seconds(start, loaded), " to load, ",
        seconds(loaded, opened), " to open the drivers and ", seconds(opened, done),
        " for the kernel")
