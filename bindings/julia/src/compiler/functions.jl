# Calls. Each is inlined, as a GPU's compiler would do anyway. So constants and the cases of unions
# pass through calls, and each place that can throw has one chain of callers.

const DEEPEST_CALL = 200

signature_of(call::Vector{Value}) = Tuple{Any[type_of(part) for part in call]...}

"`call` is the function and its arguments. `method` is given if Julia has already chosen it."
function call!(unit::Unit, call::Vector{Value}, method::Union{Method,Nothing} = nothing)::Outcome
    f = call[1] isa Known ? known(call[1]) : nothing
    f isa Core.Builtin && !(f isa Core.IntrinsicFunction) && return core_call!(unit, f, call[2:end])
    is_printing = f === Keel.builtin && call[2] === Known(:print)
    if (method === nothing || f === Keel.builtin) && !is_printing
        any(part -> part isa Choice, call) && return by_cases!(unit, call)
    end
    f isa Core.IntrinsicFunction && return intrinsic!(unit, f, call[2:end])
    f === Keel.builtin && return builtin!(unit, known(call[2])::Symbol, known(call[3]), call[4:end])
    refuse_known_call(f)
    substituted = Value[Known(Keel.substitute); call]
    substitute = dispatch!(unit.inference, signature_of(substituted))
    substitute === nothing || return inline!(unit, substitute, substituted)
    method === nothing && (method = dispatch!(unit.inference, signature_of(call)))
    (method === nothing || only_throws(unit, method)) && return throw_here!(unit)
    return inline!(unit, method, call)
end

# These would be refused anyway, but deep inside Base and for a reason that helps nobody.
function refuse_known_call(f)
    (f === print || f === println || f === show) && refuse("to print, use @keel_println")
    (f === string || f === Base.print_to_string || f === repr || f === Base._string) &&
        refuse("it allocates memory for a String. To print, use @keel_println")
end

"Makes a branch for each case of the first union in the call."
function by_cases!(unit::Unit, call::Vector{Value})::Outcome
    at = findfirst(part -> part isa Choice, call)::Int
    cases, results = (call[at]::Choice).cases, Pair{Edge,Value}[]
    for (i, (test, member)) in enumerate(cases)
        edges = i < length(cases) ? branch!(unit, test) : [leave!(unit)]
        enter!(unit, edges[1:1])
        result = call!(unit, setindex!(copy(call), member, at))
        result === nothing || push!(results, leave!(unit) => result)
        i < length(cases) && enter!(unit, edges[2:2])
    end
    return join_results!(unit, results)
end

function join_results!(unit::Unit, results::Vector{Pair{Edge,Value}})::Outcome
    isempty(results) && return nothing
    enter!(unit, Edge[result.first for result in results])
    return merge!(unit, results)
end

function inline!(unit::Unit, method::Method, call::Vector{Value}, gives_result::Bool = true)::Outcome
    instance, caller = instance_of(method, signature_of(call)), unit.frame
    for (frame, _) in calls_of(caller)
        frame.instance === instance || frame.depth == DEEPEST_CALL || continue
        refuse(method.name, " calls itself, and a device cannot run a recursion. Write a loop")
    end
    ir, count = typed_body!(unit.inference, instance), Int(method.nargs)
    arguments = method.isva ? push!(call[1:count-1], tuple!(unit, call[count:end])) : call
    unit.frame = Frame(caller, caller === nothing ? 1 : caller.depth + 1, instance, ir, arguments,
                       fill!(Vector{Value}(undef, length(ir.stmts)), UNASSIGNED), 0)
    results = body!(unit)
    gives_result || map!(result -> result.first => NOTHING, results, results)
    result = join_results!(unit, results)
    unit.frame = caller
    return result
end

"A block that a later one jumps back to, with the variables that bring its phi nodes their values."
struct LoopHeader
    block::Int
    incoming::Vector{Pair{PhiNode,Value}}
    arrays::Int  # How many the unit had declared before the loop.
end

statement_at(ir::CC.IRCode, index::Int) = ir.stmts.stmt[index]
ir_successors(ir::CC.IRCode) = Vector{Int}[block.succs for block in ir.cfg.blocks]

"Translates the current frame's blocks, and gives the edge and the value of each `return`."
function body!(unit::Unit)
    frame = current_frame(unit)
    blocks = frame.ir.cfg.blocks
    order = reverse_postorder(ir_successors(frame.ir), [1])
    arrivals = [Pair{Int,Edge}[] for _ in blocks]  # From which of Julia's blocks, by which edge.
    push!(arrivals[1], 0 => leave!(unit))
    headers, passed, results = Dict{Int,LoopHeader}(), BitSet(0), Pair{Edge,Value}[]
    for number in order
        is_header = any(from -> !(from in passed) && from in order, blocks[number].preds)
        push!(passed, number)
        isempty(arrivals[number]) && continue  # A constant condition has cut it off.
        start = enter!(unit, Edge[arrival.second for arrival in arrivals[number]])
        incoming = phi_nodes!(unit, number, arrivals[number], is_header)
        is_header && (headers[number] = LoopHeader(start, incoming, length(unit.arrays)))
        statements!(unit, number) || continue
        ending = statement_at(frame.ir, frame.index)
        if ending isa ReturnNode
            isdefined(ending, :val) ? push!(results, leave!(unit) => operand(frame, ending.val)) :
                                      leave!(unit)
            continue
        end
        for (target, edge) in exits!(unit, ending, number)
            target in passed || (push!(arrivals[target], number => edge); continue)
            haskey(headers, target) || refuse("a device cannot run this @goto into a loop")
            jump_back!(unit, headers[target], number, edge)
        end
    end
    return results
