# The arrays that a kernel sees, in global, local and private memory.

# In a kernel this is a pointer into the memory `Space`. On the host, on its way to a launch, it is
# a buffer's handle in the low half and an offset in the high half.
primitive type DevicePointer{Space} 128 end

"""
    DeviceArray{T,N,Space} <: AbstractArray{T,N}

An array inside a kernel. `Space` is `:global` for what was a `KeelArray` or a `PinnedArray` on the
host, and otherwise `:local` or `:private`.
"""
struct DeviceArray{T,N,Space} <: AbstractArray{T,N}
    pointer::DevicePointer{Space}
    dims::Dims{N}
end

@inline DeviceArray{T}(pointer::DevicePointer{Space}, dims::Dims{N}) where {T,N,Space} =
    DeviceArray{T,N,Space}(pointer, dims)

Base.size(array::DeviceArray) = array.dims
Base.axes(array::DeviceArray) = map(Base.unchecked_oneto, array.dims)
Base.IndexStyle(::Type{<:DeviceArray}) = IndexLinear()

# One reaches the host inside an exception, without its elements.
Base.show(io::IO, array::DeviceArray) = summary(io, array)
Base.show(io::IO, ::MIME"text/plain", array::DeviceArray) = summary(io, array)

@inline function Base.getindex(array::DeviceArray{T}, index::Int) where {T}
    @boundscheck checkbounds(array, index)
    return builtin(:load, T, array.pointer, index - 1)
end

@inline function Base.setindex!(array::DeviceArray{T}, element, index::Int) where {T}
    converted = convert(T, element)::T
    @boundscheck checkbounds(array, index)
    builtin(:store, Nothing, array.pointer, index - 1, converted)
    return array
end

@inline function Base.reshape(array::DeviceArray{T}, dims::Dims) where {T}
    all(>=(0), dims) && prod(dims) == length(array) ||
        throw(DimensionMismatch("cannot reshape the size $(size(array)) to $dims"))
    return DeviceArray{T}(array.pointer, dims)
end

# Where the two sides of `.=` or `copyto!` overlap, Base copies one, which a kernel cannot.
Base.dataids(array::DeviceArray) = (builtin(:address, UInt, array.pointer),)
Base.unaliascopy(::DeviceArray) = throw_overlap()
Base.unaliascopy(::SubArray{<:Any,<:Any,<:DeviceArray}) = throw_overlap()
@noinline throw_overlap() = throw(ArgumentError("a kernel cannot copy between overlapping arrays"))

@inline allocated(::Type{T}, ::Val{Space}, dims::Dims) where {T,Space} =
    DeviceArray{T}(builtin(:allocate, DevicePointer{Space}, T, dims), dims)

"""
    local_array(T, dims...)

An array that the work-items of a workgroup share. Its size is a constant, and its elements start
undefined. Each call in the kernel's text has memory of its own.
"""
@inline local_array(::Type{T}, dims::Tuple) where {T} = allocated(T, Val(:local), map(Int, dims))
@inline local_array(::Type{T}, dims::Integer...) where {T} = local_array(T, dims)

"""
    private_array(T, dims...)

As `local_array`, but each work-item has its own.
"""
@inline private_array(::Type{T}, dims::Tuple) where {T} =
    allocated(T, Val(:private), map(Int, dims))
@inline private_array(::Type{T}, dims::Integer...) where {T} = private_array(T, dims)

"""
    dynamic_local_array(T, dims, offset = 0)

As `local_array`, with a size that is known only at run time. It starts `offset` bytes into the
launch's `local_bytes`.
"""
Base.@propagate_inbounds function dynamic_local_array(::Type{T}, dims::Tuple,
                                                      offset::Integer = 0) where {T}
    sizes, start = map(Int, dims), Int(offset)
    @boundscheck begin
        needed, given = start + prod(sizes) * sizeof(T), builtin(:local_bytes, Int)
        all(>=(0), sizes) && start >= 0 && start % Base.datatype_alignment(T) == 0 ||
            throw(ArgumentError("no array of $T can have the size $sizes and the offset $start"))
        needed <= given ||
            throw(ArgumentError("the array needs local_bytes = $needed, but the launch has $given"))
    end
    return DeviceArray{T}(builtin(:dynamic_local, DevicePointer{:local}, start), sizes)
end

Base.@propagate_inbounds dynamic_local_array(::Type{T}, count::Integer,
                                             offset::Integer = 0) where {T} =
    dynamic_local_array(T, (count,), offset)

"What a `Ref` becomes in a kernel: its value at the launch, which cannot be changed."
struct DeviceRef{T} <: Ref{T}
    value::T
end

Base.getindex(reference::DeviceRef) = reference.value
