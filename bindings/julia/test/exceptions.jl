# Exceptions in kernels, what the compiler refuses, and redefinition.

struct TooLarge <: Exception
    value::Int
end

const FAULTS_LINE = @__LINE__() + 2
function fault(kind::Int, n::Int, table)
    kind == 1 && return table[n, 2]
    kind == 2 && return unsafe_trunc(Int, sqrt(Float32(-n)))
    kind == 3 && return Int(UInt8(100n))
    kind == 4 && return Int(n / 2f0)
    kind == 5 && return 7 ÷ (n - 5)
    kind == 6 && return 2^-n
    kind == 7 && return Base.checked_mul(n, typemax(Int) ÷ 4)
    kind == 8 && return (1, n, 3)[n]
    kind == 9 && n > 4 && error("$n is more than ", (4, 1.5))
    kind == 10 && n > 4 && throw(TooLarge(n))
    kind == 11 && @assert n < 5 "n is $n"
    kind == 12 && return findfirst(==(n), (1, 2)) + 1
    kind == 13 && return unsafe_trunc(Int, log(Float32(-n)))
    kind == 14 && return halved(n)::Int
    kind == 15 && return unsafe_trunc(Int, (-Inf32)^(n / 2f0))
    return 0
end

function fault_kernel!(out, kind, table)
    i = global_id()
    out[i] = 1
    i == 5 && fault(kind, i, table) == 99 && (out[1] = 99)
    out[i] = 2
end

# A work-item that throws would miss the barriers, and the others would use what it has not written.
function chase_kernel!(out, links, rounds)
    t, tile = local_id(), local_array(Int, 16)
    tile[t] = t
    for _ in 1:rounds[1]
        barrier()
        tile[t] = links[global_id()]
        barrier()
        out[global_id()] += subgroup_reduce(max, tile[17-t] + 1)
    end
end

function waiting_kernel!(flag, x)
    global_id() == 1 && (@atomic flag[1] = x[2])
    rounds = 0  # So that a fault in Keel fails the test, and does not hang a GPU.
    while (@atomic :monotonic flag[1]) == 0 && (rounds += 1) < 1 << 22 end
    flag[2] = 1
end

endless_kernel!(x) = for i in 1:typemax(Int) x[i] = i end

@eval @inline many_checks_kernel!(x) = (i = global_id(); $((:(x[i+$n] += 1) for n in 0:119)...))
checks_then_barrier_kernel!(x) = (many_checks_kernel!(x); barrier(); x[1] += 1)

