# Arrays that take several workgroups, tiles or passes.

function test_large_arrays(device)
    on = device
    column, x = rand(Float32, 37), KeelArray(rand(Float32, 37, 5); on)

    @testset "$(device.id): long sums stay accurate, and a Bool is one of two values" begin
        tenths = fill!(KeelArray{Float32}(undef, 1 << 22; on), 0.1f0)
        @test sum(tenths) ≈ (1 << 22) * Float64(0.1f0) rtol = 4e-6
        bytes = UInt8[0, 4, 1, 255, 2, 3]
        flags = reinterpret(Bool, KeelArray(bytes; on))
        @test Array(Int.(flags)) == Int.(reinterpret.(Bool, bytes))
        @test count(flags) == count(reinterpret.(Bool, bytes))
    end

    @testset "$(device.id): more elements than one row of workgroups" begin
        count = 65535 * 256 + 777
        y = fill!(KeelArray{UInt8}(undef, count; on), 1)
        y .+= y
        @test sum(y) === UInt64(2count)
    end

    @testset "$(device.id): reductions" begin
        for count in (1, 63, 64, 65, 60_003)
            data = randn(Float32, count)
            @test agrees(sum, device, abs.(data); by = isapprox)
            @test agrees(maximum, device, data .- 10)
            @test agrees(minimum, device, data .+ 10)
        end
        @test agrees(maximum, device, Float32[1, NaN, 3])
        @test agrees(minimum, device, Float32[0, -0.0, 0])
        @test agrees(a -> sum(abs2, a; init = 0.5), device, rand(Int8, 50))
        @test agrees(a -> count(>(0.5f0), a), device, column)
        @test x == copy(x) && x != copyto!(copy(x), Float32[2])
        cube = rand(Int64, 70, 3, 130)
        for dims in (1, 3, (1, 3), 4)
            @test agrees(a -> sum(a; dims), device, cube)
        end
        @test agrees(sum, device, Float32[]) && agrees(any, device, Bool[])
        @test agrees(a -> sum(a; dims = 1), device, zeros(0, 3))
        @test_throws "empty collection" maximum(KeelArray(Float32[]; on))
    end

    @testset "$(device.id): long rows keep their order in a reduction and in a sort" begin
        digits = [(rand(0:2), 3) for _ in 1:5000, _ in 1:2]
        @test agrees(a -> reduce(append_digit, a), device, digits)
        @test agrees(a -> reduce(append_digit, a; dims = 1, init = (1, 1)), device, digits)
        @test agrees(sort, device, rand(2500))
        # Only a GPU sorts long rows of numbers in another way than short ones.
        count = device["type"] == "cpu" ? 2500 : 2^21 + 5
        floats = rand(Float32[0, -0.0, NaN, -NaN, Inf, -Inf, 1, -1.5, 3e-9], count)
        @test agrees(a -> sortperm(a; rev = true), device, floats)
        @test agrees(sort, device, rand(Int16, count))
    end
end
