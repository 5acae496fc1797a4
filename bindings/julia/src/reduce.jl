# Reductions. In each pass, a work-item folds every `lanes`-th element of one result.

const ARITHMETIC = Any[+, *, Base.add_sum, Base.mul_prod]
const REDUCERS = Any[ARITHMETIC..., &, |, min, max]

# Enough work-items to fill a GPU, and few enough elements for each that a sum stays accurate.
const WANTED_ITEMS, SHORTEST_RUN, LONGEST_RUN = 1 << 18, 64, 256

# For totals, which have been widened already.
plain(@nospecialize op) = op === Base.add_sum ? (+) : op === Base.mul_prod ? (*) : op

# `Start` is the type of a value that the total must be able to take in, or `nothing`.
function reduce_along(f, op, array::KeelArray, reduced::Vector{Bool}, Start = nothing)
    @nospecialize
    dims, rank, axes = Int[size(array)...], length(reduced), axis_bits(reduced)
    count, results = prod(dims[reduced]), prod(dims[.!reduced])
    lanes = clamp(cld(WANTED_ITEMS, results), cld(count, LONGEST_RUN), cld(count, SHORTEST_RUN))
    lanes_first = reduced[1]  # Neighbouring work-items then read neighbouring elements.
    formula = Formula(Broadcasted(f, (array,)), dims)
    names = ["count"; "lanes"; ["size$axis" for axis in 1:rank]]
    compiled = compile(device(array), Any[op, axes, Start], formula, names) do code
        push!(code.lines, lanes_first ? "const ulong lane = item % lanes, result = item / lanes;" :
              "const ulong lane = item / (items / lanes), result = item % (items / lanes);")
        coordinates!(code, "result", ~axes, rank)
        declaration = length(push!(code.lines, ""))
        push!(code.lines, "for (ulong next = lane; next < count; next += lanes) {")
        coordinates!(code, "next", axes, rank)
        push!(code.lines, "const ulong i = $(position(ALL_AXES, rank));")
        element = evaluate!(code, copy(formula.terms), rank)
        T = Base.promote_op(op, something(Start, element.type), element.type)
        total, element = Value("total", T), cast!(code, T, element)
        code.lines[declaration] = "$(c_type(T)) total = 0;"
        folded = apply!(code, op, [total, element])
        push!(code.lines, "total = next == lane ? $element : $folded;", "}")
        total
    end
    partial = similar(array, compiled.type, lanes_first ? (lanes, results) : (results, lanes))
    run!(partial, compiled, formula, [count; lanes; dims])
    lanes == 1 && return partial
    return reduce_along(identity, plain(op), partial, [lanes_first, !lanes_first])
end

struct NoInit end

# `sum`, `prod`, `maximum`, `minimum` and `reduce` all come here.
function Base.mapreduce(f, op, array::KeelArray; dims = :, init = NoInit())
    @nospecialize
    is_among(op, REDUCERS...) || unsupported("a device cannot reduce with $op. ", ON_THE_HOST)
    # Julia adds each element to `init`, whose type may be wide enough where the elements' is not.
    Start = !(init isa NoInit) && is_among(op, ARITHMETIC...) ? typeof(init) : nothing
    if isempty(array)  # Julia's rules say what that gives.
        nothing_there = Array{eltype(array)}(undef, size(array))
        result = mapreduce(f, op, nothing_there; dims, (init isa NoInit ? (;) : (; init))...)
        return dims isa Colon ? result : KeelArray(result; on = array.queue)
    elseif dims isa Colon
        result = only(Array(reduce_along(f, op, reshape(array, :, 1), [true, false], Start)))
        return init isa NoInit ? result : plain(op)(init, result)
    end
    shape = map(length, Base.reduced_indices(array, dims))
    array = ndims(array) == 0 ? vec(array) : array
    reduced = Bool[axis in dims for axis in 1:ndims(array)]
    result = reshape(reduce_along(f, op, array, reduced, Start), shape)
    return init isa NoInit ? result : similar(result, typeof(init)) .= plain(op).(init, result)
end

function test_all(f, op, init, array::KeelArray, dims)
    Base.promote_op(f, eltype(array)) == Bool || throw(ArgumentError("$f does not give a Bool"))
    return mapreduce(f, op, array; dims, init)
end

for (name, op, neutral) in ((:any, |, false), (:all, &, true))
    @eval Base.$name(f::Function, array::KeelArray; dims = :) =
        test_all(f, $op, isempty(array) ? $neutral : NoInit(), array, dims)
    @eval Base.$name(array::KeelArray; dims = :) = $name(identity, array; dims)
end

Base.count(f::Function, array::KeelArray; dims = :, init = isempty(array) ? 0 : NoInit()) =
    test_all(f, Base.add_sum, init, array, dims)
Base.count(array::KeelArray; options...) = count(identity, array; options...)
