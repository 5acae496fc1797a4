# Throwing on a device.
#
# Building an exception takes strings and allocation, so the device does not. A work-item stops at
# the first statement that it cannot run on the way to a throw, and sends the host the values that
# the rest needs. The host runs that rest (messages.jl), and so gets the very exception that the same
# code throws there.

# A larger value, such as a long tuple that was indexed out of bounds, reaches the host as zeros.
const MOST_THROWN_WORDS = 27

"The value with each mutable object replaced by its fields, which are read now."
function snapshot!(unit::Unit, value::Value)::Value
    value isa Record && return Record(value.type, Value[snapshot!(unit, f) for f in value.fields])
    value isa Choice &&
        return Choice(Case[Case(test, snapshot!(unit, member)) for (test, member) in value.cases])
    value isa Scalar && ismutabletype(value.type) || return value
    T = value.type
    return Record(T, Value[load!(unit, F, after(Address(value), fieldoffset(T, i)))
                           for (i, F) in enumerate(field_types(T))])
end

word_text(value::Scalar) = "(ulong)" * raw_bits(value.type, value.text)
word_text(condition::String) = "(ulong)($condition)"

function words_of!(words::Vector{String}, value::Value)
    if value isa Scalar
        value.type <: Ptr && refuse("a pointer cannot go from a kernel to the host")
        is_pointer(value.type) || push!(words, word_text(value))
    elseif value isa Record
        foreach(field -> words_of!(words, field), value.fields)
    elseif value isa Choice
        for (test, member) in value.cases
            words_of!(push!(words, word_text(test)), member)
        end
    end
    return words
end

"The words of small values come first."
function message!(unit::Unit, values::Vector{Value})
    values = Value[snapshot!(unit, value) for value in values]
    lists = Vector{String}[words_of!(String[], value) for value in values]
    words = String[]
    for limit in (8, typemax(Int)), list in lists, word in list
        length(list) > limit || word in words || push!(words, word)
    end
    return Message(values, words)
end

"The statements that can run from this one on, or `nothing` if the function can still return."
function statements_until_throw(frame::Frame)
    (; ir, index) = frame
    indices, here = Int[], CC.block_for_inst(ir.cfg, index)
    later = reverse_postorder(ir_successors(ir), ir.cfg.blocks[here].succs)
    append!(indices, index:last(ir.cfg.blocks[here].stmts))
    foreach(number -> append!(indices, ir.cfg.blocks[number].stmts), later)
    for i in indices
        statement = statement_at(ir, i)
        statement isa ReturnNode && isdefined(statement, :val) && return nothing
    end
    return indices
end

# Base finds the end of `a:step:b` with a remainder, after it has refused a step of 0. The checks in
# that cannot fail, but would make every kernel with such a loop one that can throw.
function cannot_fail(frame::Frame)
    names = Symbol[call.func for call in stack_frames(calls_of(frame))]
    at = findfirst(==(:steprange_last), names)
    return at !== nothing && at > 1 && names[at-1] in (:rem, :overflow_case)
end

"Stops the work-item. The host gets the exception by running the statements at `indices`."
function throw_here!(unit::Unit, indices::Vector{Int} = [current_frame(unit).index])
    frame, needed = current_frame(unit), Any[]
    cannot_fail(frame) && (leave!(unit); return nothing)
    for index in indices, use in CC.userefs(statement_at(frame.ir, index))
        x = use[]
        x isa Argument || x isa SSAValue && frame.values[x.id] !== UNASSIGNED || continue
        any(other -> other === x, needed) || push!(needed, x)
    end
    message = message!(unit, operands(frame, needed))
    resize!(message.expressions, min(length(message.expressions), MOST_THROWN_WORDS))
    push!(unit.sites, ThrowSite(calls_of(frame), needed, message))
    lines = leave!(unit).lines
    for (i, word) in enumerate(message.expressions)
        push!(lines, effect("thrown$i = $word"))
    end
    push!(lines, effect("site = $(length(unit.sites))"))
    return nothing
end

"Makes the current statement throw if the condition holds."
function throw_if!(unit::Unit, condition::String)
    yes, no = branch!(unit, condition)
    enter!(unit, [yes])
    throw_here!(unit)
    enter!(unit, [no])
end

"Makes the current statement throw if the test is false. Tells whether it can be true."
function throw_unless!(unit::Unit, test::Value)
    test isa Known || (throw_if!(unit, "!" * text_of(test)); return true)
    test.object === true || throw_here!(unit)
    return test.object === true
end

# Such a function holds nothing that the device should run. Any other that never returns may print
# or write first, and is translated as far as it can be.
function only_throws(unit::Unit, method::Method)
    frame = unit.frame
    frame !== nothing && frame.ir.stmts.type[frame.index] === Union{} || return false
    return Base.moduleroot(method.module) in (Core, Base, Keel) &&
           contains(string(method.name), r"throw|error")
end

function uses_device(frame::Frame, statement)
    Meta.isexpr(statement, (:invoke, :call)) || return false
    f = CC.argextype((statement::Expr).args[statement.head === :invoke ? 2 : 1], frame.ir)
    return CC.singleton_type(f) === Keel.builtin
end

"Translates the statement. If a device cannot run it and a throw must follow, throws from here."
function statement_or_throw!(unit::Unit, statement)::Outcome
    frame, block = current_frame(unit), unit.current
    lines = length(block.lines)
    try
        return statement!(unit, statement)
    catch cause
        cause isa Refusal || rethrow()
        indices = statements_until_throw(frame)
        (indices === nothing || any(i -> uses_device(frame, statement_at(frame.ir, i)), indices)) &&
            rethrow()
        resize!(block.lines, lines)
        block.condition, unit.current, unit.frame = "", block, frame
        return throw_here!(unit, indices)
    end
end
