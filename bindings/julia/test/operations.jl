# Each function on the device against the same one on the host. To compile few kernels, a group of
# functions shares one broadcast, in which a number picks the function of each element.

"Calls the `n`th of the functions, and gives its result as a `Wide`."
struct OneOf{Wide,Functions}
    functions::Functions
end

widened(::Type{Wide}, x) where {Wide} = Wide <: Integer ? x % Wide : convert(Wide, x)

(all::OneOf)(n::Int, arguments...) = call_one(all, n, arguments...)

@generated function call_one(all::OneOf{Wide,Functions}, n::Int, arguments...) where {Wide,Functions}
    calls = [:(n == $i && return widened(Wide, all.functions[$i](arguments...)))
             for i in 1:fieldcount(Functions)]
    return :($(calls...); error("there is no function ", n))
end

"The calls that return on the host, their results, and for each function the calls that throw."
function on_the_host(functions, xs, ys, Wide)
    returning, expected, throwing = [], [], [[] for _ in 1:length(functions)]
    for (n, f) in enumerate(functions), x in xs, y in ys
        try
            push!(expected, widened(Wide, f(x, y)))
            push!(returning, (n, x, y))
        catch exception
            push!(throwing[n], (n, x, y) => typeof(exception))
        end
    end
    return returning, expected, throwing
end

const HOST_RESULTS = Dict()  # The same for every device.

"Compares the results for every pair of the numbers, and the exceptions for a few of each function."
function test_functions(device, functions, xs, ys; by = isequal,
                        Wide = eltype(xs) <: Integer ? Int128 : eltype(xs))
    all = OneOf{Wide,typeof((functions...,))}((functions...,))
    run(calls) = Array(splat(all).(KeelArray([call for call in calls]; on = device)))
    key = Any[typeof(all), typeof(xs), typeof(ys), xs, ys]
    haskey(HOST_RESULTS, key) || (HOST_RESULTS[key] = on_the_host(functions, xs, ys, Wide))
    returning, expected, throwing = HOST_RESULTS[key]
    wrong = []
    for calls in throwing, (call, Exception) in first(shuffle(calls), 4)
        got = first(outcome(() -> run([call])))
        got isa Exception || push!(wrong, (functions[call[1]], call, got, Exception))
    end
    results = Vector{Any}(run(returning))
    for i in findall(!, map(by, results, expected))
        push!(wrong, (functions[returning[i][1]], returning[i], results[i], expected[i]))
    end
    @test !isempty(returning)
    @test first(wrong, 5) == []
end

is_close(a, b) = isequal(a, b) || b != 0 && isapprox(a, b; rtol = 16eps(real(typeof(b))))
edges(T::Type{<:AbstractFloat}) =
    T[0, -0.0, 1, -1, 0.5, 2.5, -3.5, 0.3, -0.9, 17, 2^24, 2.0^63, -2.0^63, Inf, -Inf, NaN]
edges(T::Type{<:Integer}) =
    T[x % T for x in Any[0, 1, -1, 2, -3, 7, 8, 31, 32, -33, 64, 2^24 + 1, typemax(T), typemin(T)]]

struct OnFirst{F}
    f::F
end

(unary::OnFirst)(x, y) = unary.f(x)
on_first(functions...) = Any[OnFirst(f) for f in functions]

const RELATIONS = Any[==, !=, <, <=, >, >=]

const FLOAT_FUNCTIONS = Any[
    on_first(sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, exp, exp2, exp10,
             expm1, log, log2, log10, log1p, sqrt, cbrt, -, abs, abs2, inv, sign, deg2rad, rad2deg,
             round, floor, ceil, trunc, isnan, isinf, isfinite, signbit, iszero, zero, one, sinpi,
             nextfloat, exponent, x -> x^-2, x -> x^3, x -> x^5, x -> ℯ^x, x -> x < π, x -> π <= x,
             x -> x + false, x -> x * false, x -> round(Int8, x),
             x -> @fastmath(clamp(x, -9, 9)^3))...,
    +, -, *, /, min, max, rem, mod, atan, hypot, copysign, <, ==, isless,
    (x, y) -> x^y + 0,  # Base loses the sign of a zero.
    (x, y) -> clamp(x, -1, y), (x, y) -> muladd(x, x, x), (x, y) -> fma(x, y, x)]

const INTEGER_FUNCTIONS = Any[
    on_first(-, ~, abs, abs2, sign, signbit, iseven, count_ones, leading_zeros, trailing_zeros, bswap,
             x -> x^5, x -> x^0x07, x -> clamp(x, 1, 5), x -> Int8(x))...,
    (x, y) -> last(x:y:oftype(x, 40)),
    RELATIONS..., +, -, *, &, |, xor, <<, >>, >>>, div, rem, mod, fld, min, max,
    Base.checked_add, Base.checked_sub, Base.checked_mul]

function test_operations(device)
    on = device

    @testset "$(device.id): maths in $T" for T in (Float32, Float64)
        test_functions(device, FLOAT_FUNCTIONS, edges(T), edges(T); by = is_close)
    end

    @testset "$(device.id): Float16 rounds each operation" begin
        halves = Float16[0, -0.0, 1, 0.1, -3.3, 2049, 65504, 6e-8, Inf, NaN]
        functions = Any[on_first(sqrt, abs, round, x -> trunc(Int, x))..., +, *, /, max, <, isequal,
                        (x, y) -> x * y + x, (x, y) -> Float16(Float64(x) / 3)]
        test_functions(device, functions, halves, halves)
    end

    @testset "$(device.id): complex numbers and quotients" begin
        numbers = ComplexF32[1, 0.5 - 2im, -3 + 0.25im, 1.5im]
        functions = Any[on_first(sqrt, exp, log, abs, angle, z -> z^3, z -> cis(real(z)))..., *, /,
                        (x, y) -> div(real(x), 0.1f0), (x, y) -> fld(Float64(real(x)), -0.3)]
        test_functions(device, functions, numbers, numbers; by = is_close)
    end

    @testset "$(device.id): floats with integers" begin
        functions = Any[RELATIONS..., (x, n) -> n < x, +, max, (x, n) -> sign(x)^n]
        test_functions(device, functions, edges(Float32), edges(Int64))
    end

    integer_types = (Int64, Int64), (Int8, UInt16), (Int128, Int128)
    @testset "$(device.id): integers $X and $Y" for (X, Y) in integer_types
        test_functions(device, INTEGER_FUNCTIONS, edges(X), edges(Y))
    end

    @testset "$(device.id): logic, and only the side that is taken has to fit" begin
        test_functions(device, Any[on_first(!, ~, -)..., &, |, xor, +, *, <, max, div],
                       [false, true], [false, true])
        @test agrees((a, b) -> (b .!= 0) .&& (a .÷ b .> 1), device, [4, 4, 4], [0, 2, 4])
        x = KeelArray([-1, 1]; on)
        @test Array(ifelse.(x .> 0, x, UInt(0)))::Vector{UInt} == [0, 1]
        @test_throws InexactError Array(KeelArray{UInt8}(KeelArray([1, 256]; on)))
        @test Array(KeelArray{UInt8}(KeelArray([0, 255]; on))) == [0, 255]
    end
end
