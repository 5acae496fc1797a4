# The state of one translation, and the ways to add to its flow graph.

"A Julia value while translating. values.jl has the four kinds."
abstract type Value end

"A call that is being inlined."
mutable struct Frame
    const caller::Union{Frame,Nothing}
    const depth::Int
    const instance::MethodInstance
    const ir::CC.IRCode
    const arguments::Vector{Value}
    const values::Vector{Value}  # Of its statements.
    index::Int  # The statement that is being translated.
end

"Values that a work-item sends to the host, as one 64-bit word for each of the C `expressions`."
struct Message
    values::Vector{Value}
    expressions::Vector{String}
end

"A place where a work-item can throw. The host runs `ir` from `index` to get the exception."
struct ThrowSite
    calls::Vector{Pair{Frame,Int}}  # With the statement that each was at, innermost first.
    operands::Vector{Any}  # The arguments and statements whose values are in the message.
    message::Message
end

"""
A parameter of the kernel. Its `kind` is `:value` or `:buffer` for what lies at `offset` in the
launch's arguments, or else `:local`, `:local_bytes`, `:report`, `:number` or `:spill`.
"""
struct Parameter
    kind::Symbol
    variable::Int
    offset::Int
    size::Int
end

"The low 32 bits of an `Int` as `text + constant`, and its bounds. See index32.jl."
struct Index32
    text::String
    constant::Int
    least::Float64
    most::Float64
end

mutable struct Unit
    const inference::Inference
    const is_small::Bool
    const indices32::Dict{String,Index32}  # By variable.
    const blocks::Vector{Block}
    current::Block
    frame::Union{Frame,Nothing}
    const types::Vector{String}  # Of each variable, in C.
    const parameters::Vector{Parameter}
    const arrays::Vector{String}  # Declarations in local and private memory.
    const tables::Vector{String}  # And in constant memory.
    const sites::Vector{ThrowSite}
    const messages::Vector{Message}  # Of printing and of host calls.
    const atomic_reads::Vector{Pair{Int,Block}}  # A result, and the block that ends with it.
    const fast_products::Dict{String,Tuple{String,String}}  # May be fused with a sum.
    has_effects::Bool  # Whether it does more than read, compute and throw.
end

function Unit(inference::Inference, is_small::Bool, sites::Vector{ThrowSite} = ThrowSite[],
              tables::Vector{String} = String[])
    entry = Block()
    return Unit(inference, is_small, Dict(), [entry], entry, nothing, [], [], [], tables, sites, [],
                [], Dict(), false)
end

"Why a device cannot run the statement that is being translated."
struct Refusal <: Exception
    why::String
end

refuse(why...) = throw(Refusal(string(why...)))

variable_name(variable::Int) = string('v', variable)
variable_number(name::String) = parse(Int, SubString(name, 2))

new_variable!(unit::Unit, type::String) = length(push!(unit.types, type))

"Adds `variable = text`, and gives the new variable's name."
function define!(unit::Unit, type::String, text::String, has_effects::Bool = false)
    variable = new_variable!(unit, type)
    push!(unit.current.lines, Line(variable, text, has_effects))
    return variable_name(variable)
end

emit!(unit::Unit, text::String) = (push!(unit.current.lines, effect(text)); nothing)

function parameter!(unit::Unit, kind::Symbol, type::String, offset::Int = 0, size::Int = 0)
    push!(unit.parameters, Parameter(kind, new_variable!(unit, type), offset, size))
    return variable_name(length(unit.types))
end

"The name of the one parameter of this kind."
function shared_parameter!(unit::Unit, kind::Symbol, type::String)
    for parameter in unit.parameters
        parameter.kind === kind && return variable_name(parameter.variable)
    end
    return parameter!(unit, kind, type)
end

"Ends the current block with one edge, which leaves the kernel until it gets another target."
leave!(unit::Unit) = (unit.current.edges = [Edge()])[1]

"Ends the current block with the edges for when the condition holds, and for when it does not."
function branch!(unit::Unit, condition::String)
    unit.current.condition = condition
    return unit.current.edges = [Edge(), Edge()]
end

"Starts the block that the edges lead to, and gives its number."
function enter!(unit::Unit, edges::Vector{Edge})
    unit.current = Block()
    push!(unit.blocks, unit.current)
    for edge in edges
        edge.target = length(unit.blocks)
    end
    return length(unit.blocks)
end

function synchronize!(unit::Unit, sync::Symbol)
    edge = leave!(unit)
    edge.sync = sync
    enter!(unit, [edge])
end

function calls_of(frame::Union{Frame,Nothing})
    calls = Pair{Frame,Int}[]
    while frame !== nothing
        push!(calls, frame => frame.index)
        frame = frame.caller
    end
    return calls
end

"The function, file and line of each call, with those that Julia has inlined, innermost first."
function stack_frames(calls::Vector{Pair{Frame,Int}})
    frames = Base.StackTraces.StackFrame[]
    for (frame, index) in calls
        nodes = Base.IRShow.buildLineInfoNode(frame.ir.debuginfo, frame.instance, index)
        while isempty(nodes) && index > 0  # A statement may share the line of the one before it.
            index -= 1
            nodes = Base.IRShow.buildLineInfoNode(frame.ir.debuginfo, frame.instance, index)
        end
        for node in Iterators.reverse(nodes)
            name = Base.IRShow.normalize_method_name(node.method)
            push!(frames, Base.StackTraces.StackFrame(name, node.file, Int(node.line)))
        end
    end
    return frames
end

function print_frames(io::IO, frames::Vector{Base.StackTraces.StackFrame})
    for (number, frame) in enumerate(frames)
        print(io, "\n [", number, "] ", frame.func, " at ", frame.file, ':', frame.line)
    end
end
