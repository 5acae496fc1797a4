# Launching a Julia function. Only the conversion of the arguments is compiled for each type of call.

"The queue of a launch: the one that is given, or that of its first array, or the default."
function queue_for(operands::Operands, on::Union{Queue,Device,Nothing})
    on isa Device && use_device!(operands, on)
    queue = on isa Queue ? on : !isempty(operands.queues) ? first(operands.queues)::Queue :
            default_queue(operands.device === nothing ? device() : operands.device)
    use_device!(operands, queue.device)
    return queue
end

# For a call with more numbers than a kernel can have parameters.
function spill!(operands::Operands, queue::Queue, start::Pointer, bytes::Int)
    staged = PinnedArray{UInt8}(undef, bytes; on = queue.device)
    GC.@preserve staged unsafe_copyto!(staged.start, Ptr{UInt8}(start), bytes)
    copy = KeelArray{UInt8}(undef, bytes; on = queue)
    enqueue_copy!(queue, copy, staged)
    push!(operands.buffers, copy.buffer)
    return copy.buffer
end

# Each branch writes its own argument. One that is chosen first and then copied takes twice as long.
@inline function describe!(at::Ptr{C.keel_argument_t}, kind::UInt32; value::Pointer = C_NULL,
                           buffer::Pointer = C_NULL, offset::UInt64 = UInt64(0), size::Integer = 0)
    unsafe_store!(at, C.keel_argument_t(kind, 0, value, buffer, offset, size % UInt64, 0, 0))
    return nothing
end

@inline function enqueue_call(queue::Queue, compiled::JuliaKernel,
                              arguments::Vector{C.keel_argument_t}, shape::Shape)
    (; services) = compiled
    extensions = services === nothing ? C_NULL : pointer_from_objref(services)
    # The local memory has gone in an argument, which every device takes.
    plain = Shape(shape.dimensions, shape.grid, shape.workgroup, 0)
    point = Point(queue.timeline, enqueue_launch(queue, compiled.kernel, arguments, plain, extensions))
    compiled.can_throw && expect_report!(point, report_of(queue))
    services === nothing || serve_at_exit!(point)
    return point.value
end

# `memory` is a CallMemory. This is compiled once, whatever the call's types.
Base.@nospecializeinfer function launch_call(queue::Queue, compiled::JuliaKernel, operands::Operands,
                                             @nospecialize(memory), shape::Shape)
    (; parameters) = compiled.translation
    (; arguments, numbers) = operands
    start = ccall(:jl_value_ptr, Pointer, (Any,), memory)
    length(arguments) == length(parameters) || resize!(arguments, length(parameters))
    numbers[1], numbers[2] = compiled.number, shape.local_bytes
    GC.@preserve memory compiled operands begin
        for (index, (; kind, offset, size)) in enumerate(parameters)
            at, from = pointer(arguments, index), start + offset
            if kind === :value
                describe!(at, C.KEEL_ARGUMENT_VALUE; value = from, size)
            elseif kind === :buffer
                buffer, first_byte = unsafe_load(Ptr{Tuple{Pointer,UInt64}}(from))
                describe!(at, C.KEEL_ARGUMENT_BUFFER; buffer, offset = first_byte)
            elseif kind === :report
                describe!(at, C.KEEL_ARGUMENT_BUFFER; buffer = report_of(queue).pointer)
            elseif kind === :number || kind === :local_bytes
                value = Pointer(pointer(numbers, kind === :number ? 1 : 2))
                describe!(at, C.KEEL_ARGUMENT_VALUE; value, size = 8)
            elseif kind === :local
                describe!(at, C.KEEL_ARGUMENT_LOCAL; size = max(shape.local_bytes, 8))
            else
                spilled = spill!(operands, queue, start, Core.sizeof(memory))
                describe!(at, C.KEEL_ARGUMENT_BUFFER; buffer = spilled.pointer)
            end
        end
        launched = in_turn(() -> enqueue_call(queue, compiled, arguments, shape), queue,
                           operands.queues)
    end
    recycle!(operands)
    return launched
end

"A call that is ready to be launched."
struct PreparedCall
    queue::Queue
    compiled::JuliaKernel
    operands::Operands
    memory::Any
end

# `call` is the function and its arguments, each through `as_argument`.
function prepare(operands::Operands, on, interpreter::I, call::Tuple) where {I}
    converted = device_call(operands, call)
    queue = queue_for(operands, on)
    compiled = kernel_for(queue.device, typeof(converted), interpreter, operands.is_small)
    return PreparedCall(queue, compiled, operands, CallMemory(converted))
end

launch_call((; queue, compiled, operands, memory)::PreparedCall, shape::Shape) =
    launch_call(queue, compiled, operands, memory, shape)

is_small((; grid, workgroup)::Shape) =
    all(axis -> widemul(grid[axis], max(workgroup[axis], 0x1)) < Compiler.SMALL, (1, 2, 3))

launch_function(on, shape::Shape, call::Tuple) =
    launch_call(prepare(Operands(is_small(shape)), on, Compiler.native_interpreter, call), shape)

"""
What `@keel launch = false f(arguments...)` gives. Call it as `kernel(arguments...; grid, workgroup,
local_bytes, on)` to launch `f`.
"""
struct CompiledFunction{F,On}
    f::F
    on::On
    max_workgroup_size::Int
end

function compile_function(on, call::Tuple)
    (; compiled) = prepare(Operands(), on, Compiler.native_interpreter, call)
    return CompiledFunction(first(call), on, compiled.max_workgroup_size)
end

(kernel::CompiledFunction)(arguments::Vararg{Any,N}; grid = 1, workgroup = 1,
                           local_bytes::Integer = 0, on = kernel.on) where {N} =
    launch_function(on, Shape(grid, workgroup, local_bytes),
                    (kernel.f, map(as_argument, arguments)...))

"The most work-items that a workgroup of this kernel can have."
max_workgroup_size(kernel::CompiledFunction) = kernel.max_workgroup_size

# Array operations have a work-item for each of `count` items, and a few to spare.

@inline item_index() = global_id(1) + (global_id(2) - 1) * global_size(1)

function shape_for_groups(groups::Int, workgroup::Int)
    rows = max(cld(groups, 65535), 1)  # Every device takes that many in a row.
    return Shape((cld(groups, rows), rows), workgroup)
end

function launch_items(queue::Queue, count::Int, call::Tuple)
    prepared = prepare(Operands(), queue, Compiler.native_interpreter, call)
    workgroup = min(256, prepared.compiled.max_workgroup_size)
    return launch_call(prepared, shape_for_groups(cld(count, workgroup), workgroup))
end

"""
    KeelBackend(device = nothing)

The backend for KernelAbstractions, which must be loaded. Without a device, it takes the one that
`KernelAbstractions.device!` has chosen in this task, or else `Keel.device()`.
"""
function KeelBackend end
