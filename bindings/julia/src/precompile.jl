# Compiles ahead what a first kernel and a first broadcast need. No device may be opened here.

function sample_kernel(out, x, scale, table)
    tile, i = local_array(Float32, 4), local_id()
    tile[i] = scale * x[global_id()] ÷ 2 + sin(x[i]) + out[i, 2]
    barrier()
    total = 0f0
    for j in 1:length(x)
        found = j > 2 ? nothing : tile[j]
        found === nothing || (total = muladd(found, table[j], total))
    end
    @atomic out[div(i, Int32(size(out, 2)))] += ifelse(i > 1, sqrt(total), 1)
    @keel_println("total ", total)
end

if Base.generating_output()
    let
        array(T, N) = DeviceArray{T,N,:global}
        source(types...) =
            translate(Tuple{types...}, Base.get_world_counter(), Compiler.native_interpreter)
        sample = source(typeof(sample_kernel), array(Float32, 2), array(Float32, 1), Float32,
                        NTuple{2,Float32})
        Compiler.is_current(sample.dependencies, Base.get_world_counter())
        Compiler.exception_of(sample.sites[1], Base.zeros(UInt64, 8))
        Compiler.stack_frames(sample.sites[1].calls)
        Tree = Fused{typeof(+),Tuple{array(Float32, 1),Int}}
        for Position in (Linear, CartesianIndex)
            source(typeof(broadcast_kernel), TypeArgument{Position}, array(Float32, 1), Tree)
        end
        Sum = Tuple{typeof(load_total),typeof(combine_totals),typeof(store_total),
                    TypeArgument{Float32},typeof(identity),typeof(Base.add_sum)}
        item = Pair{String,Any}("item", Float32)
        translate_steps(Sum, Base.get_world_counter(),
                        [Step([item], Float32), Step([item, item], Float32), Step([item], Float32)])
        vector = KeelArray{Float32,1}
        Row = SubArray{Float32,1,vector,Tuple{StepRange{Int,Int}},true}
        precompile(launch_function, (Nothing, Shape, Tuple{typeof(sample_kernel),vector,Row}))
        macroexpand(Keel, :(@keel grid = 1 workgroup = 2 sample_kernel(x)))
    end
    precompile(device, ())
    precompile(device, (String,))
    precompile(wait, (Point,))
    precompile(watch, (Watcher,))
    precompile(KeelArray, (Vector{Float32},))
    precompile(Array, (KeelArray{Float32,1},))
    precompile(Shape, (Int, Int, Int))
    precompile(queue_for, (Operands, Nothing))
    precompile(kernel_for, (Device, Any, Any, Bool))
    precompile(launch_call, (Queue, JuliaKernel, Operands, Any, Shape))
    precompile(map_and_reduce, (Any, Any, Vector{Any}, Any, Any))
    precompile(launch_operands, (Queue, Kernel, Vector{Any}, Shape))
end
