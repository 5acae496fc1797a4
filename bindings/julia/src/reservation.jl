# Arrays that grow and shrink without moving.

"""
    Reservation{T}(dims...; on = device())

Addresses for an array of this size, with no memory behind them. It is no array itself: `commit!`
gives arrays for its parts. The device needs the capability "growable_memory".
"""
struct Reservation{T,N}
    whole::KeelArray{T,N}

    function Reservation{T}(dims::Vararg{Integer,N}; on = device()) where {T,N}
        queue = queue_of(on)
        desc = C.keel_buffer_desc_t(; size = byte_count(T, Int.(dims)), flags = C.KEEL_BUFFER_GROWABLE)
        buffer = @result Pointer keel_buffer_allocate(queue.device::Pointer,
                                                      desc::Ref{C.keel_buffer_desc_t})
        return new{T,N}(KeelArray{T,N}(queue, Buffer(buffer), 0, Int.(dims)))
    end
end

Base.size(reserved::Reservation) = size(reserved.whole)
Base.show(io::IO, reserved::Reservation{T}) where {T} =
    print(io, "Reservation{$T}(", join(size(reserved), ", "), ") on ", device(reserved.whole).id)

function slices(reserved::Reservation, range::AbstractUnitRange{<:Integer})
    leading..., count = size(reserved)
    checkindex(Bool, 1:count, range) || throw(BoundsError(reserved, range))
    skipped = isempty(range) ? 0 : prod(leading) * (first(range) - 1)
    return part(reserved.whole, skipped + 1, (leading..., Int(length(range))))
end

"""
    commit!(reservation, range) -> KeelArray

Puts memory behind a range of the last axis, and gives that part as an array. Elements that were
already committed keep their values.
"""
function commit!(reserved::Reservation, range::AbstractUnitRange{<:Integer})
    array = slices(reserved, range)
    check(with_memory(device(array)) do
        @status keel_buffer_commit(array.buffer::Pointer, array.offset::UInt64, sizeof(array)::UInt64)
    end)
    return array
end

"""
    decommit!(reservation, range)

Gives up the memory of that range, without waiting. Work that is already enqueued can still use it.
Later kernels must not, through any array.
"""
function decommit!(reserved::Reservation, range::AbstractUnitRange{<:Integer})
    array = slices(reserved, range)
    @checked keel_buffer_decommit(array.buffer::Pointer, array.offset::UInt64, sizeof(array)::UInt64)
end
