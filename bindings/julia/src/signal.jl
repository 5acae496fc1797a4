# Signals, and waits that let other tasks run.

"""
    Signal(value = 0)

A 64-bit value that only rises. `signal[]` reads it.
"""
mutable struct Signal <: Handle
    pointer::Pointer
    Signal(pointer::Pointer) = @owned keel_signal_release new(pointer)
end

Signal(value::Integer = 0) = Signal(@result Pointer keel_signal_create(value::UInt64))

Base.getindex(signal::Signal) = @result UInt64 keel_signal_read(signal::Pointer)

"Raises the signal from the host."
raise!(signal::Signal, value::Integer) = @checked keel_signal_raise(signal::Pointer, value::UInt64)

"Fails all points that the signal has not reached, with the status `:aborted`."
fail!(signal::Signal, message::AbstractString) =
    @checked keel_signal_fail(signal::Pointer, ABORTED::Int32, message::Cstring)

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
Base.isready(point::Point) = ask(point, 0) != TIMEOUT

mutable struct Waiter <: Handle
    pointer::Pointer
    Waiter() = @owned keel_waiter_release new(@result Pointer keel_waiter_create())
end

# A short kernel ends sooner than a task could go to sleep and be woken.
const PATIENCE_NS = 50_000

# Asks again whenever one of the points is settled. In between, the task sleeps on a descriptor.
function wait_until(ask, points::Vector{Point}, timeout::Real)
    timeout >= 0 || throw(ArgumentError("the timeout is $timeout seconds"))
    status = ask(timeout == 0 ? 0 : PATIENCE_NS)
    (status != TIMEOUT || timeout == 0) && return check(status)
    start = time_ns()
    waiter = Waiter()
    try
        for (tag, (; signal, value)) in enumerate(points)
            @checked keel_waiter_arm(waiter::Pointer, signal::Pointer, value::UInt64, tag::UInt64)
        end
        descriptor = RawFD(@ccall libkeel.keel_waiter_descriptor(waiter::Pointer)::Int32)
        tags = Vector{UInt64}(undef, length(points))
        while status == TIMEOUT && (left = timeout - (time_ns() - start) / 1e9) > 0
            poll_fd(descriptor, left < 1e9 ? left : -1; readable = true)
            @result UInt32 keel_waiter_take(waiter::Pointer, tags::Ptr{UInt64},
                                            length(tags)::UInt32)
            status = ask(0)
        end
        status == TIMEOUT && throw(KeelError(:timeout, "the wait took over $timeout seconds"))
        check(status)
    finally
        finalize(waiter)
    end
end

"""
    wait(point::Point; timeout = Inf)

Lets other tasks run until the point is reached. Throws a `KeelError` if the point fails, or after
`timeout` seconds.
"""
Base.wait(point::Point; timeout::Real = Inf) = wait_until(ns -> ask(point, ns), [point], timeout)

function wait_for_many(ask, collection, timeout)
    points = vec(collect(Point, collection))
    signals, values = [p.signal.pointer for p in points], [p.value for p in points]
    GC.@preserve points wait_until(ns -> ask(length(points), signals, values, ns), points, timeout)
end

"As `wait`, until all the points are reached or one has failed."
function wait_all(points; timeout::Real = Inf)
    wait_for_many(points, timeout) do count, signals, values, ns
        @status keel_signal_wait_all(count::UInt32, signals::Ptr{Pointer}, values::Ptr{UInt64},
                                     ns::UInt64)
    end
end

"As `wait`, until one of the points is reached or has failed. Gives the lowest such position."
function wait_any(points; timeout::Real = Inf)
    index = Ref{UInt32}()
    wait_for_many(points, timeout) do count, signals, values, ns
        @status keel_signal_wait_any(count::UInt32, signals::Ptr{Pointer}, values::Ptr{UInt64},
                                     ns::UInt64, index::Ref{UInt32})
    end
    return Int(index[]) + 1
end
