# Sorting. Keel chooses a stable algorithm, so `alg` and `scratch` are accepted and unused.

using Base.Order: Ordering

load_sorted(order, element) = element
sorted_precedes(order, a, b) = Base.Order.lt(order, a, b)::Bool
store_sorted(order, element) = element
store_sorted(order, element, offset::Int) = offset + 1

# Float16 reaches a formula as an integer, whose order is another.
const PlainNumber = Union{Base.BitInteger64,Float32,Float64}

"Writes the sorted elements along the axis, or their positions along it."
@unspecialized function sort_into!(target, source, order, axis::Int, is_indexed::Bool)
    0 in dims_of(source) && return target
    written = writable(target)
    is_numeric = eltype(source) <: PlainNumber && order isa Base.Order.DirectOrdering
    try_formula(Primitive(; name = :sort, is_ordering = true, is_numeric, is_indexed),
                (load_sorted, sorted_precedes, store_sorted, order), eltype(source),
                Layout[layout(written), readable(source)], [axis]) || refuse_effects()
    return write_back!(target, written)
end

ordering(; lt = isless, by = identity, rev = nothing, order = Base.Order.Forward, alg = nothing,
         scratch = nothing, initialized = false) = Base.Order.ord(lt, by, rev, order)

function sorted_axis(array::OnDevice, dims)
    needs_dims(array, dims)
    1 <= something(dims, 1) <= ndims(array) ||
        throw(ArgumentError("a $(summary(array)) has no dimension $dims"))
    return Int(something(dims, 1))
end

function sorted_into!(target::OnDevice, array::OnDevice; dims = nothing, options...)
    sort_into!(target, array, ordering(; options...), sorted_axis(array, dims), false)
    return target
end

Base.sort!(array::OnDevice; options...) = sorted_into!(array, array; options...)
Base.sort(array::OnDevice; options...) = sorted_into!(similar(array), array; options...)

"The linear index in the row of the index `own`, at a `position` along the row."
function index_in_row(own::Int, position::Int, stride::Int, count::Int)
    _, own_offset = unchecked_divrem(first(unchecked_divrem(own - 1, stride)), count)
    return own + (position - 1 - own_offset) * stride
end

function Base.sortperm(array::OnDevice; dims = nothing, options...)
    axis, result = sorted_axis(array, dims), similar(storage(array), Int, size(array))
    sort_into!(result, array, ordering(; options...), axis, true)
    ndims(array) == 1 && return result
    stride, flat = prod(dims_of(array)[1:axis-1]), vec(result)
    flat .= index_in_row.(eachindex(flat), flat, stride, size(array, axis))
    return result
end

function Base.sortperm!(target::OnDevice{<:Integer}, array::OnDevice; options...)
    size(target) == size(array) ||
        throw(ArgumentError("the indices have the size $(size(target)), and not $(size(array))"))
    return copyto!(target, sortperm(array; options...))
end

ranked(sorted::OnDevice, rank::Integer) = only_element(sorted[rank:rank])
ranked(sorted::OnDevice, ranks::OrdinalRange) = view(sorted, ranks)

Base.partialsort!(array::OnDevice, ranks::Union{Integer,OrdinalRange}, order::Ordering) =
    ranked(sort!(array; order), ranks)
Base.partialsortperm(array::OnDevice, ranks::Union{Integer,OrdinalRange}; options...) =
    ranked(sortperm(array; options...), ranks)

function Base.issorted(array::OnDevice, order::Ordering)
    count, flat = length(array), vec(dense(array))
    return count < 2 || !mapreduce((a, b) -> sorted_precedes(order, b, a), |, view(flat, 1:count-1),
                                   view(flat, 2:count))
end
