# Where an array's elements lie in its buffer, as libkeel_primitives wants to know it.
#
# A layout's shape and type are data, so the code that works on layouts is compiled only once.

"The axes are in Julia's order. The offset and the strides count elements."
struct Layout
    queue::Queue
    buffer::Buffer
    type::DataType
    offset::Int
    dims::Vector{Int}
    strides::Vector{Int}
end

Layout(old::Layout, dims::Vector{Int}, strides::Vector{Int}, offset::Int = old.offset) =
    Layout(old.queue, old.buffer, old.type, offset, dims, strides)

@unspecialized function integers(numbers)
    list = Int[]
    for i in 1:length(numbers)::Int
        push!(list, Int(numbers isa Tuple ? getfield(numbers, i) : numbers[i])::Int)
    end
    return list
end

@unspecialized dims_of(array) = integers(size(array))

padded(dims::Vector{Int}, rank::Int) = Int[get(dims, axis, 1) for axis in 1:rank]

dense_strides(dims::Vector{Int}) = Int[prod(view(dims, 1:axis-1)) for axis in eachindex(dims)]

permuted(old::Layout, order::Vector{Int}) = Layout(old, old.dims[order], old.strides[order])

"The same elements in the same order with other sizes, or `nothing` if no strides can give that."
function reshaped(old::Layout, dims::Vector{Int})
    0 in dims && return Layout(old, dims, zero(dims))
    strides, axis = Int[], 0
    left, stride = 1, 0  # The evenly spaced elements that no new axis has taken yet.
    for size in dims
        while left % size != 0
            old.dims[axis+=1] == 1 && continue
            left == 1 && (stride = old.strides[axis])
            old.strides[axis] == left * stride || return nothing
            left *= old.dims[axis]
        end
        push!(strides, stride)
        left, stride = left ÷ size, stride * size
    end
    return Layout(old, dims, strides)
end

const StridedIndex = Union{Integer,AbstractRange{<:Integer}}

"What an index for each axis selects. An axis whose index is an array, or is missing, stays whole."
@unspecialized function sliced(whole::Layout, indices::Vector{Any})
    offset, dims, strides = whole.offset, Int[], Int[]
    for (axis, stride) in enumerate(whole.strides)
        index = get(indices, axis, nothing)
        start, spacing, count = index isa StridedIndex ? stepping(index)::Dims{3} :
                                                         (1, 1, whole.dims[axis])
        count > 0 && (offset += (start - 1) * stride)
        index isa Integer || (push!(dims, count); push!(strides, spacing * stride))
    end
    return Layout(whole, dims, strides, offset)
end

stepping(index::Integer) = (Int(index), 0, 1)
stepping(index::AbstractRange) = (Int(first(index)), Int(step(index)), Int(length(index)))

"The layout of an array with the sizes `dims`, or `nothing` if it has none."
@unspecialized function layout(array, dims::Vector{Int} = dims_of(array))::Union{Layout,Nothing}
    own = own_layout(array)
    return own === nothing || own.dims == dims ? own : reshaped(own, dims)
end

@unspecialized function own_layout(array)::Union{Layout,Nothing}
    if array isa KeelArray
        T, dims = typeof(array).parameters[1]::DataType, integers(array.dims)
        offset, rest = divrem(array.offset, Core.sizeof(T))  # `reinterpret` can leave a rest.
        rest == 0 || return nothing
        return Layout(array.queue, array.buffer, T, offset, dims, dense_strides(dims))
    elseif array isa SubArray
        indices = Any[array.indices...]
        all(index -> index isa StridedIndex, indices) || return nothing
        whole = own_layout(array.parent)
        return whole === nothing ? nothing : sliced(whole, indices)
    elseif array isa Base.ReshapedArray
        return layout(array.parent, integers(array.dims))
    elseif array isa PermutedDimsArray
        whole = own_layout(array.parent)
        return whole === nothing ? nothing : permuted(whole, integers(typeof(array).parameters[3]))
    elseif array isa Union{Adjoint{<:Real},Transpose{<:Number}}  # Others change their elements.
        whole = layout(array.parent, reverse(dims_of(array)))
        return whole === nothing ? nothing : permuted(whole, [2, 1])
    end
    return nothing
end
