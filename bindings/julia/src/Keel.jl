"Runs kernels and array code on CUDA, HSA, OpenCL and Vulkan devices, through libkeel's C API."
module Keel

# The time goes to devices and compilers, so Julia should spend little on compiling this.
Base.Experimental.@compiler_options optimize = 1 max_methods = 1

using Base.Broadcast: Broadcasted
using FileWatching: poll_fd
using Libdl: dlopen
using Serialization: Serialization, AbstractSerializer, deserialize, serialize

export KeelArray, KeelError, PinnedArray
public Device, devices, device, drivers, properties, memory_statistics, limit_memory!, trim_memory!
public Signal, Point, raise!, fail!, wait_all, wait_any
public Queue, default_queue, last_point, wait!, signal!, cancel!, wait_for_room, enqueue_copy!
public Graph, capture, is_capturing, replay
public CodeModule, Kernel, LocalMemory, load, load_file, kernel_names, variable, launch

include("c_api.jl")
include("library.jl")
include("signal.jl")
include("waiting.jl")
include("device.jl")
include("queue.jl")
include("graph.jl")
include("memory.jl")
include("array.jl")
include("copy.jl")
include("launch.jl")
include("operations.jl")
include("formula.jl")
include("broadcast.jl")
include("reduce.jl")
include("serialization.jl")
include("precompile.jl")

end
