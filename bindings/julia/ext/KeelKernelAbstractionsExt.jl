"""
Runs KernelAbstractions' `@kernel` code on a `KeelBackend`.

KernelAbstractions defines barriers, local memory and printing for the host, and expects a GPU's
compiler to replace those methods. So these kernels are inferred with an overlay method table.
"""
module KeelKernelAbstractionsExt

Base.Experimental.@compiler_options optimize = 1

using Base.Experimental: @MethodTable, @overlay
using Keel
using Keel: AtomicArray, DeviceArray, Operands, Shape
using KernelAbstractions: @index, @kernel, @localmem, @synchronize
import Adapt
import Atomix
import KernelAbstractions as KA

const CC = Core.Compiler

## The backend

"Its arrays are on the device, in its default queue."
struct Backend <: KA.GPU
    device::Union{Keel.Device,Nothing}  # With `nothing`, the one that the task has chosen.
end

Keel.KeelBackend(device::Union{Keel.Device,Nothing} = nothing) = Backend(device)

Keel.device(backend::Backend) = backend.device !== nothing ? backend.device :
    get!(Keel.device, task_local_storage(), Backend)::Keel.Device

Base.:(==)(a::Backend, b::Backend) = Keel.device(a) === Keel.device(b)
Base.hash(backend::Backend, seed::UInt) = hash(Keel.device(backend), seed)

KA.get_backend(array::KeelArray) = Backend(Keel.device(array))
KA.get_backend(array::PinnedArray) = Backend(array.device)
KA.functional(::Backend) = !isempty(Keel.devices())
KA.supports_float64(backend::Backend) = Keel.device(backend)["float64"] != :absent
KA.ndevices(::Backend) = length(Keel.devices())
KA.device(backend::Backend) = findfirst(==(Keel.device(backend)), Keel.devices())::Int

function KA.device!(backend::Backend, number::Int)
    1 <= number <= KA.ndevices(backend) || throw(ArgumentError("there is no device $number"))
    task_local_storage(Backend, Keel.devices()[number])
    return nothing
end

function KA.allocate(backend::Backend, ::Type{T}, dims::Tuple; unified::Bool = false) where {T}
    unified && throw(ArgumentError("a KeelBackend has no unified memory"))
    return KeelArray{T}(undef, map(Int, dims); on = Keel.device(backend))
end

KA.copyto!(::Backend, target::AbstractArray, source::AbstractArray) = copyto!(target, source)

# A kernel runs on the queue of its arrays, which need not be the default one.
function KA.synchronize(backend::Backend)
    queues = get(task_local_storage(), Keel.Queue, Set{Keel.Queue}())::Set{Keel.Queue}
    for queue in filter(queue -> queue.device === Keel.device(backend), queues)
        wait(pop!(queues, queue))
    end
    wait(Keel.default_queue(Keel.device(backend)))
end

Adapt.adapt_storage(backend::Backend, array::Array) = KeelArray(array; on = Keel.device(backend))
Adapt.adapt_storage(::Backend, array::KeelArray) = array
Adapt.adapt_storage(::KA.CPU, array::KeelArray) = Array(array)
Adapt.adapt_storage(::Type{KeelArray}, array::Array) = KeelArray(array)
Adapt.adapt_storage(::Type{<:KeelArray{T}}, array::Array) where {T} = KeelArray{T}(array)

# A struct's own rule for Adapt comes first. Keel then converts what that has left.
Adapt.adapt_storage(operands::Operands, array::Keel.InBuffer) = Keel.to_device(operands, array)

## Launching

KA.mkcontext(kernel::KA.Kernel{Backend}, ndrange, iterspace) =
    KA.CompilerMetadata{KA.ndrange(kernel),KA.DynamicCheck}(ndrange, iterspace)

KA.argconvert(::KA.Kernel{Backend}, argument) = converted(Operands(), argument)

converted(operands::Operands, x) = Keel.to_device(operands, Adapt.adapt(operands, x))

# At most `most` work-items, which fill the first axes first.
function workgroup_for(ndrange::Tuple, most::Int)
    isempty(ndrange) && return ()
    size = clamp(Int(first(ndrange)), 1, most)
    return (size, workgroup_for(Base.tail(ndrange), most ÷ size)...)
end

as_tuple(sizes) = sizes isa Integer ? (sizes,) : sizes

function KA.launch_config(kernel::KA.Kernel{Backend}, ndrange, workgroupsize, most::Int = 256)
    ndrange, workgroupsize = as_tuple(ndrange), as_tuple(workgroupsize)
    is_static = KA.ndrange(kernel) <: KA.StaticSize
    sizes = is_static ? KA.NDIteration.get(KA.ndrange(kernel)) : ndrange
    if KA.workgroupsize(kernel) <: KA.DynamicSize && workgroupsize === nothing && sizes !== nothing
        workgroupsize = workgroup_for(sizes, most)
    end
    iterspace, dynamic = KA.partition(kernel, ndrange, workgroupsize)
    return is_static ? nothing : ndrange, workgroupsize, iterspace, dynamic
end

"An argument that goes through Adapt on its way to the device."
struct Adapted{X}
    x::X
end

Keel.to_device(operands::Operands, (; x)::Adapted) = converted(operands, x)

adapted(x) = Adapted(x)
adapted(::Type{T}) where {T} = Keel.as_argument(T)

