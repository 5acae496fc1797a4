function test_captures(device)
    @testset "$(device.id): captured array code runs in each replay, and not before" begin
        queue, host = Queue(device), Int32[1 2 3; 4 5 6]
        state = KeelArray(zero(host); on = queue)
        local total, triples
        graph = Keel.capture(queue) do
            @test Keel.is_capturing(queue)
            state .+= KeelArray(host; on = queue)
            total = sum(state .* state; dims = 2)
            triples = fill!(KeelArray{NTuple{3,UInt8}}(undef, 5; on = queue), (1, 2, 3))
        end
        expected = sum(9 .* host .^ 2; dims = 2)
        host .= -1
        GC.gc(false)
        @test !Keel.is_capturing(queue) && all(iszero, Array(state))
        twice = Keel.capture(() -> foreach(_ -> Keel.replay(graph), 1:2), queue)
        Keel.replay(graph)
        Keel.replay(twice)
        @test Array(total) == expected
        @test Array(triples) == fill((1, 2, 3), 5)
    end

    @testset "$(device.id): a replay takes its turn on the queues of its arrays" begin
        queue, other, gate = Queue(device), Queue(device), Signal()
        source, target = KeelArray(Int32[1, 1]; on = other), KeelArray(Int32[0, 0]; on = queue)
        Keel.wait!(other, Point(gate, 1))
        fill!(source, 2)
        graph = Keel.capture(() -> copyto!(target, source), queue)
        replayed = Keel.replay(Queue(device), graph)
        fill!(source, 3)
        @test !isready(replayed)
        Keel.raise!(gate, 1)
        @test Array(target) == [2, 2]
    end

    @testset "$(device.id): a capture refuses what waits, and an exception discards it" begin
        queue = Queue(device)
        x, elsewhere = KeelArray(Int32[4, 6]; on = queue), KeelArray(Int32[0, 0]; on = device)
        graph = Keel.capture(queue) do
            @test is_unsupported(() -> Array(x), "reading an array on the host")
            @test is_unsupported(() -> wait(x), "a wait for a queue or an array")
            @test is_unsupported(() -> copyto!(elsewhere, x), "on another queue")
            @test contains(failure(() -> Keel.capture(() -> nothing, queue)), "already capturing")
            copyto!(x, 2, Int32[7, 8], 2, 1)
        end
        @test_throws "as planned" Keel.capture(() -> (fill!(x, 0); error("as planned")), queue)
        Keel.replay(graph)
        @test Array(x) == [4, 8] && Array(elsewhere) == [0, 0]
    end
end
