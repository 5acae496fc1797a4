# Indexing, moving, reducing, scanning, sorting and multiplying, against Base. Each type and function
# is a kernel to compile on each device, while a shape is not. So these use few types and many shapes.

using Statistics: mean, std

const SHAPES = ((7, 5, 3), (1, 1, 1), (2, 33, 1), (0, 5, 3), (4, 0, 2))

whole_floats(dims...) = Float32.(rand(-9:9, dims))  # So that any order of sums is exact.

"Checks getting, viewing, setting and filling with the indices, whose arrays go to the device."
function test_indices(device, data, indices...)
    moved = Any[index isa Array ? KeelArray(index; on = device) : index for index in indices]
    x, expected = KeelArray(data; on = device), data[indices...]
    @test is_same(x[moved...], expected) && is_same(copy(view(x, moved...)), expected)
    news, changed = rand(Int, length(expected)), copy(data)
    x[moved...] = KeelArray(news; on = device)
    @test is_same(x, setindex!(changed, news, indices...))
    x[moved...] .= 7
    @test is_same(x, setindex!(changed, fill(7, length(news)), indices...))
end

"Each operation, on one device after another."
function test_algorithms(device)
    on = device

    @testset "$(device.id): ranges, masks and arrays of indices get and set" begin
        cube, mask = rand(Int, 7, 5, 2), rand(Bool, 7, 5, 2)
        for indices in Any[(2, 5:-2:1, :), (3:4:60,), (7:-1:8, :, 2), ([9, 70, 1],), ([2 7; 1 3], 4, :),
                           (Int[], :, 1), (mask,), (:, mask[1:5], 2), (zero(mask),)]
            test_indices(device, cube, indices...)
        end
        @test agrees(a -> a[BitArray(mask)], device, cube)
        @test agrees(a -> (a[[5, 2], 3, 1] = 8:9; a[1, :, 2] = a[1, 5:-1:1, 2]; a), device, cube)
        @test agrees(a -> a[:, :, 2]'[[4, 1], 2:3], device, cube)
        @test agrees(a -> (view(a, 1:2:7, :, 1)[[2, 20]] = [0, 0]; a), device, cube)
        @test agrees(a -> copy(view(view(a, [3, 1], :, 2), 2, 2:4)), device, cube)
        @test agrees(a -> (copyto!(view(a, 1:2:7, :, 1), 3, vec(a), 40, 9); a), device, cube)
        @test agrees(findall, device, vec(mask)) && agrees(findall, device, Bool[])
        x = KeelArray(cube; on)
        @test_throws BoundsError x[[1, 71]]
        @test_throws BoundsError x[KeelArray([1, 0]; on)] = [5, 6]
        @test_throws BoundsError x[KeelArray([true, false]; on)]
        @test_throws DimensionMismatch x[[1, 2]] = [5, 6, 7]
        @test_throws ArgumentError x[1:2] = 5
        @test is_same(x, cube)
    end

    @testset "$(device.id): elements are moved" begin
        moves = Any[a -> permutedims(a, (3, 1, 2)), a -> copy(a[:, :, 1]'), a -> reverse(a; dims = 2),
                    reverse!, a -> circshift(a, (2, -1, 0)), a -> cat(a, a; dims = 2),
                    a -> [0; vec(a); 1:2], a -> [a[:, :, 1] a[:, :, 1]]]
        for dims in SHAPES, move in moves
            @test agrees(move, device, rand(Int, dims))
        end
    end

    @testset "$(device.id): sums and running sums" begin
        for shape in SHAPES
            data = rand(-99:99, shape)
            for dims in (1, 3, (1, 3), 4, :)
                @test agrees(a -> sum(a; dims), device, data)
            end
            @test agrees(a -> sum(view(a, size(a, 1):-2:1, :, :); dims = 2), device, data)
            for dims in 1:4
                @test agrees(a -> cumsum(a; dims), device, data)
            end
            @test agrees(a -> (b = view(vec(a), length(a):-1:1); cumsum!(b, b); a), device, data)
        end
    end

    @testset "$(device.id): the least and the greatest elements, and where they are" begin
        ties = whole_floats(9, 11)
        for data in (ties, setindex!(copy(ties), [NaN, NaN], [70, 30]), Float32[-0.0 0 0])
            @test agrees(findmax, device, data) && agrees(argmax, device, data)
            @test agrees(extrema, device, data)
        end
        @test agrees(a -> findmax(a; dims = 1), device, zeros(Float32, 3, 0))
        @test_throws "empty collection" findmax(KeelArray(Float32[]; on))
    end

    @testset "$(device.id): a function keeps its order and throws, but not for a tile's padding" begin
        digits = [(rand(0:2), 3) for _ in 1:7, _ in 1:2, _ in 1:3]
        @test agrees(a -> reduce(append_digit, PermutedDimsArray(a, (2, 1, 3))), device, digits)
        @test agrees(a -> reduce(Base.checked_mul, a), device, [3, 5, 2^50])
        @test_throws OverflowError reduce(Base.checked_mul, KeelArray([2^13, 2^50]; on))
    end

    @testset "$(device.id): sorts are stable" begin
        for shape in SHAPES
            data = rand([-0.0, 0, NaN, -Inf, 1.5, 2, 3], shape)
            for dims in 1:2  # Base fails for an empty array.
                @test is_same(sort(KeelArray(data; on); dims), isempty(data) ? data : sort(data; dims))
            end
            @test agrees(a -> (sort!(view(vec(a), 1:2:length(a))); a), device, data)
            @test agrees(a -> sortperm(vec(a); rev = true), device, data)
        end
    end

    @testset "$(device.id): products and norms" begin
        for (m, k, n) in ((17, 5, 19), (1, 40, 1), (3, 0, 2), (0, 4, 3))
            a, b, c = whole_floats(m, k), whole_floats(k, n), whole_floats(2m, n)
            x, y, z = KeelArray(a; on), KeelArray(b; on), KeelArray(c; on)
            @test is_same(x * y, a * b; by = ==) && is_same(x * y[:, 1], a * b[:, 1]; by = ==)
            @test is_same(y' * view(x, m:-1:1, :)', b' * a[m:-1:1, :]'; by = ==)
            mul!(view(z, m+1:2m, :), x, y)
            @test is_same(z, [c[1:m, :]; a * b]; by = ==)
            @test dot(x, view(x, m:-1:1, :)) == dot(a, a[m:-1:1, :])
        end
        @test agrees(a -> norm(a'), device, Float32[3f30 0; 1f29 -4f30]; by = isapprox)
        @test agrees(a -> (a ≈ copy(a), a ≈ reverse(a), norm(a[1:0])), device, Float32[1, 2, 3])
        @test_throws DimensionMismatch Keel.zeros(2, 3; on) * Keel.zeros(2, 3; on)
    end

    @testset "$(device.id): random numbers repeat with their seed, and change in each replay" begin
        x = Keel.zeros(3, 133; on)
        uniform = Array(rand!(Xoshiro(2), x))
        @test uniform == Array(rand!(Xoshiro(2), similar(x))) != Array(rand!(x))
        @test all(u -> 0 <= u < 1, uniform) && abs(sum(uniform) / 399 - 0.5) < 0.06
        normal = Array(Keel.randn(399; on))
        @test abs(sum(normal) / 399) < 0.2 && abs(dot(normal, normal) / 399 - 1) < 0.3
        graph = Keel.capture(() -> rand!(x), x.queue)
        @test (Keel.replay(graph); Array(x)) != (Keel.replay(graph); Array(x))
        @test size(Keel.rand(0, 3; on)) == (0, 3)
    end
end

"Other keywords, types and functions, for which the host puts the same primitives together otherwise."
function test_variations(device)
    on = device
    matrix, square = rand(-9:9, 7, 5), whole_floats(4, 4)

    @testset "several arrays of indices, and Cartesian ones" begin
        cube, mask = rand(Int, 7, 5, 3), rand(Bool, 5, 3)
        test_indices(device, cube, 6:-1:2, [5, 1], [3, 2])
        test_indices(device, cube, CartesianIndex.([7, 1, 7], [2, 2, 5]), 2:3)
        test_indices(device, cube, 2, mask)
        @test agrees(findall, device, mask)
        @test_throws BoundsError KeelArray(cube; on)[KeelArray([CartesianIndex(8, 1)]; on), 1]
        for flags in (mask, zero(mask), Bool[])
            @test agrees(a -> (findfirst(a), findlast(a)), device, flags)
        end
        @test agrees(a -> filter(isodd, clamp!(a, -5, 5)), device, vec(matrix))
    end

    @testset "blocks are joined and repeated, and bad axes are named" begin
        @test agrees(a -> [a a; a[1:1, :] a[3:3, :]], device, matrix)
        @test agrees(a -> (stack([a, a]), [a;;; a], diagm(a[:, 1])), device, matrix)
        @test agrees(a -> reverse(vec(a), 2, 5), device, matrix)
        @test agrees(a -> permutedims!(similar(a, 5, 7), a, [2, 1]), device, matrix)
        @test agrees(a -> (repeat(a; inner = (2, 1)), repeat(a[:, 1], 0, 2)), device, matrix)
        x = KeelArray(matrix; on)
        @test_throws "no permutation" permutedims(x, (1, 1))
        @test_throws "cannot reverse" reverse(x; dims = 3)
        @test_throws "needs the keyword `dims`" sort(x)
        @test_throws DimensionMismatch [x; x']
    end

    @testset "reductions and scans with keywords, captures and effects" begin
        @test agrees(a -> findmin(a; dims = 2), device, matrix)
        @test agrees(a -> sum!(similar(a, 1, 5), a), device, matrix)
        @test agrees(a -> (mean(a), std(a; dims = 1)), device, square; by = isapprox)
        @test agrees(a -> (mean(a), std(a)), device, Float32[])
        digits = [(rand(0:2), 3) for _ in 1:5, _ in 1:2, _ in 1:3]
        @test agrees(a -> reduce(append_digit, a; dims = (1, 3), init = (1, 1)), device, digits)
        @test agrees(a -> accumulate(Keel.Associative(append_digit), a; dims = 1, init = (1, 1)),
                     device, digits)
        @test agrees(a -> accumulate((total, e) -> total / 2 + e, a; dims = 2), device, matrix)
        @test is_unsupported(() -> accumulate(-, Keel.zeros(Int, 2^15 + 1; on)), "Associative")
        x, weights = KeelArray([3, 36]; on), KeelArray(vec(matrix); on)
        weighted(a, weights) = sum(i -> weights[i], a)
        @test weighted(x[1:1], view(weights, 2:9)) == matrix[4]
        @test first(outcome(() -> weighted(x, weights))).i == (36,)
        @test_throws BoundsError weighted(x, weights[1:0])
        @test printed_by(() -> sum(e -> (@keel_print(e); e), x[2:2])) == "36"
        @test is_unsupported(() -> reduce((a, b) -> (@keel_print(a); a), x), "must not print")
    end

    @testset "sorts by keys, along axes and in part" begin
        @test agrees((a, keys) -> sort(a; by = i -> keys[i]), device, rand(1:35, 50), vec(matrix))
        @test agrees(a -> sortperm(a; dims = 2, rev = true), device, Float64.(matrix))
        @test agrees(a -> (partialsort(a, 3), issorted(a), issorted(sort(a))), device, rand(9))
    end

    @testset "products that scale or have other types, bands, and random integers" begin
        @test agrees((a, c) -> mul!(c, a, a, 2, -1), device, square, square; by = ==)
        @test agrees((a, b) -> a' * b, device, complex.(square, square'), square[:, 1]; by = ==)
        @test agrees(a -> (issymmetric(a), issymmetric(a * a')), device, square)
        @test agrees(a -> a * a, device, rand(Bool, 3, 3))
        @test agrees(a -> a * a, device, complex.(rand(Int, 3, 3), 1))
        @test agrees(a -> (diag(a, -1), a + 2I, triu(a, 1), kron(a, a[1:3, :])), device, square; by = ==)
        @test agrees((a, d) -> Diagonal(d) * a, device, square, square[:, 1]; by = ==)
        dice = Keel.ones(Int, 2, 99; on)
        rand!(view(dice, 2, :), -3:2)
        @test all(isone, Array(dice)[1, :]) && sort(unique(Array(dice)[2, :])) == -3:2
    end
end