end

function phi_operand(frame::Frame, phi::PhiNode, from::Int)
    at = findfirst(==(from), phi.edges)
    return at !== nothing && isassigned(phi.values, at) ? operand(frame, phi.values[at]) : UNASSIGNED
end

function phi_nodes!(unit::Unit, number::Int, arrivals::Vector{Pair{Int,Edge}}, is_header::Bool)
    frame, incoming = current_frame(unit), Pair{PhiNode,Value}[]
    for index in frame.ir.cfg.blocks[number].stmts
        phi = statement_at(frame.ir, index)
        phi isa PhiNode || continue
        frame.index = index
        sources = Pair{Edge,Value}[edge => phi_operand(frame, phi, from) for (from, edge) in arrivals]
        inferred = frame.ir.stmts.type[index]
        if !is_header
            # Julia may leave members of a union out of the type, if the node is then never read.
            merged = merge!(unit, sources)
            frame.values[index] = merged isa Choice ?
                something(narrow(merged, CC.widenconst(inferred)), UNASSIGNED) : merged
            continue
        end
        # The phi nodes of a loop take their values at once, so each has a second set of variables.
        next = variables_for_type!(unit, inferred)
        foreach(source -> assign!(source.first.lines, next, source.second), sources)
        frame.values[index] = variables_for_type!(unit, inferred)
        assign!(unit.current.lines, frame.values[index], next)
        push!(incoming, phi => next)
    end
    return incoming
end

"Whether the value can point into private memory that was declared after the first `count` arrays."
function points_past(unit::Unit, value::Value, count::Int)::Bool
    value isa Record && return any(field -> points_past(unit, field, count), value.fields)
    value isa Choice && return any(case -> points_past(unit, case.second, count), value.cases)
    value isa Scalar && is_pointer(value.type) && space_of(value.type) == "private" || return false
    texts, seen = [value.text], BitSet()
    while !isempty(texts)
        text = pop!(texts)
        any(name -> parse(Int, name[1]) > count, eachmatch(r"\barray(\d+)", text)) && return true
        for variable in variables_in(text)
            endswith(unit.types[variable], '*') && !(variable in seen) || continue
            push!(seen, variable)
            for block in unit.blocks, lines in line_lists(block), line in lines
                line.variable == variable && push!(texts, line.text)
            end
        end
    end
    return false
end

function jump_back!(unit::Unit, header::LoopHeader, from::Int, edge::Edge)
    edge.target = header.block
    for (phi, next) in header.incoming
        value = phi_operand(current_frame(unit), phi, from)
        # Each round makes its object in the same memory, so the last round's must not be needed.
        length(unit.arrays) > header.arrays && points_past(unit, value, header.arrays) &&
            refuse("it allocates memory for a mutable object or a private array that outlives a ",
                   "round of its loop. Make two before the loop, and swap them")
        assign!(edge.lines, next, value)
    end
end

"Translates a block up to its last jump. Tells whether the work-item can get there."
function statements!(unit::Unit, number::Int)
    frame = current_frame(unit)
    for index in frame.ir.cfg.blocks[number].stmts
        statement = statement_at(frame.ir, index)
        frame.index = index
        statement isa Union{PhiNode,GotoNode,GotoIfNot,ReturnNode,Nothing} && continue
        result = statement_or_throw!(unit, statement)
        inferred = frame.ir.stmts.type[index]
        # Julia may know more, as that a call gives only one member of a union.
        if result isa Choice || result !== nothing && inferred === Union{}
            result = narrow(result, CC.widenconst(inferred))
        end
        result === nothing && (isempty(unit.current.edges) && leave!(unit); return false)
        frame.values[index] = inferred isa Const ? Known(inferred.val) : result
    end
    return true
end

"Ends the block, and gives the edge to each of Julia's blocks that can come next."
function exits!(unit::Unit, ending, number::Int)::Vector{Pair{Int,Edge}}
    ending isa GotoNode && return [ending.label => leave!(unit)]
    ending isa GotoIfNot && ending.dest != number + 1 || return [number + 1 => leave!(unit)]
    whole = operand(current_frame(unit), ending.cond)
    throw_unless!(unit, is_a!(unit, whole, Bool)) || return []
    test = narrow(whole, Bool)::Value
    test isa Known && return [(test.object === true ? number + 1 : ending.dest) => leave!(unit)]
    yes, no = branch!(unit, text_of(test))
    return [number + 1 => yes, ending.dest => no]
end
