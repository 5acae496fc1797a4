# Reductions. In each pass, several lanes share the elements of one result, and each folds its own.
# The next pass reduces the lanes' totals. So no neutral element is needed.

const Arithmetic = Union{typeof(+),typeof(*),typeof(Base.add_sum),typeof(Base.mul_prod)}
const Unordered = Union{Arithmetic,typeof(&),typeof(|),typeof(xor),typeof(min),typeof(max)}

# Enough work-items to fill a GPU, and few enough elements for each that a sum stays accurate.
const WANTED_ITEMS, SHORTEST_RUN, LONGEST_RUN = 1 << 18, 64, 256

# For totals, which have been widened already.
plain(op) = op === Base.add_sum ? (+) : op === Base.mul_prod ? (*) : op

# Lanes that take turns read memory fastest, but change the order of the elements.
commutes(op, ::Type{T}) where {T} = op isa Unordered && T <: Union{Real,Complex} ||
                                    op === (+) || op === Base.add_sum

"How a pass shares out its work. Lane `n`, from 0, has `run` elements from `n * start` on."
struct Pass{N}
    kept::Dims{N}  # The sizes, with 1 for each axis that is reduced.
    reduced::Dims{N}  # And with 1 for each that is not.
    lanes::Int
    start::Int
    step::Int
    run::Int
    lanes_first::Bool  # Whether neighbouring work-items are lanes of one result.
end

# With `Linear`, all is reduced to one result.
@inline position_of(::Type{Linear}, ::Pass, result::Int, index::Int) = Linear(index)
@inline position_of(::Type{CartesianIndex}, pass::Pass, result::Int, index::Int) =
    max(position_of(CartesianIndex, pass.kept, result),
        position_of(CartesianIndex, pass.reduced, index))

function reduce_kernel(::Type{Position}, totals, op::Op, formula, pass::Pass) where {Position,Op}
    T, item = eltype(totals), item_index()
    item <= length(totals) || return
    outer, inner = unchecked_divrem(item - 1, size(totals, 1))
    result, lane = ifelse(pass.lanes_first, (outer, inner), (inner, outer))
    @inline read(index::Int) = element(formula, position_of(Position, pass, result + 1, index))
    index, count = lane * pass.start + 1, prod(pass.reduced)
    total = convert(T, Base.reduce_first(op, read(index)))::T
    for _ in 2:pass.run
        index += pass.step
        index <= count || break
        total = convert(T, op(total, read(index)))::T
    end
    @inbounds totals[item] = total
    return
end

# `Start` is the type of a value that the total must be able to take in.
function total_type(@nospecialize(op), @nospecialize(Element), @nospecialize(Start))
    T = Start === Nothing ? Base.promote_op(Base.reduce_first, typeof(op), Element) : Start
    for _ in 1:2  # The first step may widen it.
        result = Base.promote_op(op, T, Element)
        T = element_type(result)
        T === nothing && unsupported("reducing elements of $Element with $op gives a $result, ",
                                     "which an array on a device cannot hold")
    end
    return T
end

Base.@nospecializeinfer function reduce_along(@nospecialize(op), @nospecialize(tree::Broadcasted),
                                              reduced::Vector{Bool}, @nospecialize(Start = Nothing))
    dims = Int[size(tree)...]
    count, results = prod(dims[reduced]), prod(dims[.!reduced])
    queue, Element = queue_and_type(tree)
    Element in (Union{}, Any) && refuse_result(queue, tree, Element)
    T = total_type(op, Element, Start)
    lanes = clamp(cld(WANTED_ITEMS, results), cld(count, LONGEST_RUN), cld(count, SHORTEST_RUN))
    run = cld(count, lanes)
    start, step = commutes(op, T) ? (1, lanes) : (run, 1)
    step == 1 && (lanes = cld(count, run))
    lanes_first = isempty(reduced) || reduced[1]
    pass = Pass((ifelse.(reduced, 1, dims)...,), (ifelse.(reduced, dims, 1)...,), lanes, start, step,
                run, lanes_first)
    totals = KeelArray{T}(undef, lanes_first ? (lanes, results) : (results, lanes); on = queue)
    Position = results == 1 && is_linear(tree, size(tree)) ? Linear : CartesianIndex
    launch_items(queue, length(totals),
                 (reduce_kernel, as_argument(Position), totals, op, tree, pass))
    lanes == 1 && return totals
    return reduce_along(plain(op), lazy(identity, totals), [lanes_first, !lanes_first])
end

struct NoInit end

# `sum`, `prod`, `maximum`, `minimum`, `extrema` and `reduce` all come here.
function Base.mapreduce(f, op, array::OnDevice, others::AbstractArray...; dims = :, init = NoInit())
    @nospecialize
    foreach(other -> promote_shape(array, other), others)
    # Julia adds each element to `init`, whose type may be wide enough where the elements' is not.
    Start = !(init isa NoInit) && op isa Arithmetic ? typeof(init) : Nothing
    if isempty(array)  # Julia's rules say what that gives.
        stand_ins = map(it -> Array{eltype(it)}(undef, size(it)), (array, others...))
        result = mapreduce(f, op, stand_ins...; dims, (init isa NoInit ? (;) : (; init))...)
        return dims isa Colon ? result : KeelArray(result; on = storage(array).queue)
    end
    tree = lazy(f, array, others...)
    if dims isa Colon
        result = only(Array(reduce_along(op, tree, fill(true, ndims(tree)), Start)))
        return init isa NoInit ? result : plain(op)(init, result)
    end
    shape = map(length, Base.reduced_indices(array, dims))
    reduced = Bool[axis in dims for axis in 1:ndims(tree)]
    result = reshape(reduce_along(op, tree, reduced, Start), shape)
    return init isa NoInit ? result : similar(result, typeof(init)) .= plain(op).(Ref(init), result)
end

function test_all(f, op, init, array::OnDevice, dims)
    T = last(queue_and_type(lazy(f, array)))
    T in (Bool, Union{}, Any) || throw(ArgumentError("$f does not give a Bool"))
    return mapreduce(f, op, array; dims, init)
end

for (name, op, neutral) in ((:any, |, false), (:all, &, true))
    @eval Base.$name(f::Function, array::OnDevice; dims = :) =
        test_all(f, $op, isempty(array) ? $neutral : NoInit(), array, dims)
    @eval Base.$name(array::OnDevice; dims = :) = $name(identity, array; dims)
end

Base.count(f::Function, array::OnDevice; dims = :, init = isempty(array) ? 0 : NoInit()) =
    test_all(f, Base.add_sum, init, array, dims)
Base.count(array::OnDevice; options...) = count(identity, array; options...)
