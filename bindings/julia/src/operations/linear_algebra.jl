# Products, norms, and the functions of LinearAlgebra that are one broadcast.

const Unflipped = Union{KeelArray,Reindexed{<:Any,Parent}}
const Multipliable = Union{Base.BitInteger64,Base.IEEEFloat,ComplexF32,ComplexF64}

"The factor with elements of the type `T`. Integers wrap round, as they do in a product."
@unspecialized as_factor(T, array) =
    T <: Integer && eltype(array) !== T ? copy(lazy(rem, array, Ref{Type{T}}(T))) :
                                          converted(T, array, array)

"Sets the `product`, which has a layout."
@unspecialized function multiply_into!(product, a, b)
    T, sizes = eltype(product), padded(dims_of(a), 2)
    rows, terms, columns = sizes[1], sizes[2], padded(dims_of(b), 2)[2]
    if terms == 0
        fill!(product, zero(T))
    elseif T <: Multipliable && eltype(a) <: Number && eltype(b) <: Number
        multiply_layouts!(layout(product, [rows, columns]), readable(as_factor(T, a), [rows, terms]),
                          readable(as_factor(T, b), [terms, columns]))
    else  # Any other type has its own `*` and `+`.
        layouts = Layout[layout(product, [rows, 1, columns]), readable(a, [rows, terms, 1]),
                         readable(b, [1, terms, columns])]
        call = (load_total, combine_totals, store_total, as_argument(T), *, +)
        try_formula(Primitive(name = :reduce), call, T, layouts, [2]) || refuse_effects()
    end
end

scale_and_add!(c, product, alpha::Number, beta::Number) =
    iszero(beta) ? (c .= product .* alpha) : (c .= product .* alpha .+ c .* beta)

@unspecialized function multiply!(c, a, b, alpha, beta)
    (size(a, 2), size(c, 1), size(c, 2)) == (size(b, 1), size(a, 1), size(b, 2)) ||
        throw(DimensionMismatch("cannot multiply $(size(a)) and $(size(b)) into $(size(c))"))
    finish! = Base.inferencebarrier(scale_and_add!)
    a isa Diagonal && return finish!(c, lazy(*, a.diag, b), alpha, beta)
    b isa Diagonal && return finish!(c, lazy(*, a, permutedims(b.diag)), alpha, beta)
    a isa OnDevice && b isa OnDevice || one_by_one()
    0 in dims_of(c) && return
    T = promote_type(eltype(c), result_type(LinearAlgebra.matprod, eltype(a), eltype(b)))
    is_plain = isone(alpha) && iszero(beta)
    product = is_plain && T === eltype(c) ? writable(c) : new_array(c, T, dims_of(c))
    multiply_into!(product, a, b)
    is_plain ? write_back!(c, product) : finish!(c, product, alpha, beta)
end

for N in 1:2
    @eval LinearAlgebra.mul!(c::Union{KeelArray{<:Any,$N},SubArray{<:Any,$N,<:Parent}},
                             a::AbstractVecOrMat, b::$(N == 1 ? AbstractVector : AbstractVecOrMat),
                             alpha::Number, beta::Number) = (multiply!(c, a, b, alpha, beta); c)
end

const WholeOrView{N} = Union{KeelArray{<:Any,N},SubArray{<:Any,N,<:KeelArray}}

for Flip in (Adjoint, Transpose)  # LinearAlgebra has methods of its own for these.
    @eval Base.copy(array::$Flip{<:Any,<:WholeOrView{2}}) = typed_copy(array)
    @eval Base.show(io::IO, array::$Flip{<:Any,<:WholeOrView{2}}) = show(io, collect(array))
    @eval Base.map(f, row::$Flip{<:Any,<:WholeOrView{1}}, others::$Flip{<:Any,<:AbstractVector}...) =
        map(f, typed_copy(row), others...)
end

LinearAlgebra.transpose!(target::KeelArray, source::KeelArray) = copy!(target, transpose(source))
LinearAlgebra.adjoint!(target::KeelArray, source::KeelArray) = copy!(target, adjoint(source))

function sum_of_products(times, a::OnDevice, b::OnDevice)
    length(a) == length(b) ||
        throw(DimensionMismatch("the lengths $(length(a)) and $(length(b)) differ"))
    isempty(a) && return times(zero(eltype(a)), zero(eltype(b)))
    size(a) == size(b) && return mapreduce(times, +, a, b)
    return mapreduce(times, +, vec(dense(a)), vec(dense(b)))
