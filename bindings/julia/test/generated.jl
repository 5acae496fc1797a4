# Random functions, which must give the same bits or the same exception on the device as on the
# host. They use only operations that are exact. KEEL_TEST_SEEDS=0:500 runs more of them.

const VARIABLES = (a = Int64, b = Int32, c = UInt8, d = Int16, e = UInt64, f = Float32, g = Float64,
                   h = Float16, p = Bool, w = Int128)
const INTEGERS, FLOATS = (Int64, Int32, UInt8, Int16, UInt64, Int128), (Float32, Float64, Float16)

@noinline maybe(x, keep::Bool) = keep ? x : nothing
@noinline swapped(pair::Tuple, swap::Bool) = swap ? reverse(pair) : pair

function random_value(rng, T::Type, depth::Int)
    of(S) = random_value(rng, S, depth - 1)
    if depth <= 0
        rand(rng) < 0.8 && return rand(rng, [name for (name, S) in pairs(VARIABLES) if S === T])
        return T <: AbstractFloat ? T(rand(rng, -8:0.25:8)) : rand(rng, Bool) ? rand(rng, T) : T(1)
    end
    I, F = rand(rng, INTEGERS), rand(rng, FLOATS)
    forms = Any[() -> :($(of(Bool)) ? $(of(T)) : $(of(T))),
                () -> :(ifelse($(of(Bool)), $(of(T)), $(of(T)))),
                () -> :(something(maybe($(of(T)), $(of(Bool))), $(of(T)))),
                () -> :(($(of(T)), $(of(T)), $(of(T)))[mod1($(of(Int64)), 3)])]
    if T === Bool
        push!(forms, () -> :($(of(Bool)) && $(of(Bool))), () -> :($(of(Bool)) || !$(of(Bool))),
              () -> :($(rand(rng, (<, <=, ==)))($(of(I)), $(of(rand(rng, INTEGERS))))),
              () -> :($(rand(rng, (<, >=, isless)))($(of(F)), $(of(F)))),
              () -> :(swapped(($(of(I)), $(of(F))), $(of(Bool)))[1] isa Integer))
    elseif T <: Integer
        push!(forms, () -> :($(rand(rng, (+, -, *, xor, &, min)))($(of(T)), $(of(T)))),
              () -> :($(rand(rng, (+, -, *, |, max)))($(of(T)), $(of(T)))), () -> :($(of(I)) % $T),
              () -> :($(rand(rng, (<<, >>, >>>)))($(of(T)), $(of(Int16)) % 70)),
              () -> :($(rand(rng, (div, rem, mod)))($(of(Int32)), $(of(Int32)) | Int32(p)) % $T),
              () -> :(unsafe_trunc(Int32, (x -> abs(x) < 999 ? x : one(x))($(of(F)))) % $T))
    else
        push!(forms, () -> :($(rand(rng, (+, -, min, max)))($(of(T)), $(of(T)))),
              () -> :($(of(T)) * round($(of(T)))), () -> :($T($(of(F)))),
              () -> :($T($(of(rand(rng, (Int32, UInt8, Int16)))))),
              () -> :($(rand(rng, (abs, floor, -, trunc)))($(of(T)))))
    end
    return rand(rng, forms)()
end

function random_block(rng, depth::Int, in_loop::Bool)
    value(T) = random_value(rng, T, rand(rng, 0:2))
    inner(loops = in_loop) = random_block(rng, depth - 1, loops)
    statements = map(1:rand(rng, 2:3)) do _
        name, i = rand(rng, keys(VARIABLES)), gensym()
        jump = in_loop ? rand(rng, (:(break), :(continue))) : :(@goto done)
        risk = rand(rng, (:(@goto done), :(d = Int16(b)), :(a = (a, 2)[c]),
                          :(a = Base.checked_mul(a, a))))
        form = depth == 0 ? rand(rng, 1:6) : rand(rng, 4:12)
        form <= 4 && return :($name = $(value(VARIABLES[name])))
        form == 5 && return :($(value(Bool)) && $(value(Bool)) && $jump)
        form == 6 && return :(c % 16 == $(rand(rng, 0:15)) && $risk)
        form <= 8 && return :(if $(value(Bool)); $(inner()) else $(inner()) end)
        body = inner(true)
        form == 9 && return :(for $i in 1:$(value(UInt8))%5; a += $i; $body end)
        form == 10 && return :(for $i in CartesianIndices((2, c % 3)); e += $i[2] % UInt; $body end)
        form == 11 && return :(for $i in Int($(value(UInt8)) % 9):-3:0; $body; b ⊻= $i % Int32 end)
        return :($i = 0; while ($i += 1) < 4 && $(value(Bool)); $body end)
    end
    return Expr(:block, statements...)
end

random_function(seed::Int) = @eval function $(Symbol(:random_, seed))(x::Int64, y::Float32)
    a, b, c, d, e = x, (x >> 7) % Int32, x % UInt8, (x >> 3) % Int16, x % UInt64
    f, g, h, p, w = y, y + 0.5, Float16(y), isodd(x), widemul(x, x)
    $(random_block(Xoshiro(seed), 2, false))
    $(random_block(Xoshiro(~seed), 1, false))
    @label done
    return ($(keys(VARIABLES)...),)
end

const RANDOM_GROUPS = let (first, last) = parse.(Int, split(get(ENV, "KEEL_TEST_SEEDS", "0:12"), ':'))
    [seeds => map(random_function, seeds) for seeds in Iterators.partition(first:last-1, 6)]
end

function test_generated(device)
    @testset "$(device.id): the random functions $seeds" for (seeds, functions) in RANDOM_GROUPS
        rng = Xoshiro(first(seeds))
        test_functions(device, functions, [rand(rng, Int64, 12); rand(rng, -300:300, 12)],
                       Float32[-2.75, 0, 19.5]; Wide = Tuple{VARIABLES...})
    end
end
