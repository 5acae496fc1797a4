# Compiling a Julia function for a device.
#
# Each combination of a function and its arguments' types is translated once, and each device keeps
# its own kernel for it. Julia counts every definition of a method as a new "world". In a new world,
# a launch first checks that nothing which the kernel was made from has been redefined.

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

function translate(@nospecialize(Call), world::UInt, @nospecialize(interpreter),
                   is_small::Bool = true)
    own = interpreter === Compiler.native_interpreter ? min(compiler_world[], world) : world
    return Base.invoke_in_world(own, Compiler.translate, Call, world, interpreter,
                                is_small)::Translation
end

@unspecialized translate_steps(Call, world::UInt, steps::Vector{Compiler.Step}) =
    Base.invoke_in_world(min(compiler_world[], world), Compiler.translate_steps, Call, world, steps)

const newest_translations = Base.Lockable(IdDict{Any,Int}())

"The number of the key's translation. If none is current, `translate(arguments...)` makes one."
@unspecialized function shared_translation(key, world::UInt, translate, arguments...)::Int
    number = @lock newest_translations get(newest_translations[], key, 0)
    number != 0 && Compiler.is_current(translation_numbered(number).dependencies, world) &&
        return number
    translation = translate(arguments...)::Translation
    number = @lock translations length(push!(translations[], translation))
    return @lock newest_translations newest_translations[][key] = number
end

"Whether a kernel or a formula is still what its Julia code would give."
@inline function is_current!(compiled, world::UInt)
    (@atomic :monotonic compiled.world) == world && return true
    Compiler.is_current(compiled.translation.dependencies, world) || return false
    @atomic :monotonic compiled.world = world
    return true
end

function check_capabilities(device::Device, source::String)
    if contains(source, r"\bdouble\b") && device["float64"] == :absent
        unsupported("$(device.id) has no Float64. Use Float32, in constants too: 0.5f0.")
    end
    if contains(source, "keel_call_host") && device["host_calls"] == :absent
        unsupported("$(device.id) lacks the capability \"host_calls\"")
    end
end

function load_translation(device::Device, (; source, prefers_opencl3)::Translation)
    check_capabilities(device, source)
    options = prefers_opencl3 && device["ordered_atomics"] != :absent ? "-w -cl-std=CL3.0" : "-w"
    try
        return load(device, source; options = options * " -cl-fp32-correctly-rounded-divide-sqrt")
    catch cause  # OpenCL lets a vendor refuse that option.
        cause isa KeelError && cause.status == :compile_failed || rethrow()
    end
    return load(device, source; options)
end

function JuliaKernel(device::Device, number::Int, world::UInt)
    translation = translation_numbered(number)
    kernel = Kernel(load_translation(device, translation))
    largest = (@result C.keel_kernel_info_t keel_kernel_info(kernel::Pointer)).max_workgroup_size
    return JuliaKernel(
        kernel, translation, number, min(largest, device["max_workgroup_size"]::Int),
        any(parameter -> parameter.kind === :report, translation.parameters),
        isempty(translation.messages) ? nothing : Ref(services_for(translation, number)), world)
end

function kernel_for(device::Device, @nospecialize(Call), @nospecialize(interpreter), is_small::Bool)
    world, key = Base.tls_world_age(), is_small ? Call : Core.svec(Call, :large)
    found = get((@atomic :acquire device.kernels), key, nothing)
    found isa JuliaKernel && is_current!(found, world) && return found
    number = shared_translation(key, world, translate, Call, world, interpreter, is_small)
    return keep!(device, key, JuliaKernel(device, number, world))
end

function keep!(device::Device, @nospecialize(key), compiled)
    @lock device.lock @atomic device.kernels = setindex!(copy(device.kernels), compiled, key)
    return compiled
end

function source_of(call::Tuple)
    operands = Operands()
    Call, world = typeof(device_call(operands, call)), Base.tls_world_age()
    return translate(Call, world, Compiler.native_interpreter, operands.is_small).source
end
