# Kernels written in Julia: their arguments, the language, and what only a device has.

struct Wave{A}
    on::Bool
    shift::Int16
    gain::Float16
    limit::Union{Nothing,Float32}
    samples::A
end

(wave::Wave)(i::Int) = !wave.on ? 0f0 :
    min(wave.samples[i+wave.shift] * wave.gain, something(wave.limit, Inf32))

function arguments_kernel!(out, wave, captured, named, ::Type{T}, ::Val{n}, scale, table) where {T,n}
    i = global_id()
    i <= size(out, 1) || return
    out[i, 1] = wave(i)
    out[i, 2] = captured(i)
    out[i, 3] = named.rows[1][i] + named.rows[2][i] + named.columns[i, 2]
    out[i, 4] = sizeof(T) + n * scale[]
    out[i, 5] = table[31i]
end

mutable struct Counter
    count::Int
    last::Float32
end

@noinline add!(counter::Counter, x) = (counter.count += 1; counter.last = x; counter)
@noinline halved(n::Int) = iseven(n) ? n ÷ 2 : n % 3 == 0 ? nothing : Float32(n) / 2
@noinline weighted(x, rest...; scale = 2) = scale * x + sum(rest)

const PRIMES = (2, 3, 5, 7, 11, 13, 17, 19)

function collatz(n::Int)
    steps = 0
    while n != 1
        n = iseven(n) ? n >> 1 : 3n + 1
        (steps += 1) > 50 && return -1
    end
    return steps
end

function tangled(n::Int)
    total = 0
    isodd(n) && @goto inside
    @label again
    total += n
    @label inside
    total *= 2
    (n -= 3) > 0 && @goto again
    return total
end

struct Search
    found::Union{Nothing,Int}
    steps::Int
end

# Julia gives `search.found` the type `Int` after the loop, though it may be `nothing` there.
function last_multiple(n::Int)
    search = Search(nothing, 0)
    for k in 1:n
        search = Search(k % 3 == 0 ? k : search.found, search.steps + 1)
    end
    return something(search.found, 0) + search.steps
end

function language(i::Int, numbers)
    counter, nested, best = Counter(0, 0), 0, nothing
    for j in 1:3:i, k in j:-2:1
        k == 5 && continue
        nested > 200 && break
        nested += j * k
        add!(counter, k)
    end
    a, b = 0, 1
    for x in view(numbers, 2:2:length(numbers))
        a, b = b, a + b
        (best === nothing || x % i > best) && (best = x % i)
    end
    half = halved(i)
    neighbours = sum(I -> I[1] * I[2] + i, CartesianIndices((-1:1, 2:4)))
    return (collatz(i), tangled(i), nested + counter.count + Int(counter.last), b + best,
            half isa Int ? half : half === nothing ? -1 : round(Int, half, RoundUp), neighbours,
            PRIMES[mod1(i, 8)] + (i, 2i, 7)[mod1(i, 3)], weighted(i, 1, 2; scale = 3),
            something(findfirst(>(10i), numbers), 0), sum(view(numbers, 1:i)), gcd(i, 12) + 3^(i % 5),
            reinterpret(Int, (i % Int32, Int32(1))), (i > 3 ? :big : :small) === :big ? 1 : 2,
            Int(range(0, 62; length = 32)[i]), last_multiple(i))
end

function language_kernel!(out, particles, numbers)
    i = global_id()
    out[i] = language(i, numbers)
    particles[i] = moved(particles[i])
end

function positions_kernel!(out)
    at = ntuple(global_id, Val(3))
    queries = (local_id, group_id, local_size, group_count, global_size)
    out[at...] = map(f -> ntuple(f, Val(3)), queries)
end

function far_end!(bytes, out)
    i = global_id()
    i < size(bytes, 1) && (bytes[size(bytes, 1)-i, size(bytes, 2)] = i)
    out[i] = (i - 2 < size(out, 1), (i - 2) % UInt < size(out, 1) % UInt, i * 2^31 > size(out, 1))
end

@inline checked(::Val{true}, array, index) = array[index]
@inline checked(::Val{false}, array, index) = @inbounds array[index]

# The check decides whether barriers stay where they are, or become one that knows of exceptions.
function memories_kernel!(sums, mirrored, x, check::Val)
    t, n = local_id(), local_size()
    tile, own = local_array(Int32, 16), private_array(Int8, 2, 2)
    @inbounds begin
        flags, words = dynamic_local_array(Bool, n), dynamic_local_array(Int, n, 16)
        tile[t] = words[t] = checked(check, x, global_id())
        flags[t] = isodd(tile[t])
        foreach(k -> (@inbounds own[k] = (k * t) % Int8), 1:4)
        step = n >> 1
        while step > 0
            barrier()
            t <= step && (tile[t] += tile[t+step])
            step >>= 1
        end
        t == 1 && (sums[group_id()] = tile[1])
        mirrored[global_id()] = words[n+1-t] + flags[n+1-t] + own[(t&1)+1, 2]
    end
