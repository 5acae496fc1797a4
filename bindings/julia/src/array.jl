# KeelArray: its shape, and what it refuses.

"""
    KeelArray{T}(undef, dims...; on = device())
    KeelArray(array; on = device())

A dense array in a device's memory. `on` is a `Device` or a `Queue`. Operations on the array run in
the order of their calls, and `wait(array)` waits for them.
"""
struct KeelArray{T,N} <: AbstractArray{T,N}
    queue::Queue
    buffer::Buffer
    offset::Int  # In bytes.
    dims::Dims{N}
end

function KeelArray{T}(::UndefInitializer, dims::Dims{N}; on = device()) where {T,N}
    queue = queue_of(on)
    return KeelArray{T,N}(queue, device_buffer(queue, byte_count(T, dims)), 0, dims)
end

KeelArray{T}(::UndefInitializer, dims::Integer...; options...) where {T} =
    KeelArray{T}(undef, Int.(dims); options...)
KeelArray{T,N}(::UndefInitializer, dims::Vararg{Integer,N}; options...) where {T,N} =
    KeelArray{T}(undef, dims...; options...)
KeelArray{T,N}(::UndefInitializer, dims::Dims{N}; options...) where {T,N} =
    KeelArray{T}(undef, dims; options...)
KeelArray{T}(array::AbstractArray; on = nothing) where {T} =
    copyto!(KeelArray{T}(undef, size(array); on = @something(on, default_place(array))), array)
KeelArray{T,N}(array::AbstractArray{<:Any,N}; options...) where {T,N} = KeelArray{T}(array; options...)
KeelArray(array::AbstractArray{T}; options...) where {T} = KeelArray{T}(array; options...)

Base.convert(::Type{A}, array::AbstractArray) where {A<:KeelArray} = array isa A ? array : A(array)

default_place(array::AbstractArray) = array isa OnDevice ? storage(array).queue : device()

device(array::KeelArray) = array.queue.device
Base.wait(array::KeelArray; timeout::Real = Inf) = wait(array.queue; timeout)

Base.size(array::KeelArray) = array.dims
Base.sizeof(array::KeelArray{T}) where {T} = length(array) * sizeof(T)
Base.IndexStyle(::Type{<:KeelArray}) = IndexLinear()
Base.similar(array::KeelArray, ::Type{T}, dims::Dims) where {T} =
    KeelArray{T}(undef, dims; on = array.queue)
Base.copy(array::KeelArray) = KeelArray(array)
Base.deepcopy_internal(array::KeelArray, seen::IdDict) = get!(() -> copy(array), seen, array)

Base.Array{T,N}(array::KeelArray{<:Any,N}) where {T,N} =
    copyto!(Array{T}(undef, size(array)), array)
Base.collect(array::KeelArray) = Array(array)
Base.show(io::IO, array::KeelArray) = show(io, Array(array))

function Base.show(io::IO, ::MIME"text/plain", array::KeelArray)
    print(io, summary(array), " on ", device(array).id)
    isempty(array) && return
    println(io, ':')
    Base.print_array(IOContext(io, :typeinfo => eltype(array)), Array(array))
end

# The elements from `first` on, in the same memory.
part(array::KeelArray{T}, first::Integer, dims::Dims{N}) where {T,N} =
    KeelArray{T,N}(array.queue, array.buffer, array.offset + (first - 1) * sizeof(T), dims)

overlaps(a::KeelArray, b::KeelArray) =
    a.buffer === b.buffer && a.offset < b.offset + sizeof(b) && b.offset < a.offset + sizeof(a)

function Base.reshape(array::KeelArray, dims::Dims)
    byte_count(eltype(array), dims) == sizeof(array) ||
        throw(DimensionMismatch("cannot reshape the size $(size(array)) to $dims"))
    return part(array, 1, dims)
end

# The same bytes as another type, with the first axis scaled as in Base.
function Base.reinterpret(::Type{T}, array::KeelArray{S,N}) where {T,S,N}
    bytes = byte_count(T, ())
    rows, rest = divrem(size(array, 1) * sizeof(S), bytes)
    rest == 0 && (N > 0 || rows == 1) && array.offset % Base.datatype_alignment(T) == 0 ||
        throw(ArgumentError("cannot reinterpret a $(summary(array)) as $T"))
    dims = ntuple(axis -> axis == 1 ? rows : size(array, axis), N)
    return KeelArray{T,N}(array.queue, array.buffer, array.offset, dims)
end

const ON_THE_HOST = "Copy the array to the host with Array(...), or write a kernel."

one_by_one() = unsupported("this would go through a KeelArray one element at a time. ", ON_THE_HOST)