function test_exceptions(device)
    queue = Queue(device)
    up(array) = KeelArray(array; on = queue)
    out, table = up(zeros(Int, 8)), up(ones(Int, 4, 2))
    throwing(kind) = @keel workgroup = 8 fault_kernel!(out, kind, table)

    @testset "$(device.id): an exception is the host's, with its line and work-item" begin
        for kind in 1:15
            thrown, trace = outcome(() -> wait(throwing(kind)))
            expected = first(outcome(() -> fault(kind, 5, ones(Int, 4, 2))))
            @test typeof(thrown) == typeof(expected)
            if kind == 1
                @test (size(thrown.a), thrown.i) == ((4, 2), (5, 2))
                @test contains(sprint(showerror, thrown), r"4×2 .* at index \[5, 2\]")
            else
                @test sprint(showerror, thrown) == sprint(showerror, expected)
            end
            @test trace.work_item == (5, 1, 1)
            @test contains(sprint(showerror, trace),
                           "fault at $(@__FILE__):$(FAULTS_LINE + kind - 1)\n")
            @test Array(out) == [2, 2, 2, 2, 1, 2, 2, 2]
        end
    end

    @testset "$(device.id): the first exception comes once, at the next wait" begin
        gate, other = Signal(), Queue(device)
        Keel.wait!(queue, Point(gate, 1))
        first_point = throwing(5)
        throwing(1)
        Keel.wait!(queue, Point(gate, 2))
        @test !isready(first_point)
        Keel.raise!(gate, 1)
        wait(KeelArray([1]; on = other))
        reached = Keel.last_point(queue).value - 1
        @test_throws DivideError wait(Point(queue.timeline, reached))  # Later work is held back.
        Keel.raise!(gate, 2)
        wait(queue)
        throwing(0)
        @test Array(out) == fill(2, 8)
        @keel on = other workgroup = 8 fault_kernel!(out, 10, table)
        @test_throws TooLarge(5) Array(out)
        @test_throws TooLarge(5) Keel.wait_all([throwing(10)])
        graph = Keel.capture(() -> throwing(5), queue)
        wait(queue)
        @test_throws DivideError wait(Keel.replay(other, graph))
        @test outcome(() -> error("on the host"))[2] === nothing
    end

    @testset "$(device.id): no work-item waits for one that has thrown" begin
        counts = up(zeros(Int, 32))
        @keel grid = 2 workgroup = 16 chase_kernel!(counts, up(zeros(Int, 29)), up([3]))
        @test_throws BoundsError wait(counts)
        @test Array(counts) == [fill(3, 16); fill(0, 16)]
        flag = up(Int32[0, 0])
        @keel workgroup = 4 waiting_kernel!(flag, up(Int32[1]))
        @test_throws BoundsError wait(flag)
        @test Array(flag) == [0, 0]
    end

    @testset "$(device.id): a work-item stops at the check that fails, however late" begin
        x = up(zeros(Int32, 110))
        @keel many_checks_kernel!(x)
        @test first(outcome(() -> wait(x))).i == (111,)
        @test Array(x) == ones(110)
        @keel endless_kernel!(view(x, 1:9))
        @test_throws BoundsError wait(x)
        @test Array(x) == [1:9; ones(101)]
        enough = up(zeros(Int32, 120))
        @keel checks_then_barrier_kernel!(enough)
        @test Array(enough) == [2; ones(119)]
    end
end

not_constant = 1
const HOST_TABLE = [1, 2]
factorial_of(n) = n <= 1 ? 1 : n * factorial_of(n - 1)
@noinline indirectly(f, x) = f(x[1])
through_calls!(x, f) = x[1] = indirectly(f, x)

function unstable(n)
    x = 1
    for _ in 1:n
        x = (x,)
    end
    return length(x)
end

function boxing(n)
    add = () -> n += 1
    @noinline add()
    return n
end

function swapping(n)
    a = Counter(0, 0)
    for _ in 1:n
        b = add!(Counter(1, 0), 1)
        b.count += a.count
        a = b
    end
    return a.count
end

function stepping(n)
    old = fill!(private_array(Int, 2), 1)
    for _ in 1:n
        new = private_array(Int, 2)
        new[1], new[2] = 2old[2], 3old[1]
        old = new
    end
    return old[1]
end

# The two arrays go from round to round, but the counter does not.
function alternating(n)
    old, new = fill!(private_array(Int, 2), 1), private_array(Int, 2)
    for _ in 1:n
        new[1] = old[2] + add!(Counter(1, 0), 1).count
        new[2] = 3old[1]
        old, new = new, old
    end
    return old[1]
end

# Two of each result's three cases are constants, and none is of a bits type.
@noinline labelled(n) = n == 1 ? (:one, 10) : n == 2 ? (:two, 20) : (:many, n)
@noinline optional(n) = n == 1 ? Some{Union{Nothing,Int,Float32}}(nothing) :
                        n == 2 ? Some{Union{Nothing,Int,Float32}}(50f0) :
                                 Some{Union{Nothing,Int,Float32}}(n)
merged_constants(n) =
    1000 * (first(labelled(n)) === :two) + last(labelled(n)) + Int(something(optional(n).value, 700))

@noinline first_of(x) = x[1]
late_reading_kernel(x) = x[1] > 0 && error(repr(x[1]), first_of(x))

every_third!(x, check::Val) = for i in 1:3:length(x)
    @inbounds x[i] = checked(check, x, i + 1)
end

struct Untyped
    value
end

struct Percent
    value::Int
end

Keel.to_device(::Keel.Operands, percent::Percent) = percent.value / 100

module Redefined
helper(x) = 1
const FACTOR = 1
store!(x) = (x[1] = FACTOR * @noinline(helper(x[1])); nothing)
end

