# Waits that let other tasks run.
#
# All waits share one waiter of the C API, so that any number of them takes one descriptor. While a
# point is armed, one task sleeps on that descriptor and tells each wait which of its points have
# settled. A wait thus costs the same however many others there are.

# Gets the positions of a wait's points as they settle, `nothing` at its timeout, or an exception.
const Inbox = Channel{Union{Int,Nothing,Exception}}

mutable struct Watcher <: Handle
    const pointer::Pointer  # Lives as long as the process.
    const lock::ReentrantLock  # Guards the rest.
    # By tag: an inbox and a position, or memory that is held until the point.
    const armed::Dict{UInt64,Any}
    last_tag::UInt64
    running::Bool
end

const watcher = OncePerProcess{Watcher}() do
    Watcher((@result Pointer keel_waiter_create()), ReentrantLock(), Dict(), 0, false)
end

# Ctrl-C must not come between a call of the C API and its record.
locked(work, watcher::Watcher) = disable_sigint(() -> @lock watcher.lock work())

function arm!(watcher::Watcher, (; signal, value)::Point, @nospecialize(entry))
    tag = watcher.last_tag += 1
    @checked keel_waiter_arm(watcher::Pointer, signal::Pointer, value::UInt64, tag::UInt64)
    watcher.armed[tag] = entry
    watcher.running || errormonitor(Threads.@spawn :interactive watch(watcher))
    watcher.running = true
    return tag
end

function disarm!(watcher::Watcher, tags::Vector{UInt64}, signal::Signal)
    filter!(tag -> pop!(watcher.armed, tag, nothing) !== nothing, tags)
    for tag in tags
        @status keel_waiter_cancel(watcher::Pointer, tag::UInt64)
    end
    # A point that is reached already wakes the task, so that it ends.
    isempty(tags) || !isempty(watcher.armed) || arm!(watcher, Point(signal, 0), nothing)
end

function deliver!(watcher::Watcher, tags::Vector{UInt64})
    count = @result UInt32 keel_waiter_take(watcher::Pointer, tags::Ptr{UInt64},
                                            length(tags)::UInt32)
    for tag in view(tags, 1:count)
        entry = pop!(watcher.armed, tag, nothing)
        entry isa Pair{Inbox,Int} && put!(entry.first, entry.second)
    end
end

# Ctrl-C goes to whichever task ran last, which may be this one. It then goes on to the newest wait.
function pass_on!(watcher::Watcher, cause::Exception)
    waits = filter(entry -> entry.second isa Pair{Inbox,Int}, watcher.armed)
    isempty(waits) || put!(waits[maximum(keys(waits))].first, cause)
end

function watch(watcher::Watcher)
    descriptor = RawFD(@ccall libkeel.keel_waiter_descriptor(watcher::Pointer)::Int32)
    tags = Vector{UInt64}(undef, 256)
    running = true
    while running
        try
            poll_fd(descriptor; readable = true)
            locked(watcher) do
                deliver!(watcher, tags)
                running = watcher.running = !isempty(watcher.armed)
            end
        catch cause
            locked(() -> pass_on!(watcher, cause), watcher)
        end
    end
end

"Keeps `memory` from the collector until the point is reached or has failed."
hold_until(point::Point, memory) = locked(() -> arm!(watcher(), point, Ref(memory)), watcher())

# A short kernel ends sooner than a task could go to sleep and be woken.
const PATIENCE_NS = 50_000

# `verdict(nanoseconds)` is the C API's wait for the points. It looks at them all, so it is asked
# again only once `needed` of them have settled, or one has failed.
function wait_until(verdict, points::Vector{Point}, needed::Int, timeout::Real)
    timeout >= 0 || throw(ArgumentError("the timeout is $timeout seconds"))
    status = verdict(timeout == 0 ? 0 : PATIENCE_NS)
    (status != C.KEEL_ERROR_TIMEOUT || timeout == 0) && return check(status)
    shared, inbox, tags, timer = watcher(), Inbox(Inf), UInt64[], nothing
    try
        timeout < 1e9 && (timer = Timer(_ -> put!(inbox, nothing), timeout))
        locked(shared) do
            for (position, point) in enumerate(points)
                push!(tags, arm!(shared, point, inbox => position))
            end
        end
        for _ in 1:needed
            news = take!(inbox)
            news isa Exception && throw(news)
            (news === nothing || ask(points[news], 0) != C.KEEL_OK) && break
        end
        # 0 would count as a poll, and the exit would then print a copy's failure a second time.
        status = verdict(1)
        status == C.KEEL_ERROR_TIMEOUT &&
            throw(KeelError(:timeout, "the wait took over $timeout seconds"))
        check(status)
    finally
        locked(() -> disarm!(shared, tags, points[1].signal), shared)
        timer === nothing || close(timer)
    end
end

"""
    wait(point::Point; timeout = Inf)

Lets other tasks run until the point is reached. Throws a `KeelError` if the point fails, or after
`timeout` seconds. If a Julia kernel has thrown before the point, throws its exception.
"""
Base.wait(point::Point; timeout::Real = Inf) = (reach(point, timeout); read_reports(point.signal))

reach(point::Point, timeout::Real) = wait_until(ns -> ask(point, ns), [point], 1, timeout)

function wait_for_many(ask, collection, needs_all::Bool, timeout)
    points = vec(collect(Point, collection))
    signals, values = [p.signal.pointer for p in points], [p.value for p in points]
    GC.@preserve points wait_until(ns -> ask(length(points), signals, values, ns), points,
                                   needs_all ? length(points) : 1, timeout)
    foreach(read_reports, Base.IdSet{Signal}(point.signal for point in points if isready(point)))
end

"As `wait`, until all the points are reached or one has failed."
function wait_all(points; timeout::Real = Inf)
    wait_for_many(points, true, timeout) do count, signals, values, ns
        @status keel_signal_wait_all(count::UInt32, signals::Ptr{Pointer}, values::Ptr{UInt64},
                                     ns::UInt64)
    end
end

"As `wait`, until one of the points is reached or has failed. Gives the lowest such position."
function wait_any(points; timeout::Real = Inf)
    index = Ref{UInt32}()
    wait_for_many(points, false, timeout) do count, signals, values, ns
        @status keel_signal_wait_any(count::UInt32, signals::Ptr{Pointer}, values::Ptr{UInt64},
                                     ns::UInt64, index::Ref{UInt32})
    end
    return Int(index[]) + 1
end
