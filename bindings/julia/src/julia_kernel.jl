# Compiling and launching Julia functions.
#
# A device keeps a kernel for each combination of a function and its arguments' types. Julia counts
# every definition of a method as a new "world". In a new world, a launch first checks that nothing
# which the kernel was made from has been redefined.

using .Compiler: Translation

mutable struct JuliaKernel
    const kernel::Kernel
    const translation::Translation
    const number::UInt32  # Its position in `translations`.
    const max_workgroup_size::Int
    const can_throw::Bool
    const services::Union{Base.RefValue{C.keel_launch_services_t},Nothing}
    @atomic world::UInt  # The last in which it was found to be current.
end

# A kernel that throws or prints names itself by its position here, perhaps after it was replaced.
const translations = Base.Lockable(Translation[])

translation_numbered(number::Integer) = @lock translations translations[][number]

# The world in which the package was loaded. In it, the compiler's precompiled code stays valid
# whatever other packages define.
const compiler_world = Ref(typemax(UInt))

function translate(@nospecialize(Call), world::UInt, @nospecialize(interpreter))
    own = interpreter === Compiler.native_interpreter ? min(compiler_world[], world) : world
    return Base.invoke_in_world(own, Compiler.translate, Call, world, interpreter)::Translation
end

function load_translation(device::Device, (; source)::Translation)
    if contains(source, "double") && device["float64"] == :absent
        unsupported("$(device.id) has no Float64. Use Float32, in constants too: 0.5f0.")
    end
    if contains(source, "keel_call_host") && device["host_calls"] == :absent
        unsupported("$(device.id) lacks the capability \"host_calls\"")
    end
    # These are quicker in OpenCL C 3.0. A fence that follows only a throw does not matter.
    wants_3 = contains(source, r"add_to_|device_fence\(\);(?!\n *atomic_xchg\(v\d+ \+ 0, site)")
    options = wants_3 && device["ordered_atomics"] != :absent ? "-w -cl-std=CL3.0" : "-w"
    try
        return load(device, source; options = options * " -cl-fp32-correctly-rounded-divide-sqrt")
    catch cause  # OpenCL lets a vendor refuse that option.
        cause isa KeelError && cause.status == :compile_failed || rethrow()
    end
    return load(device, source; options)
end

function JuliaKernel(device::Device, translation::Translation, world::UInt)
    kernel = Kernel(load_translation(device, translation))
    largest = (@result C.keel_kernel_info_t keel_kernel_info(kernel::Pointer)).max_workgroup_size
    number = @lock translations length(push!(translations[], translation))
    return JuliaKernel(
        kernel, translation, number, min(largest, device["max_workgroup_size"]::Int),
        any(parameter -> parameter.kind === :report, translation.parameters),
        isempty(translation.messages) ? nothing : Ref(services_for(translation, number)), world)
end

function kernel_for(device::Device, @nospecialize(Call), @nospecialize(interpreter))
    world = Base.tls_world_age()
    found = @lock device.lock get(device.kernels, Call, nothing)
    if found isa JuliaKernel
        (@atomic :monotonic found.world) == world && return found
        if Compiler.is_current(found.translation.dependencies, world)
            @atomic :monotonic found.world = world
            return found
        end
    end
    compiled = JuliaKernel(device, translate(Call, world, interpreter), world)
    @lock device.lock device.kernels[Call] = compiled
    return compiled
end

"The queue of a launch: the one that is given, or that of its first array, or the default."
function queue_for(operands::Operands, on::Union{Queue,Device,Nothing})
    on isa Device && use_device!(operands, on)
    queue = on isa Queue ? on : operands.queue !== nothing ? operands.queue :
            default_queue(operands.device === nothing ? device() : operands.device)
    use_device!(operands, queue.device)
    return queue
end

function spilled(queue::Queue, start::Pointer, bytes::Int)
    staged = PinnedArray{UInt8}(undef, bytes; on = queue.device)
    GC.@preserve staged unsafe_copyto!(staged.start, Ptr{UInt8}(start), bytes)
    copy = KeelArray{UInt8}(undef, bytes; on = queue)
    enqueue_copy!(queue, copy, staged)
    return copy.buffer
end

