const SOURCE = """
    typedef struct { float scale; int shift; } Line;
    kernel void line(global float* x, Line f) {
      const size_t i = get_global_id(0) + get_global_id(1) * get_global_size(0);
      x[i] = f.scale * x[i] + f.shift + EXTRA;
    }
    kernel void numbers(global float* x, float a, int b, uchar c, float2 unused) {
      x[0] = a, x[1] = b, x[2] = c;
    }
    kernel void mirror(global int* x, local int* tile) {
      tile[get_local_id(0)] = x[get_global_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      x[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
    }
    """

const HALF_SHADER = """
    #version 450
    #extension GL_EXT_shader_16bit_storage : require
    layout(local_size_x = 1) in;
    layout(binding = 0) buffer X { float16_t x; };
    layout(push_constant) uniform P { float16_t value; };
    void main() { x = value; }
    """

struct Line
    scale::Float32
    shift::Int32
end

function test_devices()
    @testset "devices are found by id and by driver" begin
        @test !isempty(Keel.devices())
        @test Keel.device() in Keel.devices()
        for device in Keel.devices()
            @test Keel.device(device.id) === device
            @test Keel.device(device["driver"])["driver"] == device["driver"]
            @test Keel.properties(device)["total_memory"] === device["total_memory"] >= 1
            @test device["graphs"] in (:native, :emulated)
            @test only(d for d in Keel.drivers() if d.name == device["driver"]).available
        end
        @test all(driver -> driver.available || !isempty(driver.reason), Keel.drivers())
        @test contains(failure(() -> Keel.device("opencl:99")), r"^not_found: .*opencl:99")
        @test startswith(failure(() -> Keel.device()["colour"]), "not_found")
    end

    @testset "work passes through every device, enqueued in reverse" begin
        start, data = Signal(), rand(Int32, 1000)
        queues = Queue.([Keel.devices(); Keel.device()])
        arrays = [KeelArray(data), (KeelArray(zero(data); on = queue) for queue in queues)...]
        for stage in length(queues):-1:1
            Keel.wait!(queues[stage], Point(start, stage))
        end
        for stage in eachindex(queues)
            Keel.enqueue_copy!(queues[stage], arrays[stage+1], arrays[stage])
            Keel.signal!(queues[stage], start, stage + 1)
        end
        @test !isready(Keel.last_point(queues[end]))
        Keel.raise!(start, 1)
        @test Array(arrays[end]) == data
    end
end

