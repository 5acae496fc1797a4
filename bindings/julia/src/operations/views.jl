# Parts of arrays. A contiguous part is a KeelArray. Any other is one of Base's wrappers round a
# KeelArray, which all operations take as well.

const Reindexed{T,Parent} = Union{SubArray{T,<:Any,<:Parent},Base.ReshapedArray{T,<:Any,<:Parent},
                                  PermutedDimsArray{T,<:Any,<:Any,<:Any,<:Parent}}
const Flipped{T,Parent} = Union{Adjoint{T,<:Parent},Transpose{T,<:Parent}}
const Parent = Union{KeelArray,Reindexed{<:Any,KeelArray},Flipped{<:Any,KeelArray}}
const Wrapped{T} = Union{Reindexed{T,Parent},Flipped{T,Parent}}
const OnDevice{T} = Union{KeelArray{T},Wrapped{T}}

storage(array::KeelArray) = array
storage(array::AbstractArray) = storage(parent(array))

device(array::Wrapped) = device(storage(array))
Base.wait(array::Wrapped; timeout::Real = Inf) = wait(storage(array); timeout)

@unspecialized function array_queue(array)::Queue
    while !(array isa KeelArray)
        array = getfield(array, :parent)
    end
    return array.queue
end

"A new array on the queue of `like`."
@unspecialized new_array(like, T, dims::Vector{Int}) =
    KeelArray{T}(undef, (dims...,); on = array_queue(like))

"A new KeelArray with the elements of the array."
@unspecialized function copied(array)
    array isa KeelArray && return copy(array)
    result, source = new_array(array, eltype(array), dims_of(array)), layout(array)
    if source !== nothing
        copy_layout!(layout(result)::Layout, source)
    elseif array isa SubArray
        read_selection!(result, array.parent, array.indices)
    elseif array isa Base.ReshapedArray
        copyto!(result, copied(array.parent))
    else
        Base.inferencebarrier(broadcast_into!)(result, lazy(identity, array))
    end
    return result
end

"The array itself if it is a KeelArray, or else a copy."
@unspecialized dense(array) = array isa KeelArray ? array : copied(array)

"The layout of the array with the sizes `dims`, or that of a copy if it has none."
@unspecialized function readable(array, dims::Vector{Int} = dims_of(array))::Layout
    own = layout(array, dims)
    return own === nothing ? layout(copied(array), dims) : own
end

"The array itself if it has a layout with these sizes, or else a new one for `write_back!`."
@unspecialized writable(array, dims::Vector{Int} = dims_of(array)) =
    layout(array, dims) === nothing ? new_array(array, eltype(array), dims_of(array)) : array

@unspecialized write_back!(array, written) = written === array ? array : assign!(array, written)

"Copies a layout of the target's type and sizes, or of one element."
@unspecialized function assign_layout!(target, source::Layout)
    own = layout(target)
    if own !== nothing
        copy_layout!(own, source)
    elseif target isa SubArray
        write_selection!(target.parent, target.indices, source)
    else
        staged = new_array(target, source.type, source.dims)
        copy_layout!(layout(staged)::Layout, source)
        Base.inferencebarrier(broadcast_into!)(
            target, Broadcasted(KeelStyle(), identity, (staged,), axes(target)))
    end
    return target
end

"The array with elements of the type `T`, on the device of `like`."
@unspecialized function converted(T, array, like)
    on = array_queue(like)
    array isa OnDevice && array_queue(array).device === on.device || return KeelArray{T}(array; on)
    eltype(array) === T && return array
    result = new_array(array, T, dims_of(array))
    return Base.inferencebarrier(broadcast_into!)(result, lazy(identity, array))
end

"Copies any array of the same length to the target."
@unspecialized assign!(target, source) =
    assign_layout!(target, readable(converted(eltype(target), source, target), dims_of(target)))