end

function atomics_kernel!(small, large, reals, doubles, pairs, tickets)
    i, counts = global_id(), local_array(Int32, 2)
    local_id() <= 2 && (counts[local_id()] = 0)
    barrier()
    @atomic :monotonic counts[1+isodd(i)] += 1
    tickets[i] = @atomic small[1, 1] += 1
    @atomic :monotonic small[2, 1] -= i
    @atomic :monotonic small[3, 1] min -i
    @atomic :monotonic view(small, :, 2)[1] |= Int32(1) << (i % 31)
    (@atomicreplace small[2, 2] 0 => 7).success && @atomic small[3, 2] += 1
    @atomic :monotonic large[1] max (i << 33)
    @atomic :monotonic large[2] += @atomicswap :monotonic large[3] = i
    @atomic :monotonic reals[1] += 0.5f0
    @atomic :monotonic reals[2] max Float32(i)
    @atomic :monotonic doubles[1] -= i
    @atomic :monotonic pairs[1] += complex(1f0, 2f0)
    barrier()
    local_id() == 1 && @atomic :monotonic large[4] += @atomic :monotonic counts[2]
end

function subgroups_kernel!(out, check::Val)
    i, lane = global_id(), subgroup_lane()
    checked(check, out, i)
    subgroup_barrier()
    @inbounds out[i] = (
        subgroup_size(), subgroup_count(), subgroup_id(), lane, subgroup_shuffle(i, 1),
        unsafe_trunc(Int, subgroup_shuffle_down((Float32(i), true), 1)[1]), subgroup_shuffle_up(i, 2),
        subgroup_shuffle_xor(i, 1), subgroup_any(i & 7 == 0), subgroup_all(i > 1),
        subgroup_ballot(isodd(i)) % Int, subgroup_scan(append_digit, (i, 3))[1],
        subgroup_reduce(+, i))
end

function expected_subgroups(i::Int, width::Int, count::Int)
    id, lane = fldmod1(i, width)
    group = (id-1)*width+1:min(id * width, count)
    from(other) = get(group, other, i)
    return (width, cld(count, width), id, lane, from(1), from(lane + 1), from(lane - 2),
            from(xor(lane - 1, 1) + 1), Int(any(j -> j & 7 == 0, group)), Int(1 ∉ group),
            sum(Int(isodd(j)) << (k - 1) for (k, j) in enumerate(group)),
            foldl(append_digit, [(j, 3) for j in group[1:lane]])[1], sum(group))
end

function printing_kernel(x)
    i = global_id()
    @keel_println("100% \"*/\\ é $i: ", x[i], ' ', i > 1 ? nothing : 0x0f, " ",
                  ntuple(k -> k * i, Val(9)))
    i == 2 && @keel_print(Float16(i) / 3, complex(i, -1.5), "\n")
end

function host_call_kernel!(out, offset)
    i = global_id()
    Keel.call_host(Nothing, i) do n
        n == 99 && throw(KeyError(n))
        Threads.atomic_add!(HOST_CALLS, n)
    end
    out[i] = Keel.call_host(n -> parse(Float32, string(n, ".5")) + offset, Float32, i)
end

const HOST_CALLS = Threads.Atomic{Int}(0)

