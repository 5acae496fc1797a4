# Functions that only move elements. Each is a copy between two layouts. Base's `cat`, `circshift`
# and `stack` work as they are, since they assign whole blocks.

@unspecialized function permute_into!(target, source, order)
    axes = integers(order)
    length(axes) == ndims(source) && isperm(axes) ||
        throw(ArgumentError("$order is no permutation of the $(ndims(source)) dimensions"))
    dims = dims_of(source)[axes]
    target === nothing && (target = new_array(source, eltype(source), dims))
    dims_of(target) == dims ||
        throw(DimensionMismatch("cannot permute the size $(size(source)) to $(size(target))"))
    return assign_layout!(target, permuted(readable(converted(eltype(target), source, target)), axes))
end

Base.permutedims(array::OnDevice, order) =
    permute_into!(nothing, array, order)::KeelArray{eltype(array),ndims(array)}
Base.permutedims!(target::OnDevice, source::OnDevice, order) =
    (permute_into!(target, source, order); target)

"The axes that `dims` names, which is `:`, an integer or several. They may be more than `rank`."
@unspecialized function named_axes(dims, rank::Int)::Vector{Int}
    axes = dims isa Colon ? collect(1:rank) : integers(dims isa Integer ? (dims,) : (dims...,))
    all(>(0), axes) || throw(ArgumentError("dimensions must be positive, but they are $dims"))
    return axes
end

@unspecialized function reverse_into!(target, source, dims)
    whole = readable(source)
    axes = named_axes(dims, length(whole.dims))
    allunique(axes) && all(<=(length(whole.dims)), axes) ||
        throw(ArgumentError("cannot reverse a $(summary(source)) along the dimensions $dims"))
    assign_layout!(target, sliced(whole, Any[axis in axes ? (size:-1:1) : nothing
                                             for (axis, size) in enumerate(whole.dims)]))
end

Base.reverse!(array::OnDevice; dims = :) = (reverse_into!(array, array, dims); array)

function Base.reverse(array::OnDevice; dims = :)
    result = similar(array)
    reverse_into!(result, array, dims)
    return result
end

Base.reverse!(array::OnDevice, start::Integer, stop::Integer = length(array)) =
    (reverse!(view(array, start:stop)); array)
Base.reverse(array::OnDevice, start::Integer, stop::Integer = length(array)) =
    reverse!(copy(array), start, stop)

# Each axis becomes three, of which the source repeats along the first and the last.
Base.@nospecializeinfer function Base.repeat(array::OnDevice; inner = nothing, outer = nothing)
    @nospecialize
    Base._RepeatInnerOuter.check(array, inner, outer)
    counts = Vector{Int}[it === nothing ? Int[] : integers((it...,)) for it in (inner, outer)]
    rank = max(ndims(array)::Int, maximum(length, counts))
    within, dims, around = padded(counts[1], rank), padded(dims_of(array), rank), padded(counts[2], rank)
    result = new_array(array, eltype(array), within .* dims .* around)
    target = layout(result, Int[it[axis] for axis in 1:rank for it in (within, dims, around)])
    copy_layout!(target, readable(array, Int[size for own in dims for size in (1, own, 1)]))
    return result
end

# `[0; x]`. Base would make the result like its first part.
function Base._cat_t(dims, ::Type{T}, first::Number, second::OnDevice, rest...) where {T}
    return Base._cat_t(dims, T, fill!(similar(storage(second), T, ()), first), second, rest...)
end

# `[a ;; b]`.
Base.hvncat(dims::Int, first::OnDevice, rest...) = cat(first, rest...; dims)

# `[a b; c d]`. The blocks follow each other along the axis `fast`, then `slow`, then the others.
function Base.hvncat_fill!(result::KeelArray{T,N}, ::Vector{Int}, ::Vector{Int}, fast::Int,
                           slow::Int, blocks::Tuple) where {T,N}
    corner = fill(0, N)
    for block in blocks
        dims = Int[Base.cat_size(block, axis) for axis in 1:N]
        target = view(result, ntuple(axis -> corner[axis] .+ (1:dims[axis]), Val(N))...)
        block isa AbstractArray ? assign!(target, block) : fill!(target, block)
        for axis in [fast; slow; 3:N]
            (corner[axis] += dims[axis]) < size(result, axis) && break
            corner[axis] = 0
        end
    end
end
