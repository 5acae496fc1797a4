# Copies and fills.

const InBuffer{T} = Union{KeelArray{T},PinnedArray{T}}
const Dense{T} = Union{InBuffer{T},Array{T}}

offset(array::KeelArray) = array.offset
offset(::PinnedArray) = 0
offset(::Array) = 0

# One side of a copy is either a buffer or plain host memory.
buffer_pointer(array::InBuffer) = array.buffer.pointer
buffer_pointer(::Array) = C_NULL
host_pointer(::InBuffer) = C_NULL
host_pointer(array::Array) = Pointer(pointer(array))

function enqueue_bytes(queue::Queue, target::Dense, to::Int, source::Dense, from::Int, bytes::Int)
    @nospecialize
    GC.@preserve target source in_turn(queue, Any[target, source]) do
        desc = C.keel_copy_t(
            source = buffer_pointer(source), source_memory = host_pointer(source),
            source_offset = offset(source) + from,
            target = buffer_pointer(target), target_memory = host_pointer(target),
            target_offset = offset(target) + to, extent = (bytes, 0, 0))
        @result UInt64 keel_queue_copy(queue::Pointer, desc::Ref{C.keel_copy_t})
    end
end

"""
    enqueue_copy!(queue, target, source) -> Point

Copies without waiting. Each side is a `KeelArray` of any device, or a `PinnedArray`.
"""
function enqueue_copy!(queue::Queue, target::InBuffer{T}, source::InBuffer{T}) where {T}
    length(target) == length(source) ||
        throw(DimensionMismatch("cannot copy $(length(source)) elements to $(length(target))"))
    return enqueue_bytes(queue, target, 0, source, 0, length(source) * sizeof(T))
end

function copy_with_host!(queue, target::Dense{T}, to, source::Dense{T}, from, count) where {T}
    point = Ref{Union{Point,Nothing}}(nothing)
    wait_for_room(queue)
    GC.@preserve target source try
        disable_sigint() do
            point[] = enqueue_bytes(queue, target, (to - 1) * sizeof(T), source,
                                    (from - 1) * sizeof(T), count * sizeof(T))
        end
        wait(point[])
    catch
        # After an interruption the queue still borrows the host's memory.
        point[] === nothing || hold_until(point[], (target, source))
        rethrow()
    end
end

function copy_elements!(target::KeelArray{T}, to, source::KeelArray{S}, from, count) where {T,S}
    target, source = part(target, to, (count,)), part(source, from, (count,))
    S == T || (source = similar(source, T) .= source)
    enqueue_copy!(target.queue, target, overlaps(target, source) ? copy(source) : source)
end

function copy_elements!(target::KeelArray{T}, to, source::AbstractArray, from, count) where {T}
    if is_capturing(target.queue)  # Each replay copies the elements as they are now.
        pinned = PinnedArray{T}(undef, count; on = device(target))
        copyto!(pinned, 1, source, from, count)
        return enqueue_copy!(target.queue, part(target, to, (count,)), pinned)
    elseif !(source isa Dense{T})
        source, from = copyto!(Vector{T}(undef, count), 1, source, from, count), 1
    end
    copy_with_host!(target.queue, target, to, source, from, count)
end

function copy_elements!(target::AbstractArray, to, source::KeelArray{T}, from, count) where {T}
    refuse_in_capture(source.queue, "reading an array on the host")
    target isa Dense{T} && return copy_with_host!(source.queue, target, to, source, from, count)
    copyto!(target, to, Array(part(source, from, (count,))), 1, count)
end

const PATTERN_SIZES = (1, 2, 4, 8, 16)  # Of the elements that a queue can fill with.

function Base.fill!(array::KeelArray{T}, element) where {T}
    pattern = T[element]
    isempty(array) && return array
    # A queue's fill starts at a multiple of its pattern's size, which `reinterpret` need not give.
    sizeof(T) in PATTERN_SIZES && array.offset % sizeof(T) == 0 ||
        return (fill_any!(array, pattern[1]); array)
    (; queue, buffer) = array
    wait_for_room(queue)
    GC.@preserve pattern buffer begin
        desc = C.keel_fill_t(pattern = pointer(pattern), pattern_size = sizeof(T),
                             buffer = buffer.pointer, offset = array.offset, size = sizeof(array))
        @checked keel_queue_fill(queue::Pointer, desc::Ref{C.keel_fill_t}, C_NULL::Pointer)
    end
    return array
end