function test_launches(device)
    code = Keel.load(device, SOURCE; options = "-DEXTRA=7")
    line, mirror = Kernel(code, "line"), Kernel(code, "mirror")

    @testset "$(device.id): an array of another type is refused by name" begin
        run(x) = launch(line, x, Line(2, 0); grid = 1, workgroup = 1)
        for (data, name) in ([1.0] => "float64", Int32[1] => "int32", [(1.0, 2.0)] => "float64")
            for x in (KeelArray(data; on = device), PinnedArray(data; on = device))
                @test contains(failure(() -> run(x)), "points to float32, but the data is $name")
            end
        end
        pairs, bits = KeelArray(ComplexF32[1]; on = device), KeelArray(UInt8[0, 0, 0, 0]; on = device)
        run(pairs), run(reinterpret(Float32, bits))
        @test Array(pairs) == [9] && Array(bits) == reinterpret(UInt8, Float32[7])
    end

    @testset "$(device.id): kernels take arrays, views, structs and local memory" begin
        @test sort(Keel.kernel_names(code)) == ["line", "mirror", "numbers"]
        data = Float32.(rand(-99:99, 32, 7))
        x = KeelArray(data; on = device)
        point = launch(line, view(x, :, 2:7), Line(0.5, -3); grid = (2, 3), workgroup = (16, 2))
        wait(point)
        @test isready(point)
        @test Array(x) == [data[:, 1] 0.5f0 * data[:, 2:7] .+ 4]
        y = KeelArray{Int32}(1:64; on = device)
        launch(Queue(device), mirror, y, LocalMemory(4 * 32); grid = 2, workgroup = 32)
        @test Array(y) == [32:-1:1; 64:-1:33]
    end

    @testset "$(device.id): numbers take their parameters' types" begin
        x, numbers = KeelArray(zeros(Float32, 3); on = device), Kernel(code, "numbers")
        launch_with(values...) = launch(numbers, x, values...; grid = 1, workgroup = 1)
        launch_with(3, -7, 255, (0f0, 0f0))
        @test Array(x) == [3, -7, 255]
        launch_with(π, Int8(-1), true, (0f0, 0f0))
        @test Array(x) == [Float32(π), -1, 1]
        @test_throws "argument 2 is 1.0e300, but the kernel takes a Float32" launch_with(1e300)
        @test_throws "argument 3 is 2.0, but the kernel takes an integer" launch_with(1, 2f0)
        @test_throws "from -2147483648 to 2147483647" launch_with(1, 2^31)
        @test_throws "from 0 to 255" launch_with(1, 2, -1)
        @test_throws "a struct or a vector" launch_with(1, 2, 3, 4.0)
    end

    device["driver"] == "vulkan" && @testset "$(device.id): a number is rounded for a half" begin
        x, keep = KeelArray(Float16[0]; on = device), Kernel(Keel.load(device, HALF_SHADER))
        for (number, bits) in (3 => 0x4200, -0.1 => 0xae66, π => 0x4248, 65519 => 0x7bff,
                               1 + 2^-11 + 2^-40 => 0x3c01, Inf => 0x7c00)
            launch(keep, x, number; grid = 1)
            @test reinterpret(UInt16, Array(x)) == [bits]
        end
        @test_throws "takes a Float16" launch(keep, x, 65520; grid = 1)
    end

    @testset "$(device.id): a pinned array has a size, and its deep copy its own memory" begin
        original = PinnedArray([1, 2, 3, 4, 5]; on = device)
        deepcopy(original)[1] = 9
        @test (original, sizeof(original)) == (1:5, 40)
    end

    @testset "$(device.id): pinned arrays are copied and computed on without a wait" begin
        queue, gate = Queue(device), Signal()
        up, down = (PinnedArray(zeros(Float32, 32); on = device) for _ in 1:2)
        x = KeelArray{Float32}(undef, 32; on = queue)
        Keel.wait!(queue, Point(gate, 1))
        Keel.enqueue_copy!(queue, x, up)
        compute(array) = launch(queue, line, array, Line(2, 0); grid = 1, workgroup = (32, 1))
        done = if Keel.properties(device)["pinned_in_kernels"] == :absent
            @test is_unsupported(() -> compute(down), "pinned_in_kernels")
            compute(x)
            Keel.enqueue_copy!(queue, down, x)
        else
            Keel.enqueue_copy!(queue, down, x)
            compute(down)
        end
        up .= 1:32
        Keel.raise!(gate, 1)
        wait(done)
        @test down == 2 .* (1:32) .+ 7
        @test_throws BoundsError down[33]
        @test_throws DimensionMismatch Keel.enqueue_copy!(queue, x[1:3], up)
    end

    @testset "$(device.id): bad code and bad arguments are named" begin
        x = KeelArray(ones(Float32, 32); on = device)
        @test contains(failure(() -> Keel.load(device, SOURCE)), r"^compile_failed: .*EXTRA"s)
        @test contains(failure(() -> Keel.load_file(device, "absent.cl")), "absent.cl")
        @test startswith(failure(() -> Keel.load(device, UInt8[3, 2, 0x23, 7, 0])), "bad_code")
        @test_throws "use Keel.load_file" Keel.load(device, "kernels/saxpy.cl")
        @test contains(failure(() -> Kernel(code, "circle")), r"^not_found: .*circle")
        @test contains(failure(() -> Keel.variable(code, "absent", Int32)), r"absent|global_var")
        launch_with(arguments...) = launch(line, arguments...; grid = 1, workgroup = 32)
        @test_throws "takes 2 arguments" launch_with(x)
        @test_throws "takes a buffer" launch_with(1f0, x)
        @test_throws "cannot take a Vector{Float32}" launch_with(ones(Float32, 32), Line(1, 1))
        @test_throws "grid takes" launch(line, x, Line(1, 1); grid = -1)
        @test_throws "grid takes" launch(line, x, Line(1, 1); grid = (1, 1, 1, 1))
        launch(line, x, Line(1, 1); grid = 0, workgroup = 32)
        @test Array(x) == ones(32)
    end

    @testset "$(device.id): arrays go to and from files, and a device tells of itself" begin
        x = KeelArray{Int32}(undef, 3; on = device)
        mktemp() do path, file
            write(file, 0x00, Int32[5, 6, 7, 8])
            Keel.copy_from_file!(x, file; position = 5)
            wait(Keel.copy_to_file(file, x; position = 1))
            @test reinterpret(Int32, read(path)[2:end]) == [6, 7, 8, 8]
        end
        @test Keel.reaches(device, device)
        if haskey(Keel.properties(device), "load_percent")
            @test all(>(0), keys(Keel.processes(device)))
        else
            @test contains(failure(() -> Keel.processes(device)), "which processes")
        end
    end

    @testset "$(device.id): the exit finishes a copy to a file" begin
        program = """
            using Keel
            x, gate = KeelArray(Int32[1, 2, 3]; on = Keel.device("$(device.id)")), Keel.Signal()
            function save(turn)
                Keel.wait!(x.queue, Keel.Point(gate, turn))
                open(file -> Keel.copy_to_file(file, x; position = 12 * (turn - 1)), ARGS[1], "r+")
                Timer(_ -> Keel.raise!(gate, turn), 0.1)
            end
            atexit(() -> save(2))  # It runs after the hook that waits for the first.
            save(1)
            # A task that goes on copying must not keep Julia from exiting.
            other = KeelArray(Int32[1]; on = Keel.Queue(Keel.device("$(device.id)")))
            @async open(file -> while true; Keel.copy_to_file(file, other); sleep(0.001); end, "/dev/null", "w")
            """
        mktemp() do path, _
            run(`$(Base.julia_cmd()) --project=$(pkgdir(Keel)) -e $program $path`)
            @test reinterpret(Int32, read(path)) == [1, 2, 3, 1, 2, 3]
        end
    end

    @testset "$(device.id): a reservation grows in place, or is refused" begin
        if device["growable_memory"] == :absent
            @test contains(failure(() -> Keel.Reservation{Int32}(2, 9; on = device)), "growable_memory")
        else
            reserved = Keel.Reservation{Int32}(2, 10^7; on = device)
            copyto!(Keel.commit!(reserved, 1:2), Int32[1 3; 2 4])
            fill!(Keel.commit!(reserved, 3:10^6), 7)
            @test Array(Keel.commit!(reserved, 2:3)) == [3 7; 4 7]
            early = Keel.commit!(reserved, 1:2)
            Keel.decommit!(reserved, 2:10^7)
            @test contains(failure(() -> Array(early)), "byte 8 of a growable buffer")
            @test_throws BoundsError Keel.commit!(reserved, 0:1)
        end
    end

    @testset "$(device.id): a cancelled default queue is replaced" begin
        x, gate = KeelArray([1]; on = device), Signal()
        Keel.wait!(x.queue, Point(gate, 1))
        GC.@preserve gate Keel.cancel!(x.queue)
        @test startswith(failure(() -> Array(x)), "cancelled")
        @test Array(KeelArray([2]; on = device)) == [2]
    end
end
