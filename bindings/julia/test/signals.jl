function test_signals()
    @testset "a signal only rises" begin
        signal = Signal(3)
        Keel.raise!(signal, 5)
        @test signal[] == 5
        @test isready(Point(signal, 5)) && !isready(Point(signal, 6))
        @test startswith(failure(() -> Keel.raise!(signal, 4)), "invalid_argument")
    end

    @testset "a wait lets other tasks of its thread run" begin
        signal, order = Signal(), Int[]
        waiters = [@async (wait(Point(signal, value)); push!(order, value)) for value in 3:-1:1]
        for value in 1:3
            yield()
            @test length(order) == value - 1
            Keel.raise!(signal, value)
            wait(waiters[4-value])
        end
        @test order == 1:3
    end

    @testset "a wait ends with its timeout, a failure or an interrupt" begin
        signal = Signal(1)
        for timeout in (0, 0.001, 0.05)
            @test startswith(failure(() -> wait(Point(signal, 2); timeout)), "timeout")
        end
        @test_throws ArgumentError wait(Point(signal, 2); timeout = NaN)
        interrupted = @async wait(Point(signal, 2))
        failed = @async failure(() -> wait(Point(signal, 2)))
        yield()
        schedule(interrupted, InterruptException(); error = true)
        @test_throws "InterruptException" wait(interrupted)
        Keel.fail!(signal, "the föhn blew")
        @test contains(fetch(failed), r"^aborted: .*the föhn blew")
        @test wait(Point(signal, 1)) === nothing
    end

    @testset "waits for any and for all of many points" begin
        points = [Point(Signal(), 1) for _ in 1:100]
        for_any, for_all = @async(Keel.wait_any(points)), @async(Keel.wait_all(points))
        yield()
        Keel.raise!(points[42].signal, 1)
        @test fetch(for_any) == 42
        foreach(point -> Keel.raise!(point.signal, 1), points[2:end])
        @test startswith(failure(() -> Keel.wait_all(points; timeout = 0.01)), "timeout")
        @test !istaskdone(for_all)
        Keel.raise!(points[1].signal, 1)
        @test fetch(for_all) === nothing
    end

    @testset "thousands of waits share one descriptor, and end in any order" begin
        before, signals = length(readdir("/proc/self/fd")), [Signal() for _ in 1:2000]
        waits = [@async wait(Point(signal, 1)) for signal in signals]
        for_all = @async failure(() -> Keel.wait_all(Point.(signals, 2)))
        yield()
        @test length(readdir("/proc/self/fd")) <= before
        foreach(signal -> Keel.raise!(signal, 1), shuffle(signals))
        foreach(wait, waits)
        Keel.fail!(signals[1234], "one is enough")
        @test contains(fetch(for_all), "one is enough")
        @test isempty(filter(entry -> entry.second isa Pair, Keel.watcher().armed))
    end

    @testset "many threads hand a count on, and leave no descriptor open" begin
        before, signal = length(readdir("/proc/self/fd")), Signal()
        @sync for first in 1:16
            Threads.@spawn for value in first:16:160
                wait(Point(signal, value - 1); timeout = 60)
                Keel.raise!(signal, value)
            end
        end
        @test signal[] == 160
        @test length(readdir("/proc/self/fd")) <= before
    end
end
