# Work that Julia's exit waits for, while Keel can still call into Julia and other tasks still run.
# Keel itself then drops the work that has not started.

# For each timeline, the last point that calls into Julia. Keel must not call into a Julia that has
# shut down, and a program's last words should be printed.
const last_services = Base.Lockable(IdDict{Signal,UInt64}())

# The hook is registered again for work that a later hook enqueues.
const has_exit_hook = Threads.Atomic{Bool}(false)

need_exit_hook() = Threads.atomic_xchg!(has_exit_hook, true) || atexit(finish_at_exit)

function serve_at_exit!(point::Point)
    need_exit_hook()
    @lock last_services begin
        pending = last_services[]
        haskey(pending, point.signal) || filter!(entry -> !isready(Point(entry...)), pending)
        pending[point.signal] = point.value
    end
    return nothing
end

all_are_served() = all(entry -> isready(Point(entry...)), @lock last_services collect(last_services[]))

"Is reached when the copies to files that are enqueued by now have ended, or cannot go on."
file_copies() = Point(Signal(@result Pointer keel_prepare_exit()), 1)

function finish_at_exit()
    copies = file_copies()
    try
        wait(copies)
    catch  # After Ctrl-C, Keel must not wait for them again.
        fail!(copies.signal, "the exit was interrupted")
        rethrow()
    end
    if timedwait(all_are_served, 5; pollint = 0.001) !== :ok && !isready(file_copies())
        # Another task has enqueued a copy meanwhile. Keel would keep its queues going for that, and
        # so call into a Julia that has shut down.
        @ccall libkeel.keel_instance_shutdown(instance()::Pointer, 0::UInt64)::Int32
    end
    flush_printed()
    has_exit_hook[] = false  # No sooner, or a task that goes on working would never let Julia exit.
end