function (kernel::KA.Kernel{Backend})(arguments::Vararg{Any,N}; ndrange = nothing,
                                      workgroupsize = nothing) where {N}
    most = 256
    while true
        sizes, _, iterspace, _ = KA.launch_config(kernel, ndrange, workgroupsize, most)
        groups, items = length(KA.blocks(iterspace)), length(KA.workitems(iterspace))
        groups == 0 && return nothing
        call = (run_kernel, adapted(kernel.f), KA.mkcontext(kernel, sizes, iterspace),
                map(adapted, arguments)...)
        prepared = Keel.prepare(Operands(), Keel.device(kernel.backend), Interpreter, call)
        limit = prepared.compiled.max_workgroup_size
        items > limit && most > limit && (most = limit; continue)  # Choose a smaller workgroup.
        Keel.launch_call(prepared, Keel.shape_for_groups(groups, items))
        queue = prepared.queue
        queue === queue.device.queue ||
            push!(get!(Set{Keel.Queue}, task_local_storage(), Keel.Queue)::Set{Keel.Queue}, queue)
        return nothing
    end
end

## In a kernel

@MethodTable OVERLAYS

struct Interpreter <: CC.AbstractInterpreter
    world::UInt
    cache::Vector{CC.InferenceResult}
end

Interpreter(world::UInt) = Interpreter(world, CC.InferenceResult[])

CC.InferenceParams(::Interpreter) = CC.InferenceParams(; force_enable_inference = true)
CC.OptimizationParams(::Interpreter) = CC.OptimizationParams(; inlining = true)
CC.get_inference_world(interpreter::Interpreter) = interpreter.world
CC.get_inference_cache(interpreter::Interpreter) = interpreter.cache
CC.cache_owner(::Interpreter) = OVERLAYS
CC.method_table(interpreter::Interpreter) = CC.OverlayMethodTable(interpreter.world, OVERLAYS)

# The workgroups lie in rows, of which the last may have a few to spare.
@inline group_index() = group_id(1) + (group_id(2) - 1) * group_count(1)

@inline function run_kernel(f::F, context, arguments::Vararg{Any,N}) where {F,N}
    group_index() <= length(KA.blocks(KA.__iterspace(context))) && f(context, arguments...)
    return nothing
end

@inline position_in(indices, index::Int) = Keel.position_of(CartesianIndex, size(indices), index)

@overlay OVERLAYS KA.__index_Local_Linear(context) = local_id()
@overlay OVERLAYS KA.__index_Group_Linear(context) = group_index()
@overlay OVERLAYS @inline KA.__index_Local_Cartesian(context) =
    position_in(KA.workitems(KA.__iterspace(context)), local_id())
@overlay OVERLAYS @inline KA.__index_Group_Cartesian(context) =
    position_in(KA.blocks(KA.__iterspace(context)), group_index())
@overlay OVERLAYS @inline KA.__index_Global_Cartesian(context) = KA.expand(
    KA.__iterspace(context), KA.__index_Group_Cartesian(context), KA.__index_Local_Cartesian(context))
@overlay OVERLAYS @inline KA.__index_Global_Linear(context) =
    @inbounds LinearIndices(KA.__ndrange(context))[KA.__index_Global_Cartesian(context)]
@overlay OVERLAYS @inline KA.__validindex(context) =
    KA.__index_Global_Cartesian(context) in KA.__ndrange(context)

@overlay OVERLAYS @inline KA.SharedMemory(::Type{T}, ::Val{dims}, ::Val) where {T,dims} =
    local_array(T, dims)
@overlay OVERLAYS @inline KA.Scratchpad(context, ::Type{T}, ::Val{dims}) where {T,dims} =
    private_array(T, dims)
@overlay OVERLAYS @inline KA.__synchronize() = barrier()
@overlay OVERLAYS @inline KA.__print(items...) = Keel.builtin(:print, Nothing, map(printed, items)...)

printed(::Val{literal}) where {literal} = literal
printed(item) = item

const Element = Atomix.IndexableRef{<:AtomicArray}

order_name(order) =
    order === Atomix.monotonic ? :monotonic :
    order === Atomix.acquire ? :acquire : order === Atomix.release ? :release :
    order === Atomix.acq_rel ? :acquire_release : :sequentially_consistent

# Atomix has checked the indices when it made the reference.
@inline Atomix.get(at::Element, order) =
    @inbounds Base.getindex_atomic(at.data, order_name(order), at.indices...)
@inline Atomix.set!(at::Element, x, order) =
    @inbounds Base.setindex_atomic!(at.data, order_name(order), x, at.indices...)
@inline Atomix.modify!(at::Element, op::F, x, order) where {F} =
    @inbounds Base.modifyindex_atomic!(at.data, order_name(order), op, x, at.indices...)
@inline Atomix.replace!(at::Element, expected, desired, order, failure_order) =
    @inbounds Base.replaceindex_atomic!(at.data, order_name(order), order_name(failure_order),
                                        expected, desired, at.indices...)

## Julia's compiler is compiled again for each type of interpreter, so do that ahead.

@kernel function sample!(out, x)
    i, tile = @index(Global), @localmem(Float32, 4)
    tile[@index(Local)] = x[i]
    @synchronize()
    for k in 1:length(tile)
        out[i] += sqrt(tile[k])
    end
end

if Base.generating_output()
    let kernel = sample!(Backend(nothing), 4), Array = DeviceArray{Float32,1,:global}
        ndrange, _, iterspace, _ = KA.launch_config(kernel, 8, nothing)
        Context = typeof(KA.mkcontext(kernel, ndrange, iterspace))
        Keel.translate(Tuple{typeof(run_kernel),typeof(kernel.f),Context,Array,Array},
                       Base.get_world_counter(), Interpreter)
    end
end

end
