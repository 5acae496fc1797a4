# Julia functions as functions of OpenCL C, which the kernels of libkeel_primitives call.
#
# A reduction, for example, has three steps: one makes an item from an element, one combines two
# items, and one makes the result. They share what they have captured, and one report for throws.

"The C expression and the Julia type of each argument, and the type of the result."
struct Step
    arguments::Vector{Pair{String,Any}}
    result::Any
end

# A formula has 48 variables at most. A step that needs more than its share gets them in a buffer.
const MOST_STEP_PARAMETERS = 12

"The offset and the type of each number in a value of `T`."
function numbers_in(T, offset::Int = 0, found::Vector{Pair{Int,Any}} = Pair{Int,Any}[])
    check_storable(T)
    is_number(T) && return push!(found, offset => T)
    for (i, F) in enumerate(field_types(T))
        numbers_in(F, offset + field_offset(T, i), found)
    end
    return found
end

# A Float16 is held as its bits, so that only code which computes with it needs the extension.
member_type(T) = T === Float16 ? "ushort" : stored_type(T)

"The members of a C struct that has the layout of `T`. Each is named after its offset."
function struct_members(T)
    members, at = String[], 0
    for (offset, N) in push!(numbers_in(T), (sizeof(T)::Int) => Nothing)
        while at < offset
            padding = min(1 << trailing_zeros(at | 8), prevpow(2, offset - at),
                          Base.datatype_alignment(T)::Int)
            push!(members, "$(unsigned_type(padding)) padding$at;")
            at += padding
        end
        N === Nothing || push!(members, "$(member_type(N)) at$offset;")
        at += sizeof(N)::Int
    end
    return join(members, ' ')
end

"The name of the C type that holds an element or an item of the type `T`."
element_name(T)::String =
    is_number(T) ? member_type(T) : "julia_" * string(hash(struct_members(T)); base = 16)

member_text(T, whole::String, offset::Int) = is_number(T) ? whole : "$whole.at$offset"

"The value that the C variable `name` holds."
function read_element!(unit::Unit, T, name::String, Whole = T, offset::Int = 0)::Value
    check_storable(T)
    is_number(T) || return record(T, Value[
        read_element!(unit, F, name, Whole, offset + field_offset(T, i))
        for (i, F) in enumerate(field_types(T))])
    text = member_text(Whole, name, offset)
    return define!(unit, T, T === Bool || T === Float16 ? from_raw_bits(T, text) : text)
end

function write_result!(unit::Unit, value::Value, Whole, offset::Int = 0)
    T = type_of(value)
    if is_number(T)
        text = T === Float16 ? raw_bits(T, text_of(value)) : text_of(value)
        return emit!(unit, "$(member_text(Whole, "result", offset)) = $text")
    end
    for (i, field) in enumerate(fields_of(value))
        field === UNASSIGNED || write_result!(unit, field, Whole, offset + field_offset(T, i))
    end
end

"The name of the formula's variable for a parameter, which is added to `shared` if it is new."
function share_parameter!(shared::Vector{Parameter}, (; kind, offset, size)::Parameter)
    parameter = Parameter(kind, 0, offset, size)
    parameter in shared || push!(shared, parameter)
    return shared_name(findfirst(==(parameter), shared)::Int)
end

shared_name(position::Int) = "julia_parameter$position"

"Writes the function `name`, and gives the C expression that calls it."
function write_step!(code::IOBuffer, unit::Unit, name::String, step::Step, call::Vector{Value},
                     shared::Vector{Parameter})
    heads, arguments = String[], String[]
    for (number, (text, T)) in enumerate(step.arguments)
        push!(call, read_element!(unit, T, "argument$number"))
        push!(heads, "$(element_name(T)) argument$number")
        push!(arguments, text)
    end
    result = inline!(unit, dispatch!(unit.inference, signature_of(call))::Method, call)
    result === nothing || write_result!(unit, result, step.result)
    enter!(unit, result === nothing ? Edge[] : [leave!(unit)])
    parameters, body = finish_body!(unit, MOST_STEP_PARAMETERS)
    for parameter in parameters
        type, variable = unit.types[parameter.variable], share_parameter!(shared, parameter)
        push!(heads, "$type $(variable_name(parameter.variable))")
        push!(arguments, endswith(type, '*') ? "($type)$variable" : "as_$type($variable)")
    end
    R = element_name(step.result)
    println(code, "static inline __attribute__((always_inline))")
    println(code, R, ' ', name, '(', join(heads, ", "), ") {")
    print(code, indented(["$R result = {0};"; body; "return result;"]), "}\n")
    return "$name($(join(arguments, ", ")))"
end

"""
Translates the steps to a formula's preamble. `Call` is the type of a tuple that has the function of
each step, and then the arguments that all of them take before their own.
"""
function translate_steps(Call, world::UInt, steps::Vector{Step})
    inference, sites, tables = Inference(native_interpreter, world), ThrowSite[], String[]
    code, calls, shared, has_effects = IOBuffer(), String[], Parameter[], false
    typedefs = String[]
    for (number, step) in enumerate(steps)
        unit = Unit(inference, false, sites, tables)
        try
            parts = arguments!(unit, Call)
            call = pushfirst!(parts[length(steps)+1:end], parts[number])
            push!(calls, write_step!(code, unit, "julia_step$number", step, call, shared))
        catch cause
            cause isa Refusal || rethrow()
            rethrow(explained(cause, unit))
        end
        has_effects |= unit.has_effects
        for T in push!(Any[argument.second for argument in step.arguments], step.result)
            is_number(T) ||
                push!(typedefs, "typedef struct { $(struct_members(T)) } $(element_name(T));\n")
        end
    end
    functions = join(unique(typedefs)) * String(take!(code))
    source = "#pragma clang diagnostic ignored \"-Weverything\"\n" *
             declarations(functions, tables) * functions
    return Translation(source, calls, has_effects, false, shared, sites, [], inference.dependencies)
end
