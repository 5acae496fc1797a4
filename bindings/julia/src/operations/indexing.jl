# Indexing with ranges, masks and arrays of indices, and finding the indices of elements.
#
# Base converts the indices and checks their bounds. Ranges then only change a layout, and arrays of
# indices go to a gather or a scatter.

# Every generic algorithm of Julia's ends up in these two, so none can run slowly in silence.
Base.getindex(::KeelArray, ::Int) = one_by_one()
Base.setindex!(::KeelArray, element, ::Int) = one_by_one()

Base.checkindex(::Type{Bool}, axis::AbstractUnitRange, index::OnDevice{<:Union{Signed,Unsigned}}) =
    all(in(UnitRange{Int}(axis)), index)
Base.checkindex(::Type{Bool}, axes::Tuple, index::OnDevice{<:CartesianIndex}) =
    all(in(CartesianIndices(axes)), index)

"The index as a kernel can take it, on the device of the array."
@unspecialized function device_index(array, index)
    index isa Union{StridedIndex,OnDevice} && return index
    index isa Base.LogicalIndex && (index = collect(index))
    return index isa OnDevice ? index : KeelArray(index; on = array_queue(array))
end

"The sizes with which an array takes `count` indices."
rank_dims(dims::Vector{Int}, count::Int) = count == 1 ? [prod(dims)] : padded(dims, count)

"One index for each axis. Those of an array of `CartesianIndex` share a number in `groups`."
struct Selection
    indices::Vector{Any}  # An integer, a range, or the layout of an array of integers.
    groups::Vector{Int}
end

@unspecialized function Selection(array, indices::Tuple)
    given = Any[device_index(array, getfield(indices, i)) for i in 1:nfields(indices)]
    types = Any[eltype(index) for index in given if !(index isa StridedIndex)]
    T = !isempty(types) && allequal(types) && types[1] <: Base.BitInteger64 ? types[1] : Int
    selection = Selection([], [])
    for (group, index) in enumerate(given)
        if index isa StridedIndex
            push!(selection.indices, index)
        elseif eltype(index) <: CartesianIndex
            dims, count = dims_of(index), length(eltype(index))::Int
            parts = readable(reinterpret(Int, vec(dense(index))), [count; dims])
            append!(selection.indices, Layout[sliced(parts, Any[axis]) for axis in 1:count])
        else
            push!(selection.indices, readable(converted(T, index, array)))
        end
        append!(selection.groups, fill(group, length(selection.indices) - length(selection.groups)))
    end
    return selection
end

"Copies the selected part of `whole` to `other`, or the reverse. `other` may be one element."
function transfer!(is_read::Bool, whole::Layout, (; indices, groups)::Selection, other::Layout)
    part = sliced(whole, indices)
    # The axes of `part` and of `other`, by whether they come from a range or from an array.
    part_ranges, part_arrays, other_ranges, other_arrays = Int[], Int[], Int[], Int[]
    lists, starts = Layout[], Int[]
    for (axis, index) in enumerate(indices)
        index isa Integer && continue
        push!(index isa Layout ? part_arrays : part_ranges, length(part_ranges) + length(lists) + 1)
        taken = length(other_ranges) + length(other_arrays)
        index isa Layout || (push!(other_ranges, taken + 1); continue)
        axis > 1 && groups[axis] == groups[axis-1] ||
            append!(other_arrays, taken+1:taken+length(index.dims))
        push!(lists, index)
        push!(starts, length(other_arrays) - length(index.dims))
    end
    isempty(lists) && return is_read ? copy_layout!(other, part) : copy_layout!(part, other)
    # Each array of indices varies along axes of its own.
    spread = Layout[reshaped(list, padded([fill(1, start); list.dims], length(other_arrays)))
                    for (list, start) in zip(lists, starts)]
    gather_or_scatter!(is_read, permuted(part, [part_ranges; part_arrays]), spread,
                       isempty(other.dims) ? other : permuted(other, [other_ranges; other_arrays]))
end

@unspecialized function read_selection!(result, array, indices::Tuple)
    target = layout(result)::Layout
    0 in target.dims && return
    selection = Selection(array, indices)
    whole = readable(array, rank_dims(dims_of(array), length(selection.indices)))
    transfer!(true, whole, selection, target)
    return
end

@unspecialized function write_selection!(array, indices::Tuple, source::Layout)
    selection = Selection(array, indices)
    dims = rank_dims(dims_of(array), length(selection.indices))
    written = layout(array, dims) === nothing ? copied(array) : array
    transfer!(false, layout(written, dims)::Layout, selection, source)
    write_back!(array, written)
    return
end

selected_dims(indices::Tuple) = map(axis -> Int(length(axis)), Base.index_shape(indices...))

function Base._unsafe_getindex(::IndexStyle, array::OnDevice,
                               indices::Vararg{Union{Real,AbstractArray},N}) where {N}
    result = similar(storage(array), eltype(array), selected_dims(indices))
    read_selection!(result, array, indices)
    return result
end

# Base has methods of its own for one and for two indices.
for indices in ([:i], [:i, :j], [:(rest...)])
    typed = map(it -> it isa Symbol ? :($it::Union{Real,AbstractArray}) :
                                      :(rest::Union{Real,AbstractArray}...), indices)
    @eval Base._unsafe_setindex!(::IndexStyle, array::OnDevice, source, $(typed...)) =
        set_selection!(array, source, ($(indices...),))
end

function set_selection!(array::OnDevice, source, indices::Tuple)
    Base.setindex_shape_check(source, Base.index_lengths(indices...)...)
    isempty(source) || write_selection!(array, indices, readable(
        converted(eltype(array), source, array), integers(selected_dims(indices))))
    return array
end

"The key of the element that has `offset` others before it."
key_at(::Dims{1}, offset::Int) = offset + 1
key_at(dims::Dims, offset::Int) = position_of(CartesianIndex, dims, offset + 1)

"The keys of the `count` elements that are true, in an array of the sizes `dims`."
function true_keys(mask::OnDevice, count::Int, dims::Dims)
    offsets = similar(storage(mask), Int, count)
    count > 0 && compact!(layout(offsets)::Layout, readable(mask, [length(mask)]))
    return dims isa Dims{1} ? (offsets .+= 1) : key_at.(Ref(dims), offsets)
end

Base.collect(index::Base.LogicalIndex{T,<:OnDevice}) where {T} =
    true_keys(index.mask, length(index), T === Int ? (length(index.mask),) : size(index.mask))
Base.findall(mask::OnDevice{Bool}) = true_keys(mask, count(mask)::Int, size(mask))
Base.filter(f, array::OnDevice) = array[map(f, array)]

function find_end(f, array::OnDevice, positions::AbstractRange{Int})
    isempty(array) && return nothing
    is_found, position = findmax(element -> f(element)::Bool, view(vec(dense(array)), positions))
    return is_found ? keys(array)[positions[position]] : nothing
end

Base.findfirst(f::Function, array::OnDevice) = find_end(f, array, 1:1:length(array))
Base.findlast(f::Function, array::OnDevice) = find_end(f, array, length(array):-1:1)
Base.findfirst(mask::OnDevice) = findfirst(identity, mask)
Base.findlast(mask::OnDevice) = findlast(identity, mask)
Base.in(element, array::OnDevice) = any(==(element), array)
