# Functions of Base that a device computes in another way.
#
# Where Julia has left a call that `substitute` has a method for, the compiler takes that method.
# Where Julia has inlined the call, or there is no such method, Base's own code runs on the device.
# Each maths function checks its domain as Base does, so that the host throws Base's own exception.

const NativeFloat = Union{Float32,Float64}

for f in (:atan, :sinh, :cosh, :tanh, :asinh, :exp, :exp2, :exp10, :expm1, :cbrt)
    @eval substitute(::typeof($f), x::NativeFloat) = opencl($(QuoteNode(f)), typeof(x), x)
end

for (functions, outside) in ((:sin, :cos, :tan) => :(isinf(x)), (:acosh,) => :(x < 1),
                             (:asin, :acos, :atanh) => :(abs(x) > 1), (:log1p,) => :(x < -1),
                             (:log, :log2, :log10) => :(x < 0)), f in functions
    @eval substitute(::typeof($f), x::NativeFloat) =
        $outside ? throw_on_host($f, x) : opencl($(QuoteNode(f)), typeof(x), x)
end

substitute(::typeof(sincos), x::T) where {T<:NativeFloat} =
    isinf(x) ? throw_on_host(sincos, x) : (opencl(:sin, T, x), opencl(:cos, T, x))
substitute(::typeof(^), x::T, y::T) where {T<:NativeFloat} =
    x < 0 && !isinteger(y) && isfinite(y) ? throw_on_host(^, x, y) : opencl(:pow, T, x, y)
substitute(::typeof(Base.rem_internal), x::T, y::T) where {T<:NativeFloat} = opencl(:fmod, T, x, y)
substitute(::typeof(Base.Math.exp_fast), x::Float32) = opencl(:native_exp, Float32, x)
substitute(::typeof(Base.Math.exp_fast), x::Float64) = opencl(:exp, Float64, x)

# Base reduces a long array by halves, which is a recursion.
function substitute(::typeof(Base.mapreduce_impl), f::F, op::Op, array, first::Integer,
                    last::Integer, ::Int) where {F,Op}
    first == last && return Base.mapreduce_first(f, op, @inbounds array[first])
    total = op(f(@inbounds array[first]), f(@inbounds array[first+1]))
    for index in first+2:last
        total = op(total, f(@inbounds array[index]))
    end
    return total
end

# What `@fastmath x^n` asks of LLVM.
function integer_power(x::AbstractFloat, n::Int32)
    result, rest = one(x), unsigned(abs(n))
    while rest != 0
        isodd(rest) && (result *= x)
        x *= x
        rest >>= 1
    end
    return n < 0 ? inv(result) : result
end

"""
    rsqrt(x)

The device's quick approximation of `1 / sqrt(x)`, in a kernel. The domain is not checked.
"""
@inline rsqrt(x::Float32) = opencl(:native_rsqrt, Float32, x)
@inline rsqrt(x::Float64) = opencl(:rsqrt, Float64, x)
