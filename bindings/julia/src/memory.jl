# Buffers and pinned arrays. A finalizer releases each buffer, so allocating also has to make the
# garbage collector run often enough.

mutable struct Buffer <: Handle
    pointer::Pointer
    Buffer(pointer::Pointer) = @owned keel_buffer_release new(pointer)
end

info(buffer::Buffer) = @result C.keel_buffer_info_t keel_buffer_info(buffer::Pointer)

function byte_count(::Type{T}, dims::Dims) where {T}
    isbitstype(T) && sizeof(T) > 0 || throw(ArgumentError("a device cannot hold elements of $T"))
    all(>=(0), dims) || throw(ArgumentError("the size $dims is negative"))
    return foldl(Base.checked_mul, dims; init = sizeof(T))
end

# The garbage collector does not know how much device memory an unreachable buffer holds. So it is
# run each time an eighth of the device's memory has been allocated, and when an allocation fails.
function allocate(attempt, device::Device, kind::UInt32, bytes::Int)
    if (@atomic device.uncollected_bytes += bytes) > device["total_memory"]::Int ÷ 8
        @atomic device.uncollected_bytes = 0
        GC.gc(false)
    end
    desc, buffer = C.keel_buffer_desc_t(; size = bytes, kind), Ref{Pointer}()
    check(with_memory(() -> attempt(desc, buffer), device))
    return Buffer(buffer[])
end

"Gives the status of `attempt()`, which is tried again after each way to free memory."
function with_memory(attempt, device::Device)
    status = attempt()
    for remedy in (() -> GC.gc(false), GC.gc, () -> let_queued_work_end(device))
        status == C.KEEL_ERROR_OUT_OF_MEMORY || break
        remedy()
        status = attempt()
    end
    return status
end

# Queued work holds its buffers. The wait is limited, since that work may wait for the caller.
function let_queued_work_end(device::Device)
    try
        reach(last_point(default_queue(device)), 5)
    catch cause
        cause isa KeelError || rethrow()
    end
end

device_buffer(queue::Queue, bytes::Int) =
    allocate(queue.device, C.KEEL_MEMORY_DEVICE, bytes) do desc, out
        @status keel_queue_allocate(queue::Pointer, desc::Ref{C.keel_buffer_desc_t},
                                    out::Ref{Pointer}, C_NULL::Pointer)
    end

pinned_buffer(device::Device, bytes::Int) =
    allocate(device, C.KEEL_MEMORY_PINNED, bytes) do desc, out
        @status keel_buffer_allocate(device::Pointer, desc::Ref{C.keel_buffer_desc_t},
                                     out::Ref{Pointer})
    end

"""
The device's pool, in bytes: `used` by arrays and queued work, `held` in all, its `peak`, and the
part of `used` that only queued work holds, whose release is `pending`.
"""
function memory_statistics(device::Device = device())
    pool = @result C.keel_pool_statistics_t keel_pool_statistics(device::Pointer,
                                                                 C.KEEL_MEMORY_DEVICE::UInt32)
    return (used = Int(pool.used_bytes), held = Int(pool.held_bytes),
            peak = Int(pool.peak_held_bytes), pending = Int(pool.pending_bytes))
end

"Bounds the bytes that the device's pool may hold. `nothing` lifts the bound."
limit_memory!(device::Device, bytes::Union{Integer,Nothing}) =
    @checked keel_pool_set_limit(device::Pointer, C.KEEL_MEMORY_DEVICE::UInt32,
                                 something(bytes, C.KEEL_UNKNOWN)::UInt64)

"Returns the pool's unused memory to the vendor."
trim_memory!(device::Device = device()) =
    @checked keel_pool_trim(device::Pointer, C.KEEL_MEMORY_DEVICE::UInt32, 0::UInt64)

"""
    PinnedArray{T}(undef, dims...; on = device())
    PinnedArray(array; on = device())

An array in page-locked host memory, which `enqueue_copy!` and kernels can use. Wait for their point
before touching it.
"""
struct PinnedArray{T,N} <: DenseArray{T,N}
    buffer::Buffer
    device::Device
    start::Ptr{T}
    dims::Dims{N}

    function PinnedArray{T}(::UndefInitializer, dims::Dims{N}; on::Device = device()) where {T,N}
        buffer = pinned_buffer(on, byte_count(T, dims))
        return new{T,N}(buffer, on, info(buffer).host_pointer, dims)
    end
end

PinnedArray{T}(::UndefInitializer, dims::Integer...; options...) where {T} =
    PinnedArray{T}(undef, Int.(dims); options...)
PinnedArray(array::AbstractArray{T}; options...) where {T} =
    copyto!(PinnedArray{T}(undef, size(array); options...), array)

Base.size(array::PinnedArray) = array.dims
Base.IndexStyle(::Type{<:PinnedArray}) = IndexLinear()
Base.elsize(::Type{<:PinnedArray{T}}) where {T} = sizeof(T)
Base.dataids(array::PinnedArray) = (UInt(array.start),)
Base.unaliascopy(array::PinnedArray) = PinnedArray(array; on = array.device)
Base.sizeof(array::PinnedArray{T}) where {T} = length(array) * sizeof(T)
Base.deepcopy_internal(array::PinnedArray, seen::IdDict) =
    get!(() -> Base.unaliascopy(array), seen, array)
Base.unsafe_convert(::Type{Ptr{T}}, array::PinnedArray{T}) where {T} = array.start

@inline function Base.getindex(array::PinnedArray, index::Int)
    @boundscheck checkbounds(array, index)
    GC.@preserve array unsafe_load(array.start, index)
end

@inline function Base.setindex!(array::PinnedArray, element, index::Int)
    @boundscheck checkbounds(array, index)
    GC.@preserve array unsafe_store!(array.start, element, index)
    return array
end