function test_compiler()
    x = KeelArray([3])
    refusal(f) = failure(() -> @keel through_calls!(x, f))

    @testset "what cannot run on a device is refused with the calls that lead to it" begin
        for (f, why) in Any[
            (n -> sum(zeros(Int, n))) => "allocates memory", factorial_of => "recursion",
            (n -> n + not_constant) => "not_constant is not constant",
            (n -> misspelt(n)) => "misspelt is not defined", unstable => "dynamic dispatch",
            (n -> length(ntuple(identity, Val(n)))) => "dynamic dispatch",
            (n -> HOST_TABLE[n]) => "Vector{Int64} that is in the host's memory",
            (n -> length("n = $n")) => "String", (n -> (println(n); n)) => "@keel_println",
            (n -> try 1 ÷ n catch; 0 end) => "`try`",
            (n -> @ccall abs(n::Cint)::Cint) => "C function",
            (n -> local_array(Int, n)[1]) => "must be a constant",
            boxing => "assigned more than once",
            swapping => "outlives a round", stepping => "outlives a round",
            (n -> (@atomic local_array(Int8, 1)[1] += 1)) => "4 or 8"]
            message = refusal(f)
            @test startswith(message, "unsupported") && contains(message, why)
            @test contains(message,
                           r"indirectly at .*exceptions.jl:\d+\n.* through_calls! at .*:\d+$")
        end
    end

    @testset "a bad argument or option is named" begin
        @test contains(refusal([1]), "argument 2 has the type Vector{Int64}. Copy it to the device")
        @test contains(refusal((1, Untyped(1))), "the field value of the field 2 of argument 2")
        @test_throws MethodError @keel through_calls!(x)
        @test_throws "not `threads = 4`" @macroexpand @keel threads = 4 f(x)
        @test_throws "no keyword arguments" @macroexpand @keel f(x; y = 1)
        @test_throws "grid takes" @keel grid = -1 through_calls!(x, identity)
        @test is_unsupported(global_id, "only in a kernel")
        @keel local_bytes = 8 through_calls!(x, n -> length(dynamic_local_array(Int, n)))
        @test_throws "needs local_bytes = 24, but the launch has 8" wait(x)
    end

    @testset "private arrays are swapped, and a lazy broadcast is an argument" begin
        y = KeelArray([3])
        lazy = Broadcast.instantiate(Broadcast.broadcasted(*, KeelArray([5, 7]), 100))
        @keel through_calls!(y, n -> alternating(n) + lazy[2])
        @test Array(y) == [711]
    end

    @testset "constants that hold symbols or unions merge with other values" begin
        for n in 1:3
            y = KeelArray([n])
            @keel through_calls!(y, merged_constants)
            @test Array(y) == [merged_constants(n)]
        end
    end

    @testset "an exception that the host cannot build says why" begin
        @test is_unsupported(() -> wait(@keel late_reading_kernel(x)), "variables first")
    end

    @testset "an argument goes through its own method of to_device" begin
        @test printed_by(() -> wait(@keel (p -> @keel_print(p))(Percent(50)))) == "0.5"
    end

    @testset "@inbounds removes the check from the source" begin
        source(check) = string(@keel_source every_third!(x, check))
        @test contains(source(Val(true)), r"kernel void julia_every_third.*site = "s)
        @test contains(source(Val(false)), "site = ") == (Base.JLOptions().check_bounds == 1)
    end

    @testset "a kernel is compiled again only after what it uses has been redefined" begin
        run() = invokelatest(() -> (@keel Redefined.store!(x); only(Array(x))))
        compilations() = @lock Keel.translations length(Keel.translations[])
        @test run() == 1
        before = compilations()
        @eval Redefined unrelated() = 0
        @test (run(), compilations()) == (1, before)
        @eval Redefined helper(x::Int) = 2
        @test run() == 2
        @eval Redefined const FACTOR = 5
        @test (run(), invokelatest(sum, Redefined.helper, x)) == (10, 2)
        @eval Redefined helper(x::Int) = 4
        @test invokelatest(sum, Redefined.helper, x) == 4
        @eval Redefined store!(x::AbstractVector) = x[1] = 3
        @test run() == 3
    end
end
