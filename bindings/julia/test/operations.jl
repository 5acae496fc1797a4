# Each function on the device against the same one on the host. To compile few kernels, a group of
# functions shares one broadcast, in which a row of masks picks the function of each column.

lazy(f, arguments...) = Broadcast.Broadcasted(Keel.KeelStyle(), f, arguments, ())

function choice(trees, masks)
    length(trees) == 1 && return only(trees)
    return lazy(ifelse, masks[1], choice(trees[2:2:end], masks[2:end]),
                choice(trees[1:2:end], masks[2:end]))
end

"`case` is a function of the arguments, or a tuple of one and its own: 1, 2 or constants."
function pick(@nospecialize(case), arguments::Vector{Any})
    case isa Tuple || return Any[case, arguments...]
    return Any[part isa Int ? arguments[part] : part for part in Any[case...]]
end

function test_functions(device, cases, columns...; by = isequal)
    count = length(columns[1])
    Wide = any(column -> eltype(column) <: AbstractFloat, columns) ? eltype(columns[1]) : Int64
    widened(tree) = Wide == Int64 ? lazy(rem, tree, Ref(Int64)) : lazy(Wide, tree)
    arrays = Any[KeelArray(column; on = device) for column in columns]
    masks = [KeelArray(Bool[isodd((j - 1) >> bit) for _ in 1:1, j in eachindex(cases)]; on = device)
             for bit in 0:5]
    tree = choice(Any[widened(lazy(pick(case, arrays)...)) for case in cases], masks)
    results = Array(Keel.elementwise(nothing, tree, (count, length(cases))))
    for (j, case) in enumerate(cases)
        wrong = []
        for i in 1:count
            call = Any[part isa Ref ? part[] : part
                       for part in pick(case, Any[c[i] for c in columns])]
            expected = try
                call[1](call[2:end]...)
            catch cause
                cause isa DomainError ? NaN : rethrow()
            end
            expected = Wide == Int64 ? expected % Int64 : Wide(expected)
            by(results[i, j], expected) || push!(wrong, (call, results[i, j], expected))
        end
        @test first(wrong, 3) == []
    end
end

is_close(a, b) = isequal(a, b) || b != 0 && isapprox(a, b; rtol = 16eps(typeof(b)))
edges(T::Type{<:AbstractFloat}) =
    T[0, -0.0, 1, -1, 0.5, 2.5, -3.5, 0.3, -0.9, 17, 2^24, 2.0^63, -2.0^63, Inf, -Inf, NaN]
edges(T::Type{<:Integer}) =
    Any[0, 1, -1, 2, -3, 7, 8, 31, 32, -33, 64, 2^24 + 1, typemax(T), typemin(T)] .% T
all_pairs(xs, ys) = repeat(xs; inner = length(ys)), repeat(ys; outer = length(xs))
power(n) = (Base.literal_pow, Ref(^), 1, Ref(Val(n)))

function test_operations(device)
    relations = Any[==, !=, <, <=, >, >=]
    on_first(functions...) = Any[(f, 1) for f in functions]

    @testset "$(device.id): maths in $T" for T in (Float32, Float64)
        cases = Any[
            on_first(sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, exp,
                     exp2, exp10, expm1, log, log2, log10, log1p, sqrt, cbrt, -, abs, abs2, inv,
                     sign, deg2rad, rad2deg, round, floor, ceil, trunc, isnan, isinf, isfinite,
                     signbit, iszero, zero, one)...,
            power.((-2, 0, 3, 4))..., (^, 1, T(2)), (^, T(1.5), 1), +, -, *, /, min, max, rem, mod,
            atan, hypot, copysign, <, ==, (clamp, 1, T(-1), 2), (muladd, 1, 1, 1), (fma, 1, 1, 1)]
        test_functions(device, cases, all_pairs(edges(T), edges(T))...; by = is_close)
    end

    @testset "$(device.id): floats with integers" begin
        test_functions(device, Any[relations..., (<, 2, 1), (>=, 2, 1), (*, 1, false), +, max],
                       all_pairs(edges(Float32), edges(Int64))...)
        test_functions(device, Any[^, *, power(5)],
                       all_pairs(Float32[-1, 1, 0, -2], [0, 3, -2, 2^24 + 1])...; by = is_close)
    end

    integer_types = (Int64, Int64), (Int8, UInt32), (UInt16, Int16)
    @testset "$(device.id): integers $X and $Y" for (X, Y) in integer_types
        cases = Any[
            on_first(-, ~, abs, abs2, sign, signbit, iseven, isodd, round, isfinite)...,
            power(2), power(5), (^, 1, 0x07), relations..., +, -, *, &, |, xor, <<, >>, >>>]
        test_functions(device, cases, all_pairs(edges(X), edges(Y))...)
    end

    @testset "$(device.id): division and logic" begin
        test_functions(device, Any[div, rem, mod, fld, min, max],
                       all_pairs(edges(Int32), Int32[1, 2, -3, 7, typemin(Int32)])...)
        test_functions(device, Any[on_first(!, ~, -)..., &, |, xor, +, *, <, max],
                       all_pairs([false, true], [false, true])...)
        @test agrees((a, b) -> (b .!= 0) .&& (a .÷ b .> 1), device, [4, 4, 4], [0, 2, 4])
    end

    @testset "$(device.id): division of $X by $Y" for (X, Y) in ((Int64, UInt8), (UInt64, Int32))
        test_functions(device, Any[div, rem, mod, fld],
                       all_pairs(edges(X), filter(!iszero, edges(Y)))...)
    end

    @testset "$(device.id): quotients, constants and Bools with $T" for T in (Float32, Float64)
        around = T[prevfloat(T(π)), π, nextfloat(T(π)), 1, -7.5, -0.0, 80, NaN]
        cases = Any[div, fld, (+, 1, false), (clamp, 1, T(0), π), (^, ℯ, 1),
                    ((f, 1, π) for f in relations)..., ((f, π, 1) for f in relations)...]
        test_functions(device, cases, all_pairs(around, T[0.1, -2, 0])...; by = is_close)
    end

    @testset "$(device.id): only the side that is taken has to fit" begin
        @test agrees(a -> clamp.(a, -1, 5), device, UInt[1, 9])
        x = KeelArray([-1, 1]; on = device)
        @test Array(ifelse.(x .> 0, x, UInt(0))) == [0, 1]
    end

    @testset "$(device.id): what throws on the host throws on the device" begin
        on = device
        @test_throws DivideError KeelArray([1, 2]; on) .÷ 0
        @test_throws DivideError KeelArray([1, typemin(Int)]; on) .÷ -1
        @test_throws DivideError KeelArray([1, 2]; on) .% 0x00
        @test_throws DomainError KeelArray([1, 2]; on) .^ KeelArray([-1, -1]; on)
        @test agrees(a -> round.(Int8, a), device, Float32[-128.5, 0.5, 127.4])
        for outside in (127.5f0, -128.6f0, NaN32)
            @test_throws InexactError round.(Int8, KeelArray([outside]; on))
        end
        @test_throws InexactError KeelArray{UInt8}(KeelArray([1, 256]; on))
        @test Array(KeelArray{UInt8}(KeelArray([0, 255]; on))) == [0, 255]
    end
end
