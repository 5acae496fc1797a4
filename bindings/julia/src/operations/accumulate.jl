# Running totals.
#
# Base's `accumulate` takes any function, but a scan gives the same result only for an associative
# one. So a function that is not known to be associative runs in one work-item for each row.

"""
    Associative(op)

Calls `op`, and promises that `op(op(a, b), c) == op(a, op(b, c))` but for rounding. `accumulate` then
shares each row of a `KeelArray` among many work-items.
"""
struct Associative{Op} <: Function
    op::Op
end

(associative::Associative)(a, b) = associative.op(a, b)
Base.reduce_first(associative::Associative, x) = Base.reduce_first(associative.op, x)

# A work-item takes some milliseconds for this many.
const LONGEST_SERIAL_ROW = 1 << 15

"""
A total that knows whether it has reached the end of its row. A scan fills its tiles with copies of the
last item, and combining those must not throw, as a checked product could.
"""
struct Marked{T}
    total::T
    is_last::Bool
end

const PlainNumber = Union{Bool,Base.BitInteger,Base.IEEEFloat,Complex{<:Base.IEEEFloat}}

first_total(op, ::NoInit, x) = Base.reduce_first(op, x)
first_total(op, init, x) = op(init, x)

function load_running(Item, ::Type{T}, Output, f, op, init, is_first::Bool, is_last::Bool,
                      elements...) where {T}
    x = f(elements...)
    total = is_first && !(init isa NoInit) ? convert(T, op(init, x))::T :
                                             convert(T, Base.reduce_first(op, x))::T
    return Item === T ? total : Marked{T}(total, is_last)
end

combine_running(Item, ::Type{T}, Output, f, op, init, a::T, b::T) where {T} =
    combine_totals(T, f, op, a, b)
combine_running(Item, ::Type{T}, Output, f, op, init, a::Marked{T}, b::Marked{T}) where {T} =
    a.is_last ? a : Marked{T}(combine_totals(T, f, op, a.total, b.total), b.is_last)

store_running(Item, T, ::Type{Output}, f, op, init, item) where {Output} =
    convert(Output, Item === T ? item : item.total)::Output

"Scans `f` of the inputs in totals of the type `T`. See `try_formula` for the layouts and the result."
@unspecialized function try_scan(T, f, op, init, layouts::Vector{Layout}, axis::Int,
                                 stores_only_last::Bool)
    Item = op isa Commutative && T <: PlainNumber ? T : Marked{T}
    call = (load_running, combine_running, store_running, as_argument(Item), as_argument(T),
            as_argument(first(layouts).type), as_argument(f), op, init)
    return try_formula(Primitive(; name = :scan, stores_only_last), call, Item, layouts, [axis])
end

# Both arrays have three axes, and the rows lie along the second.
function accumulate_in_turn(::Type{T}, op::Op, init, target, source) where {T,Op}
    rows = (size(source, 1), size(source, 3))
    item_index() <= prod(rows) || return
    i, k = Tuple(position_of(CartesianIndex, rows, item_index()))
    total = convert(T, first_total(op, init, @inbounds source[i, 1, k]))::T
    @inbounds target[i, 1, k] = total
    for j in 2:size(source, 2)
        total = convert(T, op(total, @inbounds source[i, j, k]))::T
        @inbounds target[i, j, k] = total
    end
    return
end

"Accumulates along the axis `dims`, or through all the elements if that is `nothing`."
@unspecialized function accumulate_into!(op, target, source, dims, init)
    sizes = dims_of(source)
    dims_of(target) == sizes ||
        throw(DimensionMismatch("cannot accumulate the size $(size(source)) into $(size(target))"))
    axis = dims === nothing ? 1 : only(named_axes(dims, 0))
    dims === nothing && (sizes = [prod(sizes)])
    axis > length(sizes) && return assign!(target, source)
    0 in sizes && return target
    T = total_type(op, eltype(source), typeof(init))
    if op isa Union{Commutative,Associative,typeof(gcd),typeof(lcm)}
        written = writable(target, sizes)
        layouts = Layout[layout(written, sizes), readable(source, sizes)]
        try_scan(T, identity, op, init, layouts, axis, false) || refuse_effects()
        return write_back!(target, written)
    end
    sizes[axis] <= LONGEST_SERIAL_ROW || unsupported(
        "accumulating $(sizes[axis]) elements with $op would take them one at a time, which is ",
        "done for at most $LONGEST_SERIAL_ROW. If it is associative, pass Keel.Associative($op).")
    shape = (prod(sizes[1:axis-1]), sizes[axis], prod(sizes[axis+1:end]))
    written = new_array(target, eltype(target), integers(shape))
    Base.inferencebarrier(launch_items)(
        array_queue(target), shape[1] * shape[3],
        (accumulate_in_turn, as_argument(T), op, init, written, reshape(dense(source), shape)))
    return assign!(target, written)
end

needs_dims(array::OnDevice, dims) = dims === nothing && ndims(array) != 1 &&
    throw(ArgumentError("an array of $(ndims(array)) dimensions needs the keyword `dims`"))

function Base.accumulate!(op, target::OnDevice, source::OnDevice; dims = nothing, init = NoInit())
    needs_dims(source, dims)
    accumulate_into!(op, target, source, dims, init)
    return target
end

function Base.accumulate(op, array::OnDevice; dims = nothing, init = NoInit())
    result = new_array(array, total_type(op, eltype(array), typeof(init)), dims_of(array))
    return accumulate_into!(op, result, array, dims, init)
end

Base.cumsum(array::OnDevice; dims = nothing) =
    (needs_dims(array, dims); accumulate(Base.add_sum, array; dims))
Base.cumsum!(target::OnDevice, source::OnDevice; dims = nothing) =
    accumulate!(Base.add_sum, target, source; dims)
