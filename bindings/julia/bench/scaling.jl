# What pending waits and copies cost each, at one count and at ten times that.
# Usage: julia --project=bindings/julia scaling.jl [COUNT]. A ratio near 1 is linear cost.

using Keel, Printf
using Keel: Point, Queue, Signal

function tasks_that_wait(count)
    gate = Signal()
    tasks = [@async wait(Point(gate, value)) for value in count:-1:1]
    for value in 1:count
        yield()
        Keel.raise!(gate, value)
    end
    foreach(wait, tasks)
end

function one_wait_for_many_signals(count)
    points = [Point(Signal(), 1) for _ in 1:count]
    waiting = @async Keel.wait_all(points)
    for point in points
        yield()
        Keel.raise!(point.signal, 1)
    end
    wait(waiting)
end

function copies_from_the_host(count)
    queue, gate = Queue(), Signal()
    x = KeelArray{Int32}(undef, 1; on = queue)
    Keel.wait!(queue, Point(gate, 1))
    tasks = [@async copyto!(x, Int32[value]) for value in 1:count]
    yield()
    Keel.raise!(gate, 1)
    foreach(wait, tasks)
end

function arrays_that_queued_work_holds(count)
    queue, gate = Queue(), Signal()
    Keel.wait!(queue, Point(gate, 1))
    foreach(value -> fill!(KeelArray{Int32}(undef, 1; on = queue), value), 1:count)
    GC.gc(false)
    Keel.raise!(gate, 1)
    wait(queue)
end

# The median of three rounds.
microseconds_each(case, count) = sort([@elapsed case(count) for _ in 1:3])[2] / count * 1e6

function main(count)
    @printf "%-32s%9d%9d    ratio\n" "µs each on $(Keel.device().id)" count 10count
    for case in (tasks_that_wait, one_wait_for_many_signals, copies_from_the_host,
                 arrays_that_queued_work_holds)
        case(10)
        few, many = microseconds_each(case, count), microseconds_each(case, 10count)
        @printf "%-32s%9.1f%9.1f%9.2f\n" replace(string(case), '_' => ' ') few many many / few
    end
end

main(isempty(ARGS) ? 1000 : parse(Int, ARGS[1]))