function test_kernels(device)
    on = device
    up(array) = KeelArray(array; on)

    @testset "$(device.id): a kernel takes structs, closures, views, types and long tuples" begin
        samples, matrix = rand(Float32, 12), rand(Float32, 8, 8)
        table = ntuple(Float32, 250)  # More than fits among a kernel's parameters.
        function call(move, limit)
            x, m, T = move(samples), move(matrix), Float32
            named = (rows = (view(m, 3, :), view(x, 12:-1:1)), columns = m')
            return (move(zeros(Float32, 8, 5)), Wave(true, Int16(3), Float16(2), limit, x),
                    i -> x[i] + T(i), named, Int16, Val(3), Ref(1.5f0), table)
        end
        for limit in (nothing, 1f0)
            out, rest... = call(up, limit)
            @keel grid = 2 workgroup = 5 arguments_kernel!(out, rest...)
            _, wave, captured, named = call(identity, limit)
            third = named.rows[1] + named.rows[2][1:8] + matrix[2, :]
            @test Array(out) == [wave.(1:8) captured.(1:8) third fill(6.5, 8) 31 .* (1:8)]
        end
    end

    @testset "$(device.id): loops, unions, ranges and structs work as on the host" begin
        numbers = rand(1:300, 32)
        particles = [Particle((i, -i), Colour(i % 3), complex(i, 0.5), isodd(i), i / 7,
                              Int128(i) << 50 + i) for i in 1:32]
        out, stored = KeelArray{NTuple{15,Int}}(undef, 32; on), up(particles)
        @keel grid = 4 workgroup = 8 language_kernel!(out, stored, up(numbers))
        @test Array(out) == [language(i, numbers) for i in 1:32]
        @test Array(stored) == moved.(particles)
    end

    @testset "$(device.id): a work-item knows where it is" begin
        grid, workgroup = (2, 3, 2), (4, 1, 2)
        out = KeelArray{NTuple{5,NTuple{3,Int}}}(undef, grid .* workgroup; on)
        kernel = @keel launch = false positions_kernel!(out)
        @test 8 <= Keel.max_workgroup_size(kernel) <= device["max_workgroup_size"]
        wait(kernel(out; grid, workgroup))
        @test Array(out) == [(mod1.(Tuple(I), workgroup), fld1.(Tuple(I), workgroup), workgroup,
                              grid, size(out)) for I in CartesianIndices(out)]
    end

    @testset "$(device.id): an index has 64 bits where it needs them" begin
        has_room = !is_simulated(device) && device["max_allocation"] > 2^31 + 8
        for rows in (has_room ? (5, 2^31 + 8) : (5,))
            bytes, out = KeelArray{UInt8}(undef, rows, 1; on), up(fill((false, false, false), 2))
            @keel workgroup = 2 far_end!(bytes, out)
            @test Array(view(bytes, rows-2:rows-1)) == [2, 1]
            @test Array(out) == [(true, false, true), (true, true, true)]
        end
    end

    @testset "$(device.id): local and private memory, with checks $check" for check in (true, false)
        x = rand(Int32(1):Int32(99), 16, 3)
        sums, mirrored = up(zeros(Int32, 3)), up(zeros(Int, 16, 3))
        grid, workgroup, local_bytes = 3, 16, 144
        @keel grid workgroup local_bytes memories_kernel!(sums, mirrored, up(x), Val(check))
        @test Array(sums) == vec(sum(x; dims = 1))
        @test Array(mirrored) ==
              reverse(x .+ isodd.(x); dims = 1) .+ [(3 + isodd(t)) * t for t in 1:16]
    end

    @testset "$(device.id): atomic operations lose no update" begin
        small, large, tickets = up(zeros(Int32, 3, 2)), up(zeros(Int, 4)), up(zeros(Int, 96))
        reals, doubles, pairs = up(zeros(Float32, 2)), up([0.0]), up(ComplexF32[0])
        @keel grid = 3 workgroup = 32 atomics_kernel!(small, large, reals, doubles, pairs, tickets)
        @test Array(small) == [96 typemax(Int32); -sum(1:96) 7; -96 1]
        highest, passed_on, last, odd = Array(large)
        @test (highest, passed_on + last, odd) == (96 << 33, sum(1:96), 48)
        @test sort(Array(tickets)) == 1:96
        @test (Array(reals), Array(doubles), Array(pairs)) == ([48, 96], [-sum(1:96)], [96 + 192im])
    end

    @testset "$(device.id): subgroup operations, with checks $check" for check in (true, false)
        out = up(fill(ntuple(_ -> 0, 13), 70))
        @keel workgroup = 70 subgroups_kernel!(out, Val(check))
        results = Array(out)
        @test results == expected_subgroups.(1:70, results[1][1], 70)
    end

    @testset "$(device.id): a kernel prints as the host does" begin
        x = up(Float32[1.5, 1e-9])
        text = printed_by(() -> wait(@keel workgroup = 2 printing_kernel(x)))
        @test sort(split(text, '\n')) == [
            "", "0.66652.0 - 1.5im", "100% \"*/\\ é 1: 1.5 15 (1, 2, 3, 4, 5, 6, 7, 8, 9)",
            "100% \"*/\\ é 2: 1.0e-9 nothing (2, 4, 6, 8, 10, 12, 14, 16, 18)"]
    end

    @testset "$(device.id): a kernel calls the host where the device can" begin
        out = up(zeros(Float32, 99))
        run(count) = wait(@keel workgroup = count host_call_kernel!(out, 10f0))
        if device["host_calls"] == :absent
            @test is_unsupported(() -> run(4), "host_calls")
        else
            HOST_CALLS[] = 0
            run(4)
            @test Array(out)[1:5] == [11.5, 12.5, 13.5, 14.5, 0] && HOST_CALLS[] == 10
            @test_throws KeyError(99) run(99)
            @test Array(out)[98:99] == [108.5, 0]
        end
    end
end
