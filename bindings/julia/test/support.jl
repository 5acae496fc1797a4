# What several parts of the tests use.

const ROOT = joinpath(@__DIR__, "..", "..", "..")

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

"What `f` gives or throws, and where a kernel threw that."
function outcome(f)
    try
        f(), nothing
    catch exception
        exception, Keel.kernel_trace()
    end
end

function printed_by(f)
    mktemp() do path, io
        redirect_stdout(f, io)
        close(io)
        read(path, String)
    end
end

is_simulated(device) = device["driver"] == "hsa" && haskey(ENV, "KEEL_SIMULATOR")

"Whether a result from the device has the type, the size and the elements of one from the host."
function is_same(result, expected; by = isequal)
    if expected isa Tuple && result isa Tuple && length(result) == length(expected)
        for (part, expected_part) in zip(result, expected)
            is_same(part, expected_part; by) || return false
        end
        return true
    end
    expected isa AbstractArray || return typeof(result) == typeof(expected) && by(result, expected)
    return result isa KeelArray{eltype(expected),ndims(expected)} &&
           size(result) == size(expected) && by(Array(result), expected)
end

"Whether `f` gives the same on the device as on the host."
function agrees(f, device, arrays...; by = isequal)
    uploaded, copies = [], []
    for array in arrays
        push!(uploaded, KeelArray(array; on = device))
        push!(copies, copy(array))
    end
    return is_same(f(uploaded...), f(copies...); by)
end

@enum Colour::UInt8 red green blue

struct Particle
    position::NTuple{2,Float32}
    colour::Colour
    charge::ComplexF64
    alive::Bool
    mass::Float16
    id::Int128
end

moved(p::Particle) = Particle(p.position .+ 1, p.colour == red ? blue : p.colour, p.charge * im,
                              !p.alive, p.mass * p.mass + Float16(0.1), p.id * p.id - 3)

# Associative, but not commutative.
append_digit(a::NTuple{2,Int}, b::NTuple{2,Int}) = (a[1] * b[2] + b[1], a[2] * b[2])
