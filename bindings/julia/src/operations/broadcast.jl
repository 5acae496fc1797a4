# Each broadcast is one kernel, with a work-item for each element.

struct KeelStyle <: Broadcast.AbstractArrayStyle{Any} end

Broadcast.BroadcastStyle(::Type{<:OnDevice}) = KeelStyle()

lazy(f, arguments...) = Broadcast.instantiate(Broadcasted(KeelStyle(), f, arguments))

"Marks a tree as the one that `broadcast_kernel` computes. Any other argument stays a `Broadcasted`."
struct ToFuse{Tree}
    tree::Tree
end

# Only the functions and their arguments go to the device.
struct Fused{F,Arguments<:Tuple}
    f::F
    arguments::Arguments
end

to_device(operands::Operands, (; tree)::ToFuse) = fused(operands, tree)

const OnHost = Union{Array,BitArray}

fused(operands::Operands, leaf) = to_device(operands, leaf)
fused(::Operands, array::Union{OnHost,Reindexed{<:Any,OnHost},Flipped{<:Any,OnHost}}) =
    unsupported("a $(summary(array)) is in the host's memory. Copy it to the device with KeelArray.")

@generated function fused(operands::Operands, tree::Broadcasted)
    parts = [:(fused(operands, tree.args[$i])) for i in 1:fieldcount(fieldtype(tree, :args))]
    return quote
        f, arguments = to_device(operands, tree.f), ($(parts...),)
        Fused{Core.Typeof(f),typeof(arguments)}(f, arguments)
    end
end

"Says that each array has the result's size, or one element, so that no coordinates are needed."
struct Linear
    index::Int
end

@inline element(array::AbstractArray, at::Linear) = @inbounds array[at.index]
@inline element(array::AbstractArray{<:Any,0}, ::Linear) = @inbounds array[]
@inline element(array::AbstractArray, at::CartesianIndex) =
    @inbounds array[Broadcast.newindex(array, at)]
@inline element(parts::Tuple, at::Linear) = @inbounds parts[length(parts) == 1 ? 1 : at.index]
@inline element(parts::Tuple, at::CartesianIndex) = element(parts, Linear(at[1]))
@inline element(scalar, at) = scalar[]

# One expression for the whole tree. Inference would give up on a deep recursion.
function element_expression(@nospecialize(T), path)
    T <: Fused || return :(element($path, at))
    arguments = fieldtypes(fieldtype(T, :arguments))
    return Expr(:call, :($path.f), (element_expression(A, :($path.arguments[$i]))
                                    for (i, A) in enumerate(arguments))...)
end

@generated element(call::Fused, at) =
    Expr(:block, Expr(:meta, :inline), element_expression(call, :call))

is_linear(tree::Broadcasted, dims::Dims) = all(argument -> is_linear(argument, dims), tree.args)
is_linear(array::AbstractArray, dims::Dims) =
    ndims(array) == 0 || length(array) == prod(dims) && IndexStyle(array) isa IndexLinear
is_linear(parts::Tuple, dims::Dims) = length(parts) in (1, prod(dims))
is_linear(scalar, ::Dims) = true

"The position of the `index`th element. None of the sizes is 0."
@inline position_of(::Type{Linear}, ::Dims, index::Int) = Linear(index)
@inline position_of(::Type{CartesianIndex}, dims::Dims, index::Int) =
    CartesianIndex(coordinates(dims, (index - 1) % UInt))

coordinates(::Tuple{}, ::UInt) = ()
coordinates(::Tuple{Int}, offset::UInt) = (offset % Int + 1,)
@inline function coordinates(dims::Dims, offset::UInt)
    quotient, rest = unchecked_divrem(offset, first(dims) % UInt)
    return (rest % Int + 1, coordinates(Base.tail(dims), quotient)...)
end

@inline function unchecked_divrem(x::T, y::T) where {T<:Union{Int,UInt}}
    quotient = Core.Intrinsics.udiv_int(x, y)
    return quotient, x - quotient * y
end

function broadcast_kernel(::Type{Position}, target, call) where {Position}
    index = item_index()
    index <= length(target) || return
    at = position_of(Position, size(target), index)
    @inbounds target[IndexStyle(target) isa IndexLinear ? index : at] = element(call, at)
    return