@unspecialized function fill_any!(array, element)
    one = new_array(array, eltype(array), Int[])
    Core.sizeof(eltype(array)) in PATTERN_SIZES ? fill!(one, element) : copyto!(one, [element])
    return assign_layout!(array, layout(one)::Layout)
end

Base.fill!(array::Wrapped, element) = (fill_any!(array, convert(eltype(array), element)); array)

typed_copy(array::AbstractArray{T,N}) where {T,N} = copied(array)::KeelArray{T,N}

Base.copy(array::Reindexed{<:Any,Parent}) = typed_copy(array)
Base.unaliascopy(array::Wrapped) = typed_copy(array)
Base.collect(array::Wrapped) = Array(typed_copy(array))
Base.Array{T,N}(array::Wrapped) where {T,N} = Array{T,N}(typed_copy(array))
Base.print_array(io::IO, array::Wrapped) = Base.print_array(io, collect(array))
Base.show(io::IO, array::Reindexed{<:Any,Parent}) = show(io, collect(array))

"Copies `count` elements between any two arrays, of which at least one is a wrapper on a device."
@unspecialized function copy_wrapped!(target, to::Int, source, from::Int, count::Int)
    source isa Wrapped && (source = copied(source))
    target isa Wrapped || return copy_elements!(target, to, source, from, count)
    staged = new_array(target, eltype(target), [count])
    copy_elements!(staged, 1, source, from, count)
    write_selection!(target, (to:to+count-1,), layout(staged)::Layout)
end

for (Target, Source) in (OnDevice => OnDevice, OnDevice => AbstractArray, AbstractArray => OnDevice)
    @eval function Base.copyto!(target::$Target, to::Integer, source::$Source, from::Integer,
                                count::Integer)
        count < 0 && throw(ArgumentError("cannot copy $count elements"))
        count == 0 && return target
        checkbounds(target, to:to+count-1)
        checkbounds(source, from:from+count-1)
        copier! = target isa Wrapped || source isa Wrapped ? copy_wrapped! : copy_elements!
        copier!(target, Int(to), source, Int(from), Int(count))
        return target
    end
    @eval function Base.copyto!(target::$Target, source::$Source)
        (target isa Wrapped || source isa Wrapped) && target isa OnDevice && source isa OnDevice &&
            size(target) == size(source) && device(target) === device(source) &&
            return (assign!(target, source); target)
        return copyto!(target, firstindex(target), source, firstindex(source), length(source))
    end
end

function Base.copyto!(target::OnDevice, to::CartesianIndices{N}, source::OnDevice,
                      from::CartesianIndices{N}) where {N}
    isempty(to) && return target
    size(to) == size(from) || throw(ArgumentError("cannot copy the size $(size(from)) to $(size(to))"))
    copyto!(view(target, to.indices...), view(source, from.indices...))
    return target
end

const Contiguous = Union{Integer,AbstractUnitRange{<:Integer}}

function Base.view(array::OnDevice, indices::Vararg{Any,N}) where {N}
    plain = to_indices(array, indices)
    checkbounds(array, plain...)
    if array isa KeelArray && plain isa Tuple{Vararg{Contiguous}}
        dims = map(axis -> Int(length(axis)), Base.index_shape(plain...))
        0 in dims && return part(array, 1, dims)
        places = LinearIndices(array)
        start, stop = places[map(first, plain)...], places[map(last, plain)...]
        stop - start + 1 == prod(dims) && return part(array, start, dims)
    end
    shaped = reshape(array, Val(length(Base.index_ndims(plain...))))
    # Base merges the indices of a view of a view on the host, which it can do only with ranges.
    is_strided(plain) && (!(shaped isa SubArray) || is_strided(shaped.indices)) &&
        return Base.unsafe_view(shaped, plain...)
    return SubArray(shaped, map(index -> device_index(array, index), plain))
end

is_strided(indices::Tuple) = indices isa Tuple{Vararg{StridedIndex}}
