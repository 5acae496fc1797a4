# Kernels in Julia against their twins in CUDA C++, and a launch from Julia against one from C.
# Usage: julia --project=bindings/julia kernels.jl [DEVICE...]. It needs cc.
#
# nvcc builds the twins, which run on the first CUDA device. Without one, the sizes are small and
# the speeds are NaN. Each result is checked.

using Keel, Printf

# Each kernel is measured with `@inbounds`, as its twin has no checks, and also without.
macro both(definition)
    signature, body = definition.args
    checked = Expr(:call, Symbol(:checked_, signature.args[1]), signature.args[2:end]...)
    esc(:($(Expr(:function, signature, :(@inbounds $body))); $(Expr(:function, checked, body))))
end

@both function saxpy!(y, a, x)
    i = global_id()
    i <= length(y) && (y[i] = muladd(a, x[i], y[i]))
end

@both function stencil!(out, u)
    i, j = global_id(1), global_id(2)
    1 < i < size(u, 1) && 1 < j < size(u, 2) || return
    around = u[i-1, j] + u[i+1, j] + u[i, j-1] + u[i, j+1]
    out[i, j] = muladd(0.1f0, muladd(-4, u[i, j], around), u[i, j])
end

@both function nbody!(forces, bodies)
    tile, own = local_array(NTuple{4,Float32}, 256), bodies[global_id()]
    x = y = z = 0f0
    for start in 0:256:length(bodies)-1
        tile[local_id()] = bodies[start+local_id()]
        barrier()
        for k in 1:256
            other = tile[k]
            dx, dy, dz = other[1] - own[1], other[2] - own[2], other[3] - own[3]
            inverse = Keel.rsqrt(muladd(dx, dx, muladd(dy, dy, muladd(dz, dz, 0.01f0))))
            pull = other[4] * inverse * inverse * inverse
            x, y, z = muladd(dx, pull, x), muladd(dy, pull, y), muladd(dz, pull, z)
        end
        barrier()
    end
    forces[global_id()] = (x, y, z, 0f0)
end

@both function matmul!(c, a, b)
    left, right = local_array(Float32, 16, 16), local_array(Float32, 16, 16)
    x, y, i, j = local_id(1), local_id(2), global_id(1), global_id(2)
    total = 0f0
    for start in 0:16:size(a, 2)-1
        left[x, y] = a[i, start+y]
        right[x, y] = b[start+x, j]
        barrier()
        for k in 1:16
            total = muladd(left[x, k], right[k, y], total)
        end
        barrier()
    end
    c[i, j] = total
end

"Numbers from 0 to 1 that are the same on every device."
pattern(device, seed::Int, dims::Int...) = map!(
    i -> Float32((i * 7919 + seed) % 1024) / 1024, KeelArray{Float32}(undef, dims; on = device),
    LinearIndices(dims))

function cases(is_large::Bool)
    count, side, bodies, rows = is_large ? (1 << 28, 8192, 1 << 17, 4096) : (1 << 16, 256, 512, 64)
    quads(device, seed) = reinterpret(NTuple{4,Float32}, pattern(device, seed, 4bodies))
    return [
        (name = "saxpy", kernels = (saxpy!, checked_saxpy!), size = count, grid = count ÷ 256,
         workgroup = 256, arguments = on -> (pattern(on, 1, count), 0.5f0, pattern(on, 2, count))),
        (name = "stencil", kernels = (stencil!, checked_stencil!), size = side,
         grid = (side ÷ 32, side ÷ 8), workgroup = (32, 8),
         arguments = on -> (pattern(on, 1, side, side), pattern(on, 2, side, side))),
        (name = "nbody", kernels = (nbody!, checked_nbody!), size = bodies, grid = bodies ÷ 256,
         workgroup = 256, arguments = on -> (quads(on, 1), quads(on, 2))),
        (name = "matmul", kernels = (matmul!, checked_matmul!), size = rows,
         grid = (rows ÷ 16, rows ÷ 16), workgroup = (16, 16),
         arguments = on -> ntuple(seed -> pattern(on, seed, rows, rows), 3))]
end

median(times::Vector{Float64}) = sort(times)[cld(end, 2)]

