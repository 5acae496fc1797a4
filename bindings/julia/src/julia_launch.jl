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

value_argument(value::Pointer, size::Int) =
    C.keel_argument_t(; kind = C.KEEL_ARGUMENT_VALUE, value, size)
buffer_argument(buffer::Pointer, offset::UInt64 = UInt64(0)) =
    C.keel_argument_t(; kind = C.KEEL_ARGUMENT_BUFFER, buffer, offset)

function enqueue_call(queue::Queue, compiled::JuliaKernel, arguments::Vector{C.keel_argument_t},
                      shape::Shape)
    (; services) = compiled
    extensions = services === nothing ? C_NULL : pointer_from_objref(services)
    # The local memory has gone in an argument, which every device takes.
    plain = Shape(shape.dimensions, shape.grid, shape.workgroup, 0)
    point = Point(queue.timeline, enqueue_launch(queue, compiled.kernel, arguments, plain, extensions))
    compiled.can_throw && expect_report!(point, report_of(queue))
    services === nothing || expect_services!(point)
    return point.value
end

# `memory` is a CallMemory. This is compiled once, whatever the call's types.
Base.@nospecializeinfer function launch_call(queue::Queue, compiled::JuliaKernel, operands::Operands,
                                             @nospecialize(memory), shape::Shape)
    (; parameters) = compiled.translation
    start = ccall(:jl_value_ptr, Pointer, (Any,), memory)
    arguments, numbers = resize!(operands.arguments, length(parameters)), operands.numbers
    numbers[1], numbers[2] = compiled.number, shape.local_bytes
    report = compiled.can_throw ? report_of(queue) : nothing
    GC.@preserve memory compiled operands report begin
        for (index, (; kind, offset, size)) in enumerate(parameters)
            at = start + offset
            arguments[index] =
                kind === :value       ? value_argument(at, size) :
                kind === :buffer      ? buffer_argument(unsafe_load(Ptr{Tuple{Pointer,UInt64}}(at))...) :
                kind === :report      ? buffer_argument((report::Report).pointer) :
                kind === :number      ? value_argument(Pointer(pointer(numbers, 1)), 8) :
                kind === :local_bytes ? value_argument(Pointer(pointer(numbers, 2)), 8) :
                kind === :local       ? argument(LocalMemory(max(shape.local_bytes, 8)), nothing) :
                buffer_argument(spill!(operands, queue, start, Core.sizeof(memory)).pointer)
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
