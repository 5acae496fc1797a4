# Getting typed IR from Julia, and knowing when it is out of date.
#
# By default this uses Julia's own interpreter, whose code and whose results for Base are already in
# the system image. An interpreter of another type would take minutes to precompile.

native_interpreter(world::UInt) =
    CC.NativeInterpreter(world; inf_params = CC.InferenceParams(; force_enable_inference = true),
                         opt_params = CC.OptimizationParams(; inlining = true))

"What a translation relied on. Julia ends the life of a `CodeInstance` whose methods change."
struct Dependencies
    interpreter::Any  # Makes an interpreter for a world.
    instances::Vector{Core.CodeInstance}
    methods::IdDict{Any,Union{Method,Nothing}}  # By signature: the dispatches that were made here.
end

struct Inference
    interpreter::CC.AbstractInterpreter
    bodies::IdDict{MethodInstance,CC.IRCode}
    dependencies::Dependencies
end

Inference(interpreter, world::UInt) =
    Inference(interpreter(world), IdDict(), Dependencies(interpreter, [], IdDict()))

# Julia's compiler is compiled for the world in which Julia was built, where no package can have
# invalidated it.
ask_julia(f, interpreter::CC.AbstractInterpreter, arguments...) =
    interpreter isa CC.NativeInterpreter ?
    Base.invoke_in_typeinf_world(f, interpreter, arguments...) :
    invokelatest(f, interpreter, arguments...)

function find_method(interpreter::CC.AbstractInterpreter, signature)
    table = ask_julia(CC.method_table, interpreter)
    match = first(CC.findsup(signature, table))
    return match === nothing ? nothing : (match::Core.MethodMatch).method
end

"The method that a call with this signature runs, or `nothing`."
function dispatch!(inference::Inference, signature)::Union{Method,Nothing}
    methods = inference.dependencies.methods
    haskey(methods, signature) ||
        (methods[signature] = find_method(inference.interpreter, signature))
    return methods[signature]
end

function instance_of(method::Method, signature)::MethodInstance
    narrowed, parameters = ccall(:jl_type_intersection_with_env, Any, (Any, Any), signature,
                                 method.sig)::Core.SimpleVector
    return CC.specialize_method(method, narrowed, parameters::Core.SimpleVector)
end

function typed_body!(inference::Inference, instance::MethodInstance)::CC.IRCode
    haskey(inference.bodies, instance) && return inference.bodies[instance]
    (; interpreter) = inference
    cached = ask_julia(CC.typeinf_ext, interpreter, instance, CC.SOURCE_MODE_NOT_REQUIRED)
    ir = first(ask_julia(CC.typeinf_ircode, interpreter, instance, nothing)::Tuple)
    cached isa Core.CodeInstance && ir isa CC.IRCode ||
        refuse("Julia cannot infer the types in ", instance)
    push!(inference.dependencies.instances, cached)
    return inference.bodies[instance] = ir
end

"Whether translating in this world would give the same kernel."
function is_current(dependencies::Dependencies, world::UInt)
    for instance in dependencies.instances
        instance.min_world <= world <= instance.max_world || return false
    end
    interpreter = dependencies.interpreter(world)::CC.AbstractInterpreter
    for (signature, method) in dependencies.methods
        find_method(interpreter, signature) === method || return false
    end
    return true
end
