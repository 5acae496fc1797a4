# Reductions. In each pass, a work-item folds every `lanes`-th element of one result.

const REDUCERS = Any[+, *, &, |, min, max, Base.add_sum, Base.mul_prod]

# Enough work-items to fill a GPU, and few enough elements for each that a sum stays accurate.
const WANTED_ITEMS, SHORTEST_RUN, LONGEST_RUN = 1 << 18, 64, 2048

function reduce_along(f, op, array::KeelArray, reduced::Vector{Bool})
    @nospecialize
    dims, rank, axes = Int[size(array)...], length(reduced), axis_bits(reduced)
    count, results = prod(dims[reduced]), prod(dims[.!reduced])
    lanes = clamp(cld(WANTED_ITEMS, results), cld(count, LONGEST_RUN), cld(count, SHORTEST_RUN))
    lanes_first = reduced[1]  # Neighbouring work-items then read neighbouring elements.
    formula = Formula(Broadcasted(f, (array,)), dims)
    names = ["count"; "lanes"; ["size$axis" for axis in 1:rank]]
    compiled = compile(device(array), Any[op, axes], formula, names) do code
        push!(code.lines, lanes_first ? "const ulong lane = item % lanes, result = item / lanes;" :
              "const ulong lane = item / (items / lanes), result = item % (items / lanes);")
        coordinates!(code, "result", ~axes, rank)
        declaration = length(push!(code.lines, ""))
        push!(code.lines, "for (ulong next = lane; next < count; next += lanes) {")
        coordinates!(code, "next", axes, rank)
        push!(code.lines, "const ulong i = $(position(ALL_AXES, rank));")
        element = evaluate!(code, copy(formula.terms), rank)
        T = Base.promote_op(op, element.type, element.type)
        total, element = Value("total", T), convert!(code, T, element)
        code.lines[declaration] = "$(c_type(T)) total = 0;"
        folded = apply!(code, op, [total, element])
        push!(code.lines, "total = next == lane ? $element : $folded;", "}")
        total
    end
    partial = similar(array, compiled.type, lanes_first ? (lanes, results) : (results, lanes))
    run!(partial, compiled, formula, [count; lanes; dims])
    return lanes == 1 ? partial : reduce_along(identity, op, partial, [lanes_first, !lanes_first])
end

struct NoInit end

# `sum`, `prod`, `maximum`, `minimum` and `reduce` all come here.
function Base.mapreduce(f, op, array::KeelArray; dims = :, init = NoInit())
    @nospecialize
    is_among(op, REDUCERS...) || unsupported("a device cannot reduce with $op. ", ON_THE_HOST)
    if isempty(array)  # Julia's rules say what that gives.
        nothing_there = Array{eltype(array)}(undef, size(array))
        result = mapreduce(f, op, nothing_there; dims, (init isa NoInit ? (;) : (; init))...)
        return dims isa Colon ? result : KeelArray(result; on = array.queue)
    elseif dims isa Colon
        result = only(Array(reduce_along(f, op, reshape(array, :, 1), [true, false])))
        return init isa NoInit ? result : op(init, result)
    end
    shape = map(length, Base.reduced_indices(array, dims))
    array = ndims(array) == 0 ? vec(array) : array
    reduced = Bool[axis in dims for axis in 1:ndims(array)]
    result = reshape(reduce_along(f, op, array, reduced), shape)
    return init isa NoInit ? result : similar(result, typeof(init)) .= op.(init, result)
end

function test_all(f, op, neutral, array::KeelArray, dims)
    Base.promote_op(f, eltype(array)) == Bool || throw(ArgumentError("$f does not give a Bool"))
    return mapreduce(f, op, array; dims, init = isempty(array) ? neutral : NoInit())
end

for (name, op, neutral) in ((:any, |, false), (:all, &, true), (:count, Base.add_sum, 0))
    @eval Base.$name(f::Function, array::KeelArray; dims = :) =
        test_all(f, $op, $neutral, array, dims)
    @eval Base.$name(array::KeelArray; dims = :) = test_all(identity, $op, $neutral, array, dims)
end
