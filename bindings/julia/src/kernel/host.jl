# What a kernel asks of the host: to print, and to call a function. services.jl answers.

# A kernel cannot build a string, so "x = $x" becomes its parts.
printed_parts(items::Tuple) =
    Any[esc(part) for item in items for part in (Meta.isexpr(item, :string) ? item.args : [item])]

"""
    @keel_print(items...)

As `print`, in a kernel. The items are string literals, which may interpolate, and values of any
bits type. The text goes to `stdout` once the kernel has ended, and at the latest at the next wait.
"""
macro keel_print(items...)
    :(builtin(:print, Nothing, $(printed_parts(items)...)))
end

"As `@keel_print`, with a newline at the end."
macro keel_println(items...)
    :(builtin(:print, Nothing, $(printed_parts(items)...), "\n"))
end

"""
    call_host(f, R, arguments...)::R

Runs `f(arguments...)` on the host while the work-item waits, and converts the result to `R`. The
device needs the capability `"host_calls"`. What `f` captures and the arguments may hold three
numbers in all, and `R` may have 8 bytes. If `f` throws, so does the work-item.
"""
@inline function call_host(f::F, ::Type{R}, arguments...) where {F,R}
    answer = builtin(:call_host, UInt64, HostFunction{R,F}(f), arguments...)
    answer == MAYBE_FAILED && builtin(:call_host, UInt64, has_host_failed) != 0 &&
        throw_host_failure()
    return sizeof(R) == 0 ? R.instance : reinterpret(R, answer % unsigned_like(R))
end

# An answer has no bit to spare, so this one makes the work-item ask whether the function threw.
const MAYBE_FAILED = 0xfff7_6b65_656c_dead

@inline unsigned_like(::Type{T}) where {T} =
    sizeof(T) == 1 ? UInt8 : sizeof(T) == 2 ? UInt16 : sizeof(T) == 4 ? UInt32 : UInt64

"Gives the result of `f` as the bits of an `R`."
struct HostFunction{R,F}
    f::F
end

(host::HostFunction{R})(arguments...) where {R} = answer_bits(R, host.f(arguments...))

answer_bits(::Type{R}, result) where {R} =
    sizeof(R) == 0 ? UInt64(0) : UInt64(reinterpret(unsigned_like(R), convert(R, result)::R))

# The exception of the newest host call that threw, and whether that is why the last answer was
# MAYBE_FAILED.
const host_failure = Base.Lockable(Ref{Pair{Any,Bool}}(nothing => false))

has_host_failed() = @lock host_failure UInt64(host_failure[][].second)

@noinline throw_host_failure() = throw(@lock host_failure host_failure[][].first)