end

LinearAlgebra.dot(a::Unflipped, b::OnDevice) = sum_of_products(LinearAlgebra.dot, a, b)
LinearAlgebra.dot(a::Flipped{<:Any,Parent}, b::Unflipped) = sum_of_products(LinearAlgebra.dot, a, b)
LinearAlgebra.dot(x::KeelArray{<:Any,1}, a::KeelArray{<:Any,2}, y::KeelArray{<:Any,1}) =
    LinearAlgebra.dot(x, a * y)
LinearAlgebra._dot_nonrecursive(row::OnDevice, column::OnDevice) = sum_of_products(*, row, column)

LinearAlgebra.norm(array::OnDevice) = LinearAlgebra.norm(array, 2)

function LinearAlgebra.norm(array::Unflipped, p::Real)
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

LinearAlgebra.normalize(array::OnDevice, p::Real = 2) = array ./ LinearAlgebra.norm(array, p)
LinearAlgebra.rmul!(array::Unflipped, scale::Number) = array .*= scale
LinearAlgebra.lmul!(scale::Number, array::Unflipped) = array .= scale .* array
LinearAlgebra.axpy!(a::Number, x::OnDevice, y::OnDevice) = y .+= a .* same_size(x, y)
LinearAlgebra.axpby!(a::Number, x::OnDevice, b::Number, y::OnDevice) =
    y .= a .* same_size(x, y) .+ b .* y

same_size(x::OnDevice, y::OnDevice) = size(x) == size(y) ? x : reshape(dense(x), size(y))

diagonal(matrix::KeelArray, k::Integer = 0) = view(matrix, LinearAlgebra.diagind(size(matrix)..., k))

LinearAlgebra.diag(matrix::KeelArray{<:Any,2}, k::Integer = 0) = copy(diagonal(matrix, k))
LinearAlgebra.tr(matrix::KeelArray{<:Any,2}) =
    (LinearAlgebra.checksquare(matrix); sum(diagonal(matrix)))

function LinearAlgebra.diagm(vector::KeelArray{T,1}) where {T}
    matrix = fill!(similar(vector, length(vector), length(vector)), zero(T))
    copyto!(diagonal(matrix), vector)
    return matrix
end

LinearAlgebra.issymmetric(matrix::KeelArray{<:Any,2}) = matrix == transpose(matrix)
LinearAlgebra.ishermitian(matrix::KeelArray{<:Any,2}) = matrix == matrix'

for N in 1:2
    @eval function Base.kron(a::KeelArray{<:Any,$N}, b::KeelArray{<:Any,$N})
        blocks = reshape(a, 1, size(a, 1), 1, size(a, 2)) .* reshape(b, size(b, 1), 1, size(b, 2))
        return reshape(blocks, size(a) .* size(b))
    end
end

# Each element is kept if its column minus its row is in the range.
keep_band!(matrix::KeelArray, band::UnitRange{Int}) =
    matrix .= ifelse.(in(band).(axes(matrix, 2)' .- axes(matrix, 1)), matrix, zero(eltype(matrix)))

LinearAlgebra.triu!(matrix::KeelArray{<:Any,2}, k::Integer) = keep_band!(matrix, Int(k):typemax(Int))
LinearAlgebra.tril!(matrix::KeelArray{<:Any,2}, k::Integer) = keep_band!(matrix, typemin(Int):Int(k))
LinearAlgebra.triu(matrix::KeelArray{<:Any,2}, k::Integer = 0) = LinearAlgebra.triu!(copy(matrix), k)
LinearAlgebra.tril(matrix::KeelArray{<:Any,2}, k::Integer = 0) = LinearAlgebra.tril!(copy(matrix), k)

function Base.:+(matrix::KeelArray{T,2}, scaling::LinearAlgebra.UniformScaling) where {T}
    LinearAlgebra.checksquare(matrix)
    result = KeelArray{Base.promote_op(+, T, typeof(scaling.λ))}(matrix)
    diagonal(result) .+= scaling.λ
    return result
end

Base.:-(scaling::LinearAlgebra.UniformScaling, matrix::KeelArray{<:Any,2}) = -matrix + scaling
