# Products and norms, which `*`, `dot` and `≈` need. They are plain kernels, and no tuned BLAS.

function product_kernel(c, a, b, alpha, beta)
    index = item_index()
    index <= length(c) || return
    row, column = Tuple(position_of(CartesianIndex, (size(c, 1), size(c, 2)), index))
    total = zero(eltype(c))
    @inbounds for k in axes(a, 2)
        total = convert(eltype(c), muladd(a[row, k], b[k, column], total))
    end
    @inbounds c[index] = iszero(beta) ? total * alpha : total * alpha + c[index] * beta
    return
end

function multiply!(c::KeelArray, a::OnDevice, b::OnDevice, alpha::Number, beta::Number)
    (size(a, 2), size(c, 1), size(c, 2)) == (size(b, 1), size(a, 1), size(b, 2)) ||
        throw(DimensionMismatch("cannot multiply $(size(a)) and $(size(b)) into $(size(c))"))
    any(factor -> overlaps(c, storage(factor)), (a, b)) &&
        throw(ArgumentError("the result of a product must not overlap its factors"))
    launch_items(c.queue, length(c), (product_kernel, c, a, b, alpha, beta))
    return c
end

for N in 1:2
    @eval LinearAlgebra.mul!(c::KeelArray{<:Any,$N}, a::AbstractMatrix, b::AbstractArray{<:Any,$N},
                             alpha::Number, beta::Number) =
        a isa OnDevice && b isa OnDevice ? multiply!(c, a, b, alpha, beta) : one_by_one()
end

for Row in (Adjoint, Transpose)  # LinearAlgebra has methods of its own for these.
    @eval Base.copy(array::$Row{<:Any,<:KeelArray{<:Any,2}}) = identity.(array)
    @eval Base.map(f, row::$Row{<:Any,<:KeelArray{<:Any,1}}, others::$Row{<:Any,<:AbstractVector}...) =
        map(f, identity.(row), others...)
end

function LinearAlgebra.dot(a::KeelArray, b::KeelArray)
    length(a) == length(b) ||
        throw(DimensionMismatch("the lengths $(length(a)) and $(length(b)) differ"))
    isempty(a) && return LinearAlgebra.dot(zero(eltype(a)), zero(eltype(b)))
    return mapreduce(LinearAlgebra.dot, +, vec(a), vec(b))
end

function LinearAlgebra.norm(array::KeelArray, p::Real = 2)
    R = float(real(eltype(array)))
    isempty(array) && return zero(R)
    p == 0 && return R(count(!iszero, array))
    scale = (p > 0 ? maximum : minimum)(abs ∘ float, array)
    (isinf(p) || iszero(scale) || !isfinite(scale)) && return R(scale)
    # Scaled elements cannot overflow.
    Wide = promote_type(R, Float32)
    power, unit = Wide(p), Wide(scale)
    total = p == 2 ? sum(x -> abs2(abs(float(x)) / unit), array) :
                     sum(x -> (abs(float(x)) / unit)^power, array)
    return R(unit * total^inv(power))
end
