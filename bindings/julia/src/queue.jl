# Queues, and the order between them.

"""
    Queue(device = device(); priority = 0, max_pending = 0)

Runs operations in order. Each returns at once with its `Point`, and starts by itself.
"""
mutable struct Queue <: Handle
    pointer::Pointer
    const device::Device
    const timeline::Signal
    const captured_queues::Set{Queue}  # Of the arrays in its capture. Under the device's lock.
    @atomic report::Union{Handle,Nothing}  # Where its Julia kernels tell of their exceptions.

    function Queue(device::Device = device(); priority::Integer = 0, max_pending::Integer = 0)
        desc = C.keel_queue_desc_t(; priority, max_pending)
        pointer = @result Pointer keel_queue_create(device::Pointer, desc::Ref{C.keel_queue_desc_t})
        timeline = @ccall libkeel.keel_queue_timeline(pointer::Pointer)::Pointer
        @ccall libkeel.keel_signal_retain(timeline::Pointer)::Cvoid
        signal = Signal(timeline, UnreadReports(ReentrantLock(), [], nothing))
        @owned keel_queue_release new(pointer, device, signal, Set{Queue}(), nothing)
    end
end

Base.show(io::IO, queue::Queue) = print(io, "Keel.Queue(", queue.device, ")")

device(queue::Queue) = queue.device

has_failed(queue::Queue) =
    C.KEEL_OK != @status keel_signal_read(queue.timeline::Pointer, Ref{UInt64}()::Ref{UInt64})

"The queue of the arrays that name no other. Once it has failed, a new one takes its place."
default_queue(device::Device = device()) = @lock device.lock begin
    (device.queue === nothing || has_failed(device.queue::Queue)) && (device.queue = Queue(device))
    device.queue::Queue
end

queue_of(queue::Queue) = queue
queue_of(device::Device) = default_queue(device)

"The point of the queue's newest operation."
function last_point(queue::Queue)
    statistics = @result C.keel_queue_statistics_t keel_queue_statistics(queue::Pointer)
    return Point(queue.timeline, statistics.last_point)
end

"Waits for all that is enqueued."
function Base.wait(queue::Queue; timeout::Real = Inf)
    refuse_in_capture(queue, "a wait for a queue or an array")
    return wait(last_point(queue); timeout)
end

"Whether the queue is inside `capture`."
is_capturing(queue::Queue) =
    (@result C.keel_capture_info_t keel_queue_capture_info(queue::Pointer)).is_capturing != 0

refuse_in_capture(queue::Queue, what::String) = is_capturing(queue) &&
    unsupported(what, " cannot be captured: captured work does not run until its graph is ",
                "replayed. Do this before or after the capture.")

"""
    wait_for_room(queue)

Lets other tasks run until fewer than `max_pending` operations are unfinished. Every operation does
this first. If no room can come, it is the operation that says why.
"""
function wait_for_room(queue::Queue)
    slice_ns = 10_000_000
    while C.KEEL_ERROR_TIMEOUT == @status keel_queue_wait_for_room(queue::Pointer, slice_ns::UInt64)
        yield()
    end
end

"Holds the queue's later operations until the point, which may be of any device or of the host."
function wait!(queue::Queue, (; signal, value)::Point)
    wait_for_room(queue)
    point = Point(queue.timeline,
                  @result UInt64 keel_queue_wait(queue::Pointer, signal::Pointer, value::UInt64))
    foreach(unread -> expect_report!(point, unread.report), unread_reports(signal))
    return point
end

"Raises the signal when the queue gets here."
function signal!(queue::Queue, signal::Signal, value::Integer)
    wait_for_room(queue)
    return Point(queue.timeline,
                 @result UInt64 keel_queue_signal(queue::Pointer, signal::Pointer, value::UInt64))
end

"Fails the queue as `:cancelled`, from the first operation that has not started."
cancel!(queue::Queue) = @checked keel_queue_cancel(queue::Pointer)

# Enqueues an operation so that it also takes its turn on the queues of the arrays that it uses.
# An operand may also be such a queue itself.
@inline in_turn(enqueue, queue::Queue, operands::Vector{Any}) =
    length(operands) == 1 && operands[1] === queue ? alone(enqueue, queue) :
                                                     among_others(enqueue, queue, operands)

function among_others(enqueue, queue::Queue, operands::Vector{Any})
    others = Queue[]
    for operand in operands
        other = operand isa KeelArray ? operand.queue : operand isa Queue ? operand : queue
        other === queue || other in others || push!(others, other)
    end
    foreach(other -> refuse_in_capture(other, "using an array on another queue"), others)
    if !isempty(others) && is_capturing(queue)  # It is each replay that has to take the turn.
        @lock queue.device.lock union!(queue.captured_queues, others)
        empty!(others)
    end
    foreach(other -> wait!(queue, last_point(other)), others)
    point = alone(enqueue, queue)
    foreach(other -> wait!(other, point), others)
    return point
end

@inline alone(enqueue, queue::Queue) = (wait_for_room(queue); Point(queue.timeline, enqueue()))
