# Work that Julia's exit waits for, while Keel can still call into Julia. Keel itself then finishes
# the copies to files that are left, and drops other work that has not started.

# The last point of each timeline.
const LastPoints = Base.Lockable{IdDict{Signal,UInt64},ReentrantLock}

# Keel must not call into a Julia that has shut down, and a program's last words should be printed.
const last_services = LastPoints(IdDict{Signal,UInt64}(), ReentrantLock())
const last_file_writes = LastPoints(IdDict{Signal,UInt64}(), ReentrantLock())

# The hook is registered again for work that a later hook enqueues.
const has_exit_hook = Threads.Atomic{Bool}(false)

function unfinished(points::LastPoints)
    return filter(!isready, [Point(entry...) for entry in @lock points collect(points[])])
end

function wait_at_exit!(points::LastPoints, point::Point)
    Threads.atomic_xchg!(has_exit_hook, true) || atexit(finish_at_exit)
    @lock points begin
        pending = points[]
        haskey(pending, point.signal) || filter!(entry -> !isready(Point(entry...)), pending)
        pending[point.signal] = point.value
    end
    return point
end

# There is a limit because the copy may be behind a signal that nobody will raise any more.
function finish_file_write(point::Point; patience::Int = 60)
    reached = nothing
    while reached != (reached = point.signal[])
        timedwait(() -> isready(point), patience; pollint = 0.001) === :ok && return wait(point)
    end
end

function finish_at_exit()
    has_exit_hook[] = false
    for point in unfinished(last_file_writes)
        try
            finish_file_write(point)
        catch problem
            println(stderr, "keel: a copy to a file has failed: ", sprint(showerror, problem))
        end
    end
    served = timedwait(() -> isempty(unfinished(last_services)), 5; pollint = 0.001) === :ok
    if !served && !isempty(unfinished(last_file_writes))
        # Keel would keep its queues going for the copy, and so call into a Julia that has shut down.
        @ccall libkeel.keel_instance_shutdown(instance()::Pointer, 0::UInt64)::Int32
    end
    flush_printed()
end
