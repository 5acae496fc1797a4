# Graphs, which are captured once and replayed many times.

"The operations that `capture` has recorded, for `replay`."
mutable struct Graph <: Handle
    pointer::Pointer
    const queues::Vector{Queue}  # The one that captured it, then those of the arrays that it uses.

    Graph(pointer::Pointer, queues::Vector{Queue}) = @owned keel_graph_release new(pointer, queues)
end

Base.show(io::IO, graph::Graph) = print(io, "Keel.Graph(", device(graph), ")")

device(graph::Graph) = first(graph.queues).device

"""
    capture(f, queue = default_queue()) -> Graph

Records what `f()` enqueues on the queue, and runs none of it. An exception discards the capture.
"""
function capture(f, queue::Queue = default_queue())
    begun = Ref(false)
    try
        disable_sigint() do
            @checked keel_queue_begin_capture(queue::Pointer)
            begun[] = true
        end
        f()
        return disable_sigint() do
            begun[] = false
            queues = [queue; take_captured_queues!(queue)]
            Graph((@result Pointer keel_queue_end_capture(queue::Pointer)), queues)
        end
    finally
        if begun[]
            take_captured_queues!(queue)
            @status keel_queue_end_capture(queue::Pointer, C_NULL::Pointer)
        end
    end
end

take_captured_queues!(queue::Queue) = @lock queue.device.lock begin
    queues = collect(queue.captured_queues)
    empty!(queue.captured_queues)
    queues
end

"""
    replay([queue], graph) -> Point

Runs the graph, by default on the queue that captured it. Like any operation, it takes its turn on
the queues of the arrays that it uses.
"""
replay(queue::Queue, graph::Graph) = in_turn(queue, Any[graph.queues...]) do
    value = @result UInt64 keel_queue_replay(queue::Pointer, graph::Pointer)
    for used in graph.queues  # The captured kernels still write to the report of their own queue.
        report = @atomic used.report
        report === nothing || expect_report!(Point(queue.timeline, value), report)
    end
    value
end

replay(graph::Graph) = replay(first(graph.queues), graph)
