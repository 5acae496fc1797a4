# Atomic access to an array's elements, through Base's `@atomic`, `@atomicswap` and `@atomicreplace`.
#
# The device has a few relaxed operations on 32 and 64 bits. Any other is a loop that compares and
# swaps, and a stronger order is a fence on one or both sides.

const AtomicArray = Union{DeviceArray,SubArray{<:Any,<:Any,<:DeviceArray}}
const AtomicInteger = Union{Int32,UInt32,Int64,UInt64}

"One element of an array."
struct Place{T,Space}
    pointer::DevicePointer{Space}
    offset::Int  # In elements.
end

Base.@propagate_inbounds function place(array::DeviceArray{T,N,Space}, indices...) where {T,N,Space}
    @boundscheck checkbounds(array, indices...)
    index = @inbounds LinearIndices(array)[indices...]
    return Place{T,Space}(array.pointer, index - 1)
end

Base.@propagate_inbounds function place(array::SubArray, indices...)
    @boundscheck checkbounds(array, indices...)
    position = @inbounds Tuple(CartesianIndices(array)[indices...])
    return @inbounds place(parent(array), Base.reindex(array.indices, position)...)
end

@inline relaxed(name::Symbol, at::Place{T}, operands::T...) where {T} =
    builtin(:atomic, T, name, at.pointer, at.offset, operands...)

@inline function between_fences(operation::F, ::Place{T,Space}, order::Symbol) where {F,T,Space}
    order in (:monotonic, :acquire, :release, :acquire_release, :sequentially_consistent) ||
        throw(ConcurrencyViolationError("invalid atomic ordering"))
    order === :monotonic || order === :acquire || builtin(:fence, Nothing, Space)
    result = operation()
    order === :monotonic || order === :release || builtin(:fence, Nothing, Space)
    return result
end

# The device's own operation for `op`, if it has one.
atomic_name(op, ::Type, ::Type) = nothing
for (op, name) in ((+) => :add, (-) => :sub, (&) => :and, (|) => :or, xor => :xor, min => :min,
                   max => :max)
    @eval atomic_name(::typeof($op), ::Type{<:AtomicInteger}, ::Type{<:Integer}) = $(QuoteNode(name))
end
for T in (Float32, Float64), (op, name) in ((+) => :add, (-) => :sub)
    @eval atomic_name(::typeof($op), ::Type{$T}, ::Type{<:Union{$T,Integer}}) = $(QuoteNode(name))
end

@inline function modify(at::Place{T}, op::F, x) where {T,F}
    name = atomic_name(op, T, typeof(x))
    if name !== nothing && (T <: AbstractFloat || x % T == x)
        operand = convert(T, x)
        old = relaxed(name, at, operand)
        return old => op(old, operand)
    end
    old = relaxed(:load, at)
    while true
        new = convert(T, op(old, x))::T
        seen = relaxed(:cmpxchg, at, old, new)
        seen === old && return old => new
        old = seen
    end
end

Base.@propagate_inbounds function Base.modifyindex_atomic!(array::AtomicArray, order::Symbol, op::F,
                                                           x, indices...) where {F}
    at = place(array, indices...)
    return between_fences(() -> modify(at, op, x), at, order)
end

Base.@propagate_inbounds function Base.getindex_atomic(array::AtomicArray, order::Symbol,
                                                       indices...)
    at = place(array, indices...)
    return between_fences(() -> relaxed(:load, at), at, order)
end

Base.@propagate_inbounds function Base.swapindex_atomic!(array::AtomicArray, order::Symbol, x,
                                                         indices...)
    at, new = place(array, indices...), convert(eltype(array), x)
    return between_fences(() -> relaxed(:xchg, at, new), at, order)
end

Base.@propagate_inbounds function Base.setindex_atomic!(array::AtomicArray, order::Symbol, x,
                                                        indices...)
    Base.swapindex_atomic!(array, order, x, indices...)
    return x
end

Base.@propagate_inbounds function Base.replaceindex_atomic!(
    array::AtomicArray, order::Symbol, failure_order::Symbol, expected, desired, indices...)
    T = eltype(array)
    at, wanted, new = place(array, indices...), convert(T, expected), convert(T, desired)
    old = between_fences(() -> relaxed(:cmpxchg, at, wanted, new), at,
                         failure_order === :monotonic ? order : :sequentially_consistent)
    return (; old, success = old === wanted)
end
