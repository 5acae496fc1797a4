# Work that Julia's exit waits for. Keel itself drops what has not started by then.

# The last point of each timeline.
const LastPoints = Base.Lockable{IdDict{Signal,UInt64},ReentrantLock}

# Keel must not call into a Julia that has shut down, and a program's last words should be printed.
const last_services = LastPoints(IdDict{Signal,UInt64}(), ReentrantLock())
const last_file_writes = LastPoints(IdDict{Signal,UInt64}(), ReentrantLock())

function unfinished(points::LastPoints)
    return filter(!isready, [Point(entry...) for entry in @lock points collect(points[])])
end

function wait_at_exit!(points::LastPoints, point::Point)
    register_exit_hook()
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
    error("it has made no progress for $patience s, so the file may be incomplete")
end

const register_exit_hook = OncePerProcess{Nothing}() do
    atexit() do
        for point in unfinished(last_file_writes)
            try
                finish_file_write(point)
            catch problem
                println(stderr, "keel: while finishing a copy to a file: ", sprint(showerror, problem))
            end
        end
        timedwait(() -> isempty(unfinished(last_services)), 5; pollint = 0.001)
        flush_printed()
    end
    nothing
end
