function test_arrays(device)
    on = device
    matrix, column, row = rand(Float32, 37, 5), rand(Float32, 37), rand(Float32, 1, 5)
    x = KeelArray(matrix; on)

    @testset "$(device.id): serialization keeps the elements, and refuses handles" begin
        stream = IOBuffer()
        serialize(stream, Any[x, view(x, :, 2), x, PinnedArray(column; on)])
        whole, part, again, pinned = deserialize(seekstart(stream))
        @test whole isa KeelArray && Keel.device(whole) === device && whole === again
        @test Array(whole) == matrix && Array(part) == matrix[:, 2]
        @test pinned isa PinnedArray && pinned == column
        @test is_unsupported(() -> serialize(stream, x.queue), "cannot be serialized")
    end

    @testset "$(device.id): copies, views and fills" begin
        @test Array(x) == collect(copy(x)) == Array(deepcopy(x)) == matrix
        @test Array(KeelArray(matrix'; on)) == matrix'
        @test Array{Float64}(x) == matrix
        @test convert(KeelArray, x) === x && is_same(convert(typeof(x), [1 2]), Float32[1 2])
        @test KeelArray(x').queue === x.queue && repr(x[1:2, 1:2]') == repr(copy(matrix[1:2, 1:2]'))
        @test agrees((a, b) -> copyto!(a, 5, b, 2, 30), device, matrix, column)
        @test agrees(a -> copyto!(a, 3, a, 1, 100), device, matrix)
        @test agrees(a -> reshape(a[:, 2:3], :)[3:70], device, matrix)
        @test agrees(a -> a[Int32(2):Int32(9)][UInt(2):UInt(3)], device, column)
        @test agrees(a -> (a[:, 4] = column; a[2:9, 1] .= 3; a), device, matrix)
        for element in (true, Int16(-2), 1.5, 1.0 + 2im, (0x1, 0x2, 0x3))
            y = KeelArray([element for _ in 1:2]; on)
            @test Array(fill!(similar(y, 11), element)) == fill(element, 11)
        end
        @test agrees(a -> (fill!(reinterpret(ComplexF32, view(a, 2:5)), 1 + 2im); a), device, column)
        @test repr(KeelArray([1, 2]; on)) == "[1, 2]"
        @test endswith(repr("text/plain", KeelArray([1, 2]; on)), "on $(device.id):\n 1\n 2")
        @test_throws BoundsError copyto!(x, ones(Float32, 186))
        @test_throws BoundsError view(x, :, 6)
        @test_throws DimensionMismatch reshape(x, 36, 5)
        @test_throws InexactError fill!(KeelArray([1]; on), 0.5)
        @test_throws "cannot hold" KeelArray(["text"]; on)
        @test_throws "negative" KeelArray{Int,2}(undef, -1, -1; on)
        @test_throws OverflowError KeelArray{Int}(undef, 2^31, 2^31; on)
    end

    @testset "$(device.id): a broadcast is one launch, compiled once" begin
        y = similar(x)
        y .= 2 .* x .+ sqrt.(x) .- 1
        kernels, before = length(device.kernels), Keel.last_point(x.queue).value
        y .= 3 .* x .+ sqrt.(x) .- 5
        @test (length(device.kernels), Keel.last_point(x.queue).value) == (kernels, before + 1)
        @test Array(y) ≈ 3 .* matrix .+ sqrt.(matrix) .- 5
    end

    @testset "$(device.id): broadcasts of all shapes" begin
        for dims in ((37, 5, 3), (300, 2, 2), (0, 5, 3))
            arrays = rand(Int32, dims), rand(Int8, dims[1]), rand(Int16, 1, dims[2]),
                     rand(Int32, dims[1], 1, dims[3])
            @test agrees((a, b, c, d) -> a .+ b .* c .- d .+ (3:2:2dims[1]+1), device, arrays...)
        end
        @test agrees(a -> a .+ 2 .* (1:37) .+ abs.(-36:0), device, column)
        @test agrees(a -> 2 * -(a + a), device, fill(3))
        @test agrees(a -> a .= (1:37) ./ 4, device, column)
        @test agrees((a, b) -> a .= b, device, matrix, row)
        @test agrees(a -> map!(abs, a, map(-, a, fill!(similar(a), 0.5))), device, column)
        @test agrees(a -> a .= ifelse.(a .> 0.5f0, a, 0), device, column)
        @test agrees(a -> (view(a, 2:37) .+= view(a, 1:36); a), device, column)
        @test only(Array(KeelArray(fill(2f0); on) .* π)) == 2f0 * π
        @test_throws DimensionMismatch x .+ KeelArray(ones(Float32, 36); on)
    end

    @testset "$(device.id): a reduction works in the type of its init" begin
        bytes = fill(Int8(100), 200)
        @test agrees(a -> reduce(+, a; init = 0), device, bytes)
        @test Array(reduce(+, KeelArray(bytes; on); init = 0, dims = 1)) == [20000]
        @test agrees(a -> reduce((m, n) -> m + n, a; init = 0), device, bytes)
        @test agrees(a -> prod(a; init = 1.0), device, [2^40, 2^40])
        @test agrees(a -> sum(a; init = -500), device, UInt8[1, 2])
        @test agrees(a -> count(a; init = Int32(5)), device, [true, false])
        @test is_unsupported(() -> sum(KeelArray([2^62, 2^62]; on); init = big(0)), "BigInt")
    end

    @testset "$(device.id): broadcasts and reductions take any function and any bits type" begin
        @test agrees(device, column, Int32[3, 1, 2]) do a, picks
            map(e -> (Colour(e > 0.5f0), complex(e, a[picks[2]])), a)
        end
        @test agrees(a -> moved.(a), device, [Particle((1, 2), red, im, true, 3, 4)])
        @test agrees(a -> Pair.(Complex.(a, 1), convert.(Complex, a)), device, column)
        @test agrees((a, b) -> mapreduce(complex, +, a, b), device, matrix, matrix; by = isapprox)
    end

    @testset "$(device.id): parts with gaps" begin
        @test agrees(a -> a[2, :], device, matrix)
        @test agrees(a -> a[[9, 1], 2:3], device, matrix)
        @test agrees(a -> (view(a, 37:-1:1, :) .-= a; a), device, matrix)
        @test agrees(a -> (a[3, :] = vec(row); a), device, matrix)
        @test agrees(a -> (a[3, :] .= 7; a), device, matrix)
        @test agrees(permutedims, device, matrix) && agrees(a -> copy(a'), device, matrix)
        @test agrees(a -> maximum(a'; dims = 2), device, matrix)
    end

    @testset "$(device.id): what a device cannot do says so" begin
        for f in (() -> x[1], () -> setindex!(x, 0, 1, 2), () -> first(x), () -> x'[1],
                  () -> x * matrix', () -> [e for e in x], () -> unique(x), () -> x == matrix)
            @test is_unsupported(f, "one element at a time")
        end
        @test is_unsupported(() -> x .+ matrix, "37×5 Matrix{Float32} is in the host's memory")
        @test is_unsupported(() -> x' .+ column', "is in the host's memory")
        @test is_unsupported(() -> copy(matrix) .= x, "into a Matrix")
        @test is_unsupported(() -> x .+ rand.(), "cannot run")
        @test is_unsupported(() -> string.(x), "String")
        @test is_unsupported(() -> (e -> e > 0 ? e : nothing).(x), "gives a Union{Nothing, Float32}")
        @test_throws MethodError (e -> e + nothing).(x)
        for other in setdiff(Keel.devices(), [device])
            @test is_unsupported(() -> x .+ KeelArray(x; on = other), other.id)
        end
    end
end

function test_guides(device)
    @testset "$(device.id): the code in $name runs" for name in ("julia.md", "julia-kernels.md")
        blocks = eachmatch(r"```julia\n(.*?)```"s, read(joinpath(ROOT, "docs", name), String))
        guide = Module()
        withenv(() -> include_string(guide, join(block[1] for block in blocks), name),
                "KEEL_DEVICE" => device.id)
        @test Keel.device(invokelatest(getglobal, guide, :y)) === device  # Each asserts its results.
    end
end