# `memory` is a CallMemory. This is compiled once, whatever the call's types.
Base.@nospecializeinfer function launch_call(queue::Queue, compiled::JuliaKernel, operands::Operands,
                                             @nospecialize(memory), shape::Shape)
    start = ccall(:jl_value_ptr, Pointer, (Any,), memory)
    (; parameters) = compiled.translation
    arguments = Vector{C.keel_argument_t}(undef, length(parameters))
    numbers = Ref((UInt64(compiled.number), UInt64(shape.local_bytes)))
    value(at::Pointer, size::Int) = C.keel_argument_t(; kind = C.KEEL_ARGUMENT_VALUE, value = at, size)
    buffer(handle::Pointer, offset::UInt64 = UInt64(0)) =
        C.keel_argument_t(; kind = C.KEEL_ARGUMENT_BUFFER, buffer = handle, offset)
    report = compiled.can_throw ? report_of(queue) : nothing
    GC.@preserve memory numbers compiled operands report begin
        for (index, (; kind, offset, size)) in enumerate(parameters)
            at = start + offset
            arguments[index] =
                kind === :value ? value(at, size) :
                kind === :buffer ? buffer(unsafe_load(Ptr{Pointer}(at)), unsafe_load(Ptr{UInt64}(at), 2)) :
                kind === :report ? buffer((report::Report).pointer) :
                kind === :number ? value(pointer_from_objref(numbers), 8) :
                kind === :local_bytes ? value(pointer_from_objref(numbers) + 8, 8) :
                kind === :local ? argument(LocalMemory(max(shape.local_bytes, 8)), nothing) :
                buffer((last(push!(operands.used, spilled(queue, start, Core.sizeof(memory))))::Buffer).pointer)
        end
        (; services) = compiled
        extensions = services === nothing ? C_NULL : pointer_from_objref(services)
        plain = Shape(shape.dimensions, shape.grid, shape.workgroup, 0)
        return in_turn(queue, operands.used) do
            point = Point(queue.timeline,
                          enqueue_launch(queue, compiled.kernel, arguments, plain, extensions))
            report === nothing || expect_report!(point, report)
            services === nothing || expect_services!(point)
            point.value
        end
    end
end

"A call that is ready to be launched."
struct PreparedCall
    queue::Queue
    compiled::JuliaKernel
    operands::Operands
    memory::Any
end

@inline function prepare(on, interpreter::I, call::Vararg{Any,N}) where {I,N}
    operands = Operands()
    converted = device_call(operands, call...)
    queue = queue_for(operands, on)
    compiled = kernel_for(queue.device, typeof(converted), interpreter)
    return PreparedCall(queue, compiled, operands, CallMemory(converted))
end

launch_call((; queue, compiled, operands, memory)::PreparedCall, shape::Shape) =
    launch_call(queue, compiled, operands, memory, shape)

@inline launch_function(on, shape::Shape, call::Vararg{Any,N}) where {N} =
    launch_call(prepare(on, Compiler.native_interpreter, call...), shape)

"""
What `@keel launch = false f(arguments...)` gives. Call it as `kernel(arguments...; grid, workgroup,
local_bytes, on)` to launch `f`.
"""
struct CompiledFunction{F,On}
    f::F
    on::On
    max_workgroup_size::Int
end

function compile_function(on, f::F, arguments::Vararg{Any,N}) where {F,N}
    (; compiled) = prepare(on, Compiler.native_interpreter, f, arguments...)
    return CompiledFunction(f, on, compiled.max_workgroup_size)
end

(kernel::CompiledFunction)(arguments::Vararg{Any,N}; grid = 1, workgroup = 1,
                           local_bytes::Integer = 0, on = kernel.on) where {N} =
    launch_function(on, Shape(grid, workgroup, local_bytes), kernel.f, arguments...)

"The most work-items that a workgroup of this kernel can have."
max_workgroup_size(kernel::CompiledFunction) = kernel.max_workgroup_size

source_of(call...) = translate(typeof(device_call(Operands(), call...)), Base.tls_world_age(),
                               Compiler.native_interpreter).source

# Array operations have a work-item for each of `count` items, and a few to spare.

@inline item_index() = global_id(1) + (global_id(2) - 1) * global_size(1)

function shape_for_items(count::Int, compiled::JuliaKernel)
    workgroup = min(256, compiled.max_workgroup_size)
    groups = cld(count, workgroup)
    rows = max(cld(groups, 65535), 1)  # Every device takes that many in a row.
    return Shape((cld(groups, rows), rows), workgroup)
end

@inline function launch_items(queue::Queue, count::Int, call::Vararg{Any,N}) where {N}
    prepared = prepare(queue, Compiler.native_interpreter, call...)
    return launch_call(prepared, shape_for_items(count, prepared.compiled))
end
