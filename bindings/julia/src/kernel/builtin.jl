# How Julia code asks for an operation of the device.
#
# Everything that a kernel can do and a host function cannot is a call of `builtin`. Inference sees
# only its result type and that it has effects, so Julia neither removes nor folds it. The compiler
# never looks inside, and writes OpenCL C for it by its name: see compiler/builtins.jl.

@noinline builtin(name::Symbol, ::Type{R}, arguments...) where {R} =
    Base.inferencebarrier(builtin_on_host)(name, arguments...)::R

function builtin_on_host(name::Symbol, @nospecialize(arguments...))
    name === :print && return print(arguments...)
    name === :call_host && return first(arguments)(Base.tail(arguments)...)
    throw(ONLY_IN_A_KERNEL)
end

const ONLY_IN_A_KERNEL =
    KeelError(:unsupported, "this function works only in a kernel. Launch its caller with @keel.")

"Calls a function of OpenCL C that has no effects."
@inline opencl(name::Symbol, ::Type{R}, arguments...) where {R} =
    builtin(:function, R, name, arguments...)

"Stops the work-item, and has the host call `f`, which is known to throw for these arguments."
@noinline throw_on_host(f, arguments...) =
    (Base.inferencebarrier(f)(arguments...); error(f, " failed on the device, but not on the host"))
