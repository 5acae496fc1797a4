# Parts of arrays. A contiguous part is a KeelArray. Any other is one of Base's wrappers round a
# KeelArray, which kernels, broadcasts and reductions take as well.

const Wrapper{Parent} = Union{SubArray{<:Any,<:Any,<:Parent},Base.ReshapedArray{<:Any,<:Any,<:Parent},
                              PermutedDimsArray{<:Any,<:Any,<:Any,<:Any,<:Parent},
                              Adjoint{<:Any,<:Parent},Transpose{<:Any,<:Parent}}
const Wrapped = Wrapper{Union{KeelArray,Wrapper{KeelArray}}}
const OnDevice = Union{KeelArray,Wrapped}

storage(array::KeelArray) = array
storage(array::AbstractArray) = storage(parent(array))

device(array::Wrapped) = device(storage(array))
Base.wait(array::Wrapped; timeout::Real = Inf) = wait(storage(array); timeout)

Base.copy(array::SubArray{<:Any,<:Any,<:OnDevice}) = identity.(array)
Base.unaliascopy(array::Wrapped) = identity.(array)
Base.collect(array::Wrapped) = Array(identity.(array))
Base.Array{T,N}(array::Wrapped) where {T,N} = Array{T,N}(identity.(array))
Base.fill!(array::Wrapped, element) =
    broadcast_into!(array, lazy(identity, Ref(convert(eltype(array), element))))
Base.permutedims(array::KeelArray, order) = identity.(PermutedDimsArray(array, order))
Base.print_array(io::IO, array::Wrapped) = Base.print_array(io, collect(array))
Base.show(io::IO, array::SubArray{<:Any,<:Any,<:OnDevice}) = show(io, collect(array))

copy_elements!(target::KeelArray, to, source::Wrapped, from, count) =
    copy_elements!(target, to, identity.(source), from, count)

const Contiguous = Union{Integer,AbstractUnitRange{<:Integer},Base.Slice}

# A list of positions goes to the device too.
device_index(::KeelArray, index) = index
device_index(array::KeelArray, index::Array) = KeelArray(index; on = array.queue)

by_mask() = unsupported("a KeelArray takes no mask as an index. Use ifelse in a broadcast. ",
                        ON_THE_HOST)

Base.checkindex(::Type{Bool}, axis::AbstractUnitRange, index::KeelArray{<:Integer}) =
    all(in(axis), index)

function Base.view(array::KeelArray, indices...)
    any(index -> index isa AbstractArray{Bool}, indices) && by_mask()
    plain = to_indices(array, indices)
    checkbounds(array, plain...)
    if all(index -> index isa Contiguous, plain)
        places = view(LinearIndices(array), plain...)
        dims = Int.(size(places))
        isempty(places) && return part(array, 1, dims)
        last(places) - first(places) + 1 == length(places) && return part(array, first(places), dims)
    end
    shaped = reshape(array, Val(length(Base.index_ndims(plain...))))
    return Base.unsafe_view(shaped, map(index -> device_index(array, index), plain)...)
end

# Every generic algorithm of Julia's ends up in these two, so none can run slowly in silence.
function Base.getindex(array::KeelArray, indices...)
    selected = view(array, indices...)
    return ndims(selected) == 0 ? one_by_one() : copy(selected)
end

function Base.setindex!(array::KeelArray, source, indices...)
    selected = view(array, indices...)
    ndims(selected) == 0 && one_by_one()
    source isa AbstractArray || throw(ArgumentError("to set many elements to one value, use .="))
    Base.setindex_shape_check(source, size(selected)...)
    selected isa KeelArray ? copyto!(selected, source) :
        selected .= reshape(KeelArray(source; on = array.queue), size(selected))
    return array
end
