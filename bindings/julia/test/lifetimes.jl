function test_lifetimes(device)
    on = device
    function used()
        GC.gc()
        wait(Keel.default_queue(device))
        return Keel.memory_statistics(device).used
    end

    @testset "$(device.id): queued work outlives its collected arrays" begin
        queue, gate, data = Queue(device), Signal(), rand(Int32, 1 << 16)
        result = PinnedArray(zero(data); on)
        done = fetch(Threads.@spawn let x = KeelArray(data; on = queue)
            Keel.wait!(queue, Point(gate, 1))
            Keel.enqueue_copy!(queue, result, copy(x))
        end)
        finalize(queue)
        GC.gc()
        foreach(_ -> wait(fill!(KeelArray{Int32}(undef, 1 << 16; on), -1)), 1:4)
        Keel.raise!(gate, 1)
        wait(done)
        @test result == data
        @test startswith(failure(() -> wait(queue)), "invalid_argument")
    end

    @testset "$(device.id): an interrupted copy holds its host memory, and then lets go" begin
        queue, gate, freed = Queue(device), Signal(), Threads.Atomic{Bool}(false)
        x = KeelArray{Int32}(undef, 1 << 16; on = queue)
        Keel.wait!(queue, Point(gate, 1))
        copying = @async try
            host = fill(Int32(7), 1 << 16)
            finalizer(_ -> freed[] = true, host)
            copyto!(x, host)
        catch cause
            cause
        end
        yield()
        schedule(copying, InterruptException(); error = true)
        @test fetch(copying) isa InterruptException
        GC.gc()
        @test !freed[]
        Keel.raise!(gate, 1)
        @test all(==(7), Array(x))
        @test timedwait(() -> (GC.gc(); freed[]), 60) == :ok
    end

    @testset "$(device.id): a full queue takes more once there is room" begin
        x = KeelArray{Int32}(undef, 1 << 20; on = Queue(device; max_pending = 1))
        foreach(value -> fill!(x, value), 1:20)
        Keel.wait_for_room(x.queue)
        @test isready(Keel.last_point(x.queue)) && Array(view(x, 9:9)) == [20]
    end

    @testset "$(device.id): out of memory collects garbage and tries again" begin
        before = used()
        Keel.trim_memory!(device)
        Keel.limit_memory!(device, Keel.memory_statistics(device).held + 100 << 20)
        try
            for value in 1:12
                x = fill!(KeelArray{Int32}(undef, 8 << 20; on), value)
                @test Array(view(x, 9:9)) == [value]
            end
            @test startswith(failure(() -> KeelArray{UInt8}(undef, 1 << 30; on)), "out_of_memory")
        finally
            Keel.limit_memory!(device, nothing)
        end
        @test used() < before + 64 << 20
    end

    @testset "$(device.id): threads share arrays, queues and kernels under collection" begin
        shared = KeelArray(collect(1:1000); on)
        totals = map(1:8) do task
            queue = isodd(task) ? Keel.default_queue(device) : Queue(device)
            Threads.@spawn let x = KeelArray(zeros(Int, 1000); on = queue)
                for step in 1:40
                    x = x .+ task .* shared
                    step % 8 == task - 1 && GC.gc(false)
                end
                sum(x)
            end
        end
        @test fetch.(totals) == 40 * 500500 .* (1:8)
    end
end