"A sample of the first result, and the seconds of one launch: the median of 7 rounds of 5."
function measure(launch, arguments::Tuple)
    launch(arguments...)
    result = vec(reinterpret(Float32, arguments[1]))
    sample = Array(result[1:cld(end, 9973):end])
    return sample, median([@elapsed((foreach(_ -> launch(arguments...), 1:5); wait(result))) / 5
                           for _ in 1:7])
end

function twins_on(cuda, folder::String)
    cubin = joinpath(folder, "kernels.cubin")
    run(`nvcc -O3 -cubin -arch=$(cuda["target"]) $(joinpath(@__DIR__, "kernels.cu")) -o $cubin`)
    return Keel.load_file(cuda, cubin)
end

function compare_kernels(devices::Vector{Keel.Device}, folder::String)
    at = findfirst(device -> device["driver"] == "cuda", Keel.devices())
    twins = at === nothing ? nothing : twins_on(Keel.devices()[at], folder)
    println("kernel    device       twin, ms  Julia, ms  speed  checked, ms  speed")
    for (; name, kernels, size, grid, workgroup, arguments) in cases(twins !== nothing)
        expected, twin_time = nothing, NaN
        if twins !== nothing
            twin = Keel.Kernel(twins, name)
            expected, twin_time = measure(arguments(twins.device)) do given...
                Keel.launch(twin, given..., Int32(size); grid, workgroup)
            end
        end
        for device in devices
            times = map(kernels) do f
                sample, time = measure(arguments(device)) do given...
                    @keel grid workgroup f(given...)
                end
                expected = something(expected, sample)
                isapprox(sample, expected; rtol = 1e-4) || error("$f is wrong on $(device.id)")
                time
            end
            @printf("%-10s%-10s%11.3f%11.3f%7.2f%13.3f%7.2f\n", name, device.id, 1000twin_time,
                    1000times[1], twin_time / times[1], 1000times[2], twin_time / times[2])
            flush(stdout)
            GC.gc()
        end
    end
end

const SAXPY = """
    kernel void saxpy(global float* y, float a, global const float* x, int count) {
      const int i = get_global_id(0);
      if (i < count) y[i] = a * x[i] + y[i];
    }"""

launch_many(f::F, y, x, count::Int) where {F} =
    foreach(index -> @keel(workgroup = 32, f(y, Float32(index), x)), 1:count)

function compare_launches(devices::Vector{Keel.Device}, folder::String; count::Int = 10_000)
    library, headers = joinpath(folder, "launches.so"), joinpath(@__DIR__, "..", "..", "..", "hal")
    keel = Libc.Libdl.dlpath(Keel.libkeel)
    run(`cc -O2 -shared -fPIC -I$headers $(joinpath(@__DIR__, "launches.c")) $keel -o $library`)
    in_c = Libc.Libdl.dlsym(Libc.Libdl.dlopen(library), :launch_many)
    println("\nµs for each of $count launches and a wait, the median of 15 rounds that take turns")
    println("device          C    Julia  ratio  checked  ratio")
    for device in devices
        y, x = pattern(device, 1, 1), pattern(device, 2, 1)
        kernel = Keel.Kernel(Keel.load(device, SAXPY))
        contenders = (
            () -> Keel.check(@ccall gc_safe = true $in_c(
                y.queue::Ptr{Cvoid}, kernel::Ptr{Cvoid}, y.buffer::Ptr{Cvoid}, x.buffer::Ptr{Cvoid},
                count::Cint)::Int32),
            () -> launch_many(saxpy!, y, x, count), () -> launch_many(checked_saxpy!, y, x, count))
        rounds = [[@elapsed((launch(); wait(y))) for launch in contenders] for _ in 0:15][2:end]
        c, julia, checked = (median(getindex.(rounds, i)) / count * 1e6 for i in 1:3)
        @printf "%-10s%7.2f%9.2f%7.2f%9.2f%7.2f\n" device.id c julia julia / c checked checked / c
    end
end

mktempdir() do folder
    devices = isempty(ARGS) ? Keel.devices() : Keel.device.(ARGS)
    compare_kernels(devices, folder)
    compare_launches(devices, folder)
end
