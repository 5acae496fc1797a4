# The host's side of a message from a work-item: its values as Julia's objects, and for a throw the
# exception, which a small interpreter gets by running the rest of the function.

function host_value(value::Value, words::Dict{String,UInt64})
    value isa Known && return value.object
    value isa Scalar && return from_bits(value.type, UInt128(get(words, word_text(value), UInt64(0))))
    if value isa Choice
        at = findfirst(case -> get(words, word_text(case.first), UInt64(0)) != 0, value.cases)
        return host_value(value.cases[something(at, 1)].second, words)
    end
    fields = (value::Record).fields
    assigned = something(findfirst(field -> field === UNASSIGNED, fields), length(fields) + 1) - 1
    return build(value.type, Any[host_value(field, words) for field in fields[1:assigned]])
end

function host_values(message::Message, received::Vector{UInt64})
    words = Dict{String,UInt64}(zip(message.expressions, received))
    return Any[host_value(value, words) for value in message.values]
end

"The exception that the work-item would have thrown."
function exception_of(site::ThrowSite, received::Vector{UInt64})
    frame, index = site.calls[1]
    values = IdDict{Any,Any}(zip(site.operands, host_values(site.message, received)))
    try
        interpret(frame.ir, index, values)
    catch exception
        exception == Keel.ONLY_IN_A_KERNEL || return exception
        return KeelError(:unsupported, "a kernel threw, but the host cannot build its exception, " *
                         "which reads a device's array. Read the values into variables first.")
    end
end

function interpret(ir::CC.IRCode, index::Int, values::IdDict{Any,Any})
    function read(x)
        x isa Union{SSAValue,Argument} && return get(values, x, nothing)
        x isa GlobalRef && return invokelatest(getglobal, x.mod, x.name)
        return (CC.argextype(x, ir)::Const).val
    end
    number = CC.block_for_inst(ir.cfg, index)
    while true
        next = number + 1
        for i in index:last(ir.cfg.blocks[number].stmts)
            statement = statement_at(ir, i)
            if statement isa GotoNode
                next = statement.label
            elseif statement isa GotoIfNot
                read(statement.cond)::Bool || (next = statement.dest)
            elseif !(statement isa PhiNode)
                values[SSAValue(i)] = interpret_statement(read, statement)
            end
        end
        arriving = IdDict{Any,Any}()
        for i in ir.cfg.blocks[next].stmts
            phi = statement_at(ir, i)
            at = phi isa PhiNode ? findfirst(==(number), phi.edges) : nothing
            at !== nothing && isassigned(phi.values, at) &&
                (arriving[SSAValue(i)] = read(phi.values[at]))
        end
        Base.merge!(values, arriving)
        number, index = next, first(ir.cfg.blocks[next].stmts)
    end
end

function interpret_statement(read, statement)
    statement isa PiNode && return read(statement.val)
    statement isa Union{Expr,ReturnNode} || return read(statement)
    head, args = statement isa Expr ? (statement.head, statement.args) : (:return, Any[])
    head in WITHOUT_EFFECT && return nothing
    head === :boundscheck && return true
    head === :call && return invokelatest(Any[read(x) for x in args]...)
    head === :invoke && return invokelatest(Any[read(x) for x in args[2:end]]...)
    head === :new && return build(read(args[1]), Any[read(x) for x in args[2:end]])
    head === :throw_undef_if_not &&
        return read(args[2])::Bool || throw(UndefVarError(args[1], :local))
    error("a kernel threw an exception that the host could not build")
end
