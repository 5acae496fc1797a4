# Signals and points.

"A report that kernels up to a timeline's `value` may have written to. See reports.jl."
mutable struct Unread
    const report::Handle
    @atomic value::UInt64  # 0 once it has been read, and then for good.
end

mutable struct UnreadReports
    const lock::ReentrantLock  # Guards `all`.
    const all::Vector{Unread}
    @atomic newest::Union{Unread,Nothing}  # A launch raises its value without the lock.
end

"""
    Signal(value = 0)

A 64-bit value that only rises. `signal[]` reads it.
"""
mutable struct Signal <: Handle
    pointer::Pointer
    const unread::Union{UnreadReports,Nothing}  # If it is a queue's timeline.

    Signal(pointer::Pointer, unread::Union{UnreadReports,Nothing} = nothing) =
        @owned keel_signal_release new(pointer, unread)
end

Signal(value::Integer = 0) = Signal(@result Pointer keel_signal_create(value::UInt64))

Base.getindex(signal::Signal) = @result UInt64 keel_signal_read(signal::Pointer)

"Raises the signal from the host."
raise!(signal::Signal, value::Integer) = @checked keel_signal_raise(signal::Pointer, value::UInt64)

"Fails all points that the signal has not reached, with the status `:aborted`."
fail!(signal::Signal, message::AbstractString) =
    @checked keel_signal_fail(signal::Pointer, C.KEEL_ERROR_ABORTED::Int32, message::Cstring)

"""
    Point(signal, value)

Is reached once the signal is at or above the value. Each queued operation gives its own.
"""
struct Point
    signal::Signal
    value::UInt64
end

ask(point::Point, nanoseconds::Int) =
    @status keel_signal_wait(point.signal::Pointer, point.value::UInt64, nanoseconds::UInt64)

"Whether `wait` would return or throw at once."
Base.isready(point::Point) = ask(point, 0) != C.KEEL_ERROR_TIMEOUT