end

"The type of the arrays that hold a value of `T`. The members of a small union are promoted."
function element_type(@nospecialize(T))
    promoted = T isa Union ? reduce(promote_type, Base.uniontypes(T)) : T
    return isbitstype(promoted) && sizeof(promoted) > 0 ? promoted : nothing
end

first_element_kernel(call) = item_index() == 1 && element(call, CartesianIndex(1))

# A function that gives nothing to store may also have a deeper fault, which is the one to report.
function refuse_result(queue::Queue, tree::Broadcasted, @nospecialize(T))
    point = launch_items(queue, min(1, length(tree)), (first_element_kernel, ToFuse(tree)))
    T === Union{} && wait(point)  # It always throws.
    unsupported("the function gives a $T, which an array on a device cannot hold")
end

"The queue of the tree's first array, and the type of its elements."
function queue_and_type(tree::Broadcasted)
    operands = Operands()
    call = fused(operands, tree)
    T = Base.promote_op(element, typeof(call), CartesianIndex{length(axes(tree))})
    queue = queue_for(operands, nothing)
    recycle!(operands)
    return queue, T
end

function Base.copy(tree::Broadcasted{KeelStyle})
    queue, T = queue_and_type(tree)
    Element = element_type(T)
    Element === nothing && refuse_result(queue, tree, T)
    return broadcast_into!(KeelArray{Element}(undef, size(tree); on = queue), tree)
end

# An element may be replaced by the work-item that reads it, but by no other.
unaliased(target::OnDevice, (; style, f, args, axes)::Broadcasted) =
    Broadcasted(style, f, map(argument -> unaliased(target, argument), args), axes)
unaliased(target::OnDevice, array::OnDevice) =
    array !== target && overlaps(storage(array), storage(target)) ? Base.unaliascopy(array) : array
unaliased(::OnDevice, other) = other

function broadcast_into!(target::OnDevice, tree::Broadcasted)
    linear = IndexStyle(target) isa IndexLinear && is_linear(tree, size(target))
    # Only the one that is needed should be compiled.
    position = Base.inferencebarrier(linear ? as_argument(Linear) : as_argument(CartesianIndex))
    launch_items(storage(target).queue, length(target),
                 (broadcast_kernel, position, target, ToFuse(tree)))
    return target
end

# For `x + y`, `-x` and `2x`. Base would take the result for a number, and put it in an array.
Broadcast.broadcast_preserving_zero_d(f, x::KeelArray{<:Any,0}, rest...) = f.(x, rest...)
Broadcast.broadcast_preserving_zero_d(f, x::Number, y::KeelArray{<:Any,0}) = f.(x, y)

function Base.copyto!(target::OnDevice, tree::Broadcasted{KeelStyle})
    axes(target) == axes(tree) || Broadcast.throwdm(axes(target), axes(tree))
    if tree.f === identity  # A fill and a copy need no kernel of their own.
        source = only(tree.args)
        source isa Number && return fill!(target, source)
        source isa OnDevice{eltype(target)} && size(source) == size(target) &&
            return (assign!(target, source); target)
    end
    return broadcast_into!(target, unaliased(target, tree))
end

# No array of the tree is on a device, as in `x .= 1:n`.
Base.copyto!(target::OnDevice, tree::Broadcasted{Nothing}) =
    copyto!(target, Broadcasted(KeelStyle(), tree.f, tree.args, axes(tree)))

Base.copyto!(target::AbstractArray, ::Broadcasted{KeelStyle}) =
    unsupported("a device cannot broadcast into a $(typeof(target)). Use copyto!(target, result).")

function Base.map(f, array::OnDevice, others::AbstractArray...)
    foreach(other -> promote_shape(array, other), others)
    return f.(array, others...)
end

function Base.map!(f, target::OnDevice, array::AbstractArray, others::AbstractArray...)
    foreach(other -> promote_shape(target, other), (array, others...))
    return target .= f.(map(source -> reshape(source, size(target)), (array, others...))...)
end

Base.clamp!(array::OnDevice, low, high) = array .= clamp.(array, Ref(low), Ref(high))
