# Reductions, and finding the least and the greatest element.
#
# The primitive `reduce` combines items in any order. So a function that is not known to be
# commutative goes to a scan instead, of which only the last result is kept. Neither needs a neutral
# element.

const Arithmetic = Union{typeof(+),typeof(*),typeof(Base.add_sum),typeof(Base.mul_prod)}
const Commutative = Union{Arithmetic,typeof(&),typeof(|),typeof(xor),typeof(min),typeof(max)}

# For totals, which have been widened already.
plain(op) = op === Base.add_sum ? (+) : op === Base.mul_prod ? (*) : op

@unspecialized commutes(op, T) = op isa Commutative && T <: Union{Real,Complex} ||
                                 op === (+) || op === Base.add_sum || op === Base._extrema_rf

struct NoInit end

load_total(::Type{T}, f, op, elements...) where {T} =
    convert(T, Base.reduce_first(op, f(elements...)))::T
combine_totals(::Type{T}, f, op, a, b) where {T} = convert(T, plain(op)(a, b))::T
store_total(T, f, op, total) = total

"The type that holds every running total. `Start` is that of `init`, or `NoInit`."
@unspecialized function total_type(op, Element, Start)
    op isa Associative && (op = op.op)
    result = Start === NoInit ? result_type(Base.reduce_first, typeof(op), Element) :
                                result_type(op, Start, Element)
    result === Union{} && (result = Start)  # The device will throw what the host would.
    for round in 1:3  # The first steps may widen it.
        T = element_type(result)
        T === nothing && unsupported("reducing elements of $Element with $op gives a $result, ",
                                     "which an array on a device cannot hold")
        result = Union{T,result_type(op, T, Element)}
        (result === T || round == 3) && return T
    end
end

# Julia adds each element to `init`, whose type may be wide enough where the elements' is not. `min`,
# `max` and the bitwise functions cannot overflow, so they keep the elements' type.
@unspecialized start_type(op, Init) =
    op isa Arithmetic || !(op isa Commutative) && Init <: PlainNumber ? Init : NoInit

kept_dims(dims::Vector{Int}, axes::Vector{Int}) =
    Int[axis in axes ? 1 : size for (axis, size) in enumerate(dims)]

"The arrays' layouts, or `nothing` if one of them is better computed by a broadcast."
@unspecialized function input_layouts(arrays::Vector{Any})
    dims = dims_of(first(arrays))
    all(array -> array isa OnDevice, arrays) || return nothing
    return Layout[readable(array, dims) for array in arrays]
end

"Reduces `f.(arrays...)` along the `axes`, which are in order. The arrays are not empty."
@unspecialized function reduce_along(f, op, arrays::Vector{Any}, axes::Vector{Int}, Start)
    inputs = input_layouts(arrays)
    Element = result_type(f, Any[eltype(array) for array in arrays]...)
    if inputs !== nothing && Element !== Union{} && Element !== Any
        T = total_type(op, Element, Start)
        result = commutes(op, T) ? reduce_in_any_order(T, f, op, inputs, axes) :
                                   reduce_in_order(T, f, op, inputs, axes)
        result === nothing || return result
        f === identity && refuse_effects()
    end
    # A broadcast takes any array and any function, and says why if a device cannot run it.
    return reduce_along(identity, op, Any[copy(lazy(f, arrays...))], axes, Start)
end

@unspecialized new_array(like::Layout, T, dims::Vector{Int}) =
    KeelArray{T}(undef, (dims...,); on = like.queue)

@unspecialized function reduce_in_any_order(T, f, op, inputs::Vector{Layout}, axes::Vector{Int})
    result = new_array(first(inputs), T, kept_dims(first(inputs).dims, axes))
    call = (load_total, combine_totals, store_total, as_argument(T), as_argument(f), op)
    layouts = pushfirst!(copy(inputs), layout(result))
    return try_formula(Primitive(name = :reduce), call, T, layouts, axes) ? result : nothing
end

# A scan takes one axis, so the reduced axes are taken in turn. Neighbours are merged if they can be.
@unspecialized function reduce_in_order(T, f, op, inputs::Vector{Layout}, axes::Vector{Int})
    dims = first(inputs).dims
    start = isempty(axes) ? length(dims) + 1 : first(axes)
    for stop in start+count(i -> axes[i] == start + i - 1, eachindex(axes))-1:-1:start-1
        merged = [dims[1:start-1]; prod(dims[start:stop]); dims[stop+1:end]]
        rows = Union{Layout,Nothing}[reshaped(input, merged) for input in inputs]
        nothing in rows && continue
        result = new_array(first(inputs), T, kept_dims(dims, collect(start:stop)))
        layouts = Layout[layout(result, kept_dims(merged, [start])); rows]
        try_scan(T, f, op, NoInit(), layouts, start, true) || return nothing
        rest = filter(>(stop), axes)
        return isempty(rest) ? result : reduce_in_order(T, identity, op, [layout(result)], rest)
    end
end

@unspecialized function reduced_axes(array, dims)
    rank = ndims(array)::Int
    named = named_axes(dims, rank)
    return Int[axis for axis in 1:rank if axis in named]
end

"The one element of an array."
@unspecialized function only_element(array)
    host = Vector{eltype(array)}(undef, 1)
    copy_elements!(host, 1, array, 1, 1)
    return host[1]
end

