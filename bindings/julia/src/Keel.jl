"Runs kernels and array code on CUDA, HSA, OpenCL and Vulkan devices, through libkeel's C API."
module Keel

# The time goes to devices and compilers, so Julia should spend little on compiling this.
Base.Experimental.@compiler_options optimize = 1 max_methods = 1

using Base.Broadcast: Broadcasted
using FileWatching: poll_fd
using Libdl: dlopen, dlpath
using LinearAlgebra: LinearAlgebra, Adjoint, Diagonal, Transpose
using Random: Random, AbstractRNG
using Serialization: Serialization, AbstractSerializer, deserialize, serialize

export KeelArray, KeelBackend, KeelError, PinnedArray
export @keel, @keel_source, @keel_print, @keel_println
export global_id, local_id, group_id, global_size, local_size, group_count, barrier, memory_fence
export local_array, dynamic_local_array, private_array
export subgroup_size, subgroup_count, subgroup_id, subgroup_lane, subgroup_barrier, subgroup_any,
       subgroup_all, subgroup_ballot, subgroup_shuffle, subgroup_shuffle_up, subgroup_shuffle_down,
       subgroup_shuffle_xor, subgroup_scan, subgroup_reduce
public DeviceArray, KernelTrace, kernel_trace, max_workgroup_size, to_device, call_host, rsqrt
public Associative, zeros, ones, rand, randn
public Device, devices, device, drivers, properties, memory_statistics, limit_memory!, trim_memory!
public processes, reaches, copy_from_file!, copy_to_file, Reservation, commit!, decommit!
public Signal, Point, raise!, fail!, wait_all, wait_any
public Queue, default_queue, last_point, wait!, signal!, cancel!, wait_for_room, enqueue_copy!
public Graph, capture, is_capturing, replay
public CodeModule, Kernel, LocalMemory, load, load_file, kernel_names, variable, launch

# Base's functions of these names are hidden here, since Keel has its own.
function zeros end
function ones end
function rand end
function randn end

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
include("exit.jl")
include("files.jl")
include("reservation.jl")
include("launch.jl")
include("kernel/builtin.jl")
include("kernel/work_items.jl")
include("kernel/subgroups.jl")
include("kernel/arrays.jl")
include("kernel/atomics.jl")
include("kernel/host.jl")
include("kernel/substitutes.jl")
include("kernel/wide.jl")
include("arguments.jl")
include("compiler/Compiler.jl")
include("julia_kernel.jl")
include("julia_launch.jl")
include("reports.jl")
include("services.jl")
include("macros.jl")
include("primitives/layout.jl")
include("primitives/calls.jl")
include("primitives/formula.jl")
include("operations/views.jl")
include("operations/broadcast.jl")
include("operations/indexing.jl")
include("operations/rearrange.jl")
include("operations/reduce.jl")
include("operations/accumulate.jl")
include("operations/sort.jl")
include("operations/random.jl")
include("operations/linear_algebra.jl")
include("serialization.jl")
include("precompile.jl")

end
