# Each broadcast is one kernel.

struct KeelStyle <: Broadcast.AbstractArrayStyle{Any} end

Broadcast.BroadcastStyle(::Type{<:KeelArray}) = KeelStyle()

# Base would wrap the two sides of `.&&` and `.||` in a closure, which no device can run.
const OnDevice = Union{KeelArray,Broadcasted{KeelStyle}}
for F in (Broadcast.AndAnd, Broadcast.OrOr),
    (A, B) in ((OnDevice, Any), (OnDevice, Broadcasted), (Any, KeelArray), (OnDevice, KeelArray),
               (Any, Broadcasted{KeelStyle}), (OnDevice, Broadcasted{KeelStyle}))
    @eval Broadcast.broadcasted(f::$F, a::$A, b::$B) = Broadcasted(KeelStyle(), f, (a, b))
end

Base.@nospecializeinfer function elementwise(target::Union{KeelArray,Nothing}, tree, dims::Dims)
    @nospecialize
    formula = Formula(tree, Int[dims...])
    (; inputs) = formula
    leader = target === nothing ? inputs[findfirst(input -> input isa KeelArray, inputs)] : target
    queue = leader.queue::Queue
    T = target === nothing ? nothing : eltype(target)
    rank = needs_coordinates(formula) ? length(formula.dims) : 0
    compiled = compile(queue.device, Any[T], formula, ["size$axis" for axis in 1:rank]) do code
        push!(code.lines, "const ulong i = item;")
        coordinates!(code, "i", ALL_AXES, rank)
        result = evaluate!(code, copy(formula.terms), rank)
        T === nothing ? result : convert!(code, T, result)
    end
    output = target === nothing ? KeelArray{compiled.type}(undef, dims; on = queue) : target
    # An element may be replaced by the work-item that reads it, but by no other.
    for (index, input) in enumerate(inputs)
        input isa KeelArray && input !== output && overlaps(input, output) || continue
        inputs[index] = copy(input)
    end
    return run!(output, compiled, formula, formula.dims[1:rank])
end

Base.copy(tree::Broadcasted{KeelStyle}) = elementwise(nothing, tree, size(tree))

# For `x + y`, `-x` and `2x`. Base would take the result for a number, and put it in an array.
Broadcast.broadcast_preserving_zero_d(f, x::KeelArray{<:Any,0}, rest...) = f.(x, rest...)
Broadcast.broadcast_preserving_zero_d(f, x::Number, y::KeelArray{<:Any,0}) = f.(x, y)

function Base.copyto!(target::KeelArray, tree::Broadcasted{KeelStyle})
    axes(target) == axes(tree) || Broadcast.throwdm(axes(target), axes(tree))
    if tree.f === identity && tree.args isa Tuple{Number}
        return fill!(target, only(tree.args))
    end
    return elementwise(target, tree, size(target))
end

Base.copyto!(target::AbstractArray, ::Broadcasted{KeelStyle}) =
    unsupported("a device cannot broadcast into a $(typeof(target)). Use copyto!(target, result).")

function Base.map(f, array::KeelArray, others::KeelArray...)
    foreach(other -> promote_shape(array, other), others)
    return f.(array, others...)
end

function Base.map!(f, target::KeelArray, array::KeelArray)
    promote_shape(target, array)
    return target .= f.(reshape(array, size(target)))
end

Base.:(==)(a::KeelArray, b::KeelArray) = size(a) == size(b) && all(a .== b)