@unspecialized function map_and_reduce(f, op, arrays::Vector{Any}, dims, init)
    array = first(arrays)
    for other in arrays[2:end]
        promote_shape(size(array), size(other))
    end
    if 0 in dims_of(array)  # Julia's rules say what that gives.
        stand_ins = Any[Array{eltype(it)}(undef, size(it)) for it in arrays]
        result = Base.inferencebarrier(mapreduce)(
            f, op, stand_ins...; dims, (init isa NoInit ? (;) : (; init))...)
        return dims isa Colon ? result : KeelArray(result; on = array_queue(array))
    end
    result = reduce_along(f, op, arrays, reduced_axes(array, dims), start_type(op, typeof(init)))
    init isa NoInit && return dims isa Colon ? only_element(result) : result
    return dims isa Colon ? plain(op)(init, only_element(result)) :
                            Base.inferencebarrier(with_init)(op, init, result)
end

with_init(op, init, totals::KeelArray) = similar(totals, typeof(init)) .= plain(op).(Ref(init), totals)

# `sum`, `prod`, `maximum`, `minimum`, `extrema` and `reduce` all come here.
Base.mapreduce(f, op, array::OnDevice, others::AbstractArray...; dims = :, init = NoInit()) =
    map_and_reduce(f, op, Any[array, others...], dims, init)
Base.mapreduce(f, op, tree::Broadcasted{KeelStyle}; options...) =
    mapreduce(f, op, copy(tree); options...)

# And `sum!`, `maximum!` and their kin come here.
function Base._mapreducedim!(f, op, result::OnDevice, array::OnDevice)
    Base.check_reducedims(result, array)
    isempty(array) && return result
    axes = Int[axis for axis in 1:ndims(array) if size(result, axis) == 1]
    totals = reduce_along(f, op, Any[array], axes, start_type(op, eltype(result)))
    return result .= plain(op).(result, reshape(totals, size(result)))
end

@unspecialized function reduce_tests(f, op, array, dims, init)
    T = result_type(f, eltype(array))
    T === Bool || T === Union{} || T === Any || throw(ArgumentError("$f does not give a Bool"))
    return map_and_reduce(f, op, Any[array], dims, init)
end

# A method of `any` itself would make Julia compile much of its own compiler again.
for (name, op, neutral) in ((:_any, |, false), (:_all, &, true))
    @eval Base.$name(f, array::OnDevice, ::Colon) =
        isempty(array) ? $neutral : reduce_tests(f, $op, array, :, NoInit())::Bool
end

Base.count(f::Function, array::OnDevice; dims = :, init = isempty(array) ? 0 : NoInit()) =
    reduce_tests(f, Base.add_sum, array, dims, init)
Base.count(array::OnDevice; options...) = count(identity, array; options...)

Base.:(==)(a::OnDevice, b::OnDevice) =
    size(a) == size(b) && (isempty(a) || mapreduce(==, &, a, b)::Bool)
Base.isequal(a::OnDevice, b::OnDevice) =
    size(a) == size(b) && (isempty(a) || mapreduce(isequal, &, a, b)::Bool)

# `findmax` and `findmin`. `loses(a, b)` tells whether `b` is the better one.
load_candidate(::Type{T}, f, loses, element) where {T} = convert(T, f(element))::T
candidate_precedes(T, f, loses, a, b) = loses(b, a)::Bool
store_candidate(T, f, loses, candidate, offset::Int) = (candidate, offset)

"The best value of `f` along the axes, each with the number of elements before it."
@unspecialized function find_best(f, loses, array, axes::Vector{Int})
    T = element_type(result_type(f, eltype(array)))
    if T !== nothing
        result = new_array(array, Tuple{T,Int}, kept_dims(dims_of(array), axes))
        call = (load_candidate, candidate_precedes, store_candidate, as_argument(T), as_argument(f),
                loses)
        try_formula(Primitive(name = :reduce, is_ordering = true, is_indexed = true), call, T,
                    Layout[layout(result), readable(array)], axes) && return result
        f === identity && refuse_effects()
    end
    return find_best(identity, loses, copy(lazy(f, array)), axes)
end

# `kept` has the key's coordinates along the axes that are kept, and 1 along the others.
whole_key(reduced::Dims, kept, (_, offset)::Tuple) = max(kept, key_at(reduced, offset))

function best_with_keys(found::KeelArray, dims::Dims)
    reduced = map((whole, kept) -> kept == 1 ? whole : 1, dims, size(found))
    return first.(found), whole_key.(Ref(reduced), keys(found), found)
end

@unspecialized function find_extreme(find, loses, f, array, dims)
    if 0 in dims_of(array)  # Julia's rules say what that gives.
        values, places = find(f, Array{eltype(array)}(undef, size(array)); dims)
        return KeelArray(values; on = array_queue(array)), KeelArray(places; on = array_queue(array))
    end
    found = find_best(f, loses, array, reduced_axes(array, dims))
    dims isa Colon || return Base.inferencebarrier(best_with_keys)(found, size(array))
    value, offset = only_element(found)
    return value, key_at(size(array), offset)
end

# `argmax` and `argmin` come here too.
for (name, loses) in ((:findmax, isless), (:findmin, Base.isgreater))
    @eval Base.$name(f, array::OnDevice; dims = :) = find_extreme($name, $loses, f, array, dims)
    @eval Base.$name(array::OnDevice; dims = :) = find_extreme($name, $loses, identity, array, dims)
end
