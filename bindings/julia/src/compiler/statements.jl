# One statement of Julia's IR at a time. Each function here gives the statement's value, or `nothing`
# if the work-item never gets past it.

const Outcome = Union{Value,Nothing}

current_frame(unit::Unit) = unit.frame::Frame

known(value::Value) = value isa Known ? value.object :
    refuse("a type or a name is known only at run time, which needs dynamic dispatch")

function operand(frame::Frame, x)::Value
    x isa SSAValue && return frame.values[x.id]
    x isa Argument && return frame.arguments[x.n]
    inferred = CC.argextype(x, frame.ir)
    inferred isa Const && return Known(inferred.val)
    x isa GlobalRef && refuse_global(x.mod, x.name)
    refuse("a device cannot evaluate ", x)
end

operands(frame::Frame, list::Vector{Any}) = Value[operand(frame, x) for x in list]

refuse_global(in::Module, name::Symbol) = invokelatest(isdefined, in, name) ?
    refuse("the global ", in, '.', name, " is not constant. Make it `const`, or pass it as an ",
           "argument", name === :stdout ? ". To print, use @keel_println" : "") :
    refuse("the global ", in, '.', name, " is not defined")

const WITHOUT_EFFECT = (:meta, :loopinfo, :aliasscope, :popaliasscope, :gc_preserve_begin,
                        :gc_preserve_end, :code_coverage_effect, :inbounds)

function checks_bounds(statement::Expr)
    option = Base.JLOptions().check_bounds  # As `--check-bounds` says: auto, yes or no.
    return option == 0 ? isempty(statement.args) || statement.args[1] !== false : option == 1
end

function statement!(unit::Unit, statement)::Outcome
    frame = current_frame(unit)
    statement isa PiNode && return narrow(operand(frame, statement.val), CC.widenconst(statement.typ))
    statement isa Union{Core.EnterNode,Core.UpsilonNode,Core.PhiCNode} &&
        refuse("a device cannot run `try`")
    statement isa Expr || return operand(frame, statement)
    (; head, args) = statement
    head in WITHOUT_EFFECT && return NOTHING
    head === :boundscheck && return Known(checks_bounds(statement))
    head === :call && return call!(unit, operands(frame, args))
    head === :foreigncall && return foreign_call!(unit, args)
    head === :static_parameter && return operand(frame, statement)
    if head === :invoke
        instance = args[1] isa Core.CodeInstance ? args[1].def : args[1]
        return call!(unit, operands(frame, args[2:end]), (instance::MethodInstance).def::Method)
    elseif head === :new || head === :splatnew
        T, fields = known(operand(frame, args[1])), operands(frame, args[2:end])
        head === :splatnew && (fields = copy(fields_of(fields[1])))
        ismutabletype(T) && return new_object!(unit, T, fields)
        return record(T, append!(fields, fill(UNASSIGNED, fieldcount(T) - length(fields))))
    elseif head === :throw_undef_if_not
        return throw_unless!(unit, operand(frame, args[2])) ? NOTHING : nothing
    end
    refuse("a device cannot run the expression :", head)
end

function foreign_call!(unit::Unit, args::Vector{Any})::Outcome
    frame, target = current_frame(unit), args[1]
    name = Symbol(target isa QuoteNode ? target.value : target)
    inputs = args[6:5+length(args[3]::Core.SimpleVector)]
    if name === :jl_value_ptr
        return Scalar(Ptr{Cvoid}, text_of(operand(frame, inputs[1])))
    elseif name === :memcpy  # `reinterpret` of a struct.
        to, from, count = operands(frame, inputs)
        for offset in 0:Int(known(count))-1
            store!(unit, load!(unit, UInt8, after(Address(from), offset)), after(Address(to), offset))
        end
        return to
    elseif name === Symbol("llvm.powi")
        return call!(unit, pushfirst!(operands(frame, inputs), Known(Keel.integer_power)))
    end
    startswith(string(name), "jl_alloc") && refuse_allocation(args[2])
    refuse("it calls the C function ", name, ", which is on the host")
end

"A call of one of the functions that are built into Julia, such as `getfield`."
function core_call!(unit::Unit, f::Core.Builtin, arguments::Vector{Value})::Outcome
    f === getfield && return get_field!(unit, arguments)
    f === tuple && return tuple!(unit, arguments)
    f === (===) && return any_of!(unit, identical(arguments[1], arguments[2]))
    f === isa && return is_a!(unit, arguments[1], known(arguments[2]))
    (f === throw || f === Core.throw_methoderror) && return throw_here!(unit)
    f === Core.compilerbarrier && return arguments[2]
    f === Core.donotdelete && return NOTHING
    if f === Core.ifelse
        test = arguments[1]
        test isa Known && return arguments[test.object === true ? 2 : 3]
        return select!(unit, text_of(test), arguments[2], arguments[3])
    elseif f === typeassert
        T = known(arguments[2])
        return throw_unless!(unit, is_a!(unit, arguments[1], T)) ? narrow(arguments[1], T) : nothing
    elseif f === typeof
        return choose!(unit, Case[Case(test, Known(concrete_type(value)))
                                  for (test, value) in cases_of(arguments[1])])
    elseif f === setfield! && arguments[1] isa Scalar
        T = type_of(arguments[1])
        field = field_index(T, known(arguments[2]))
        store!(unit, arguments[3], after(Address(arguments[1]), fieldoffset(T, field)))
        return arguments[3]
    elseif f === Core._apply_iterate && all(part -> type_of(part) <: Tuple, arguments[3:end])
        any(part -> part isa Choice, arguments) && return by_cases!(unit, Value[Known(f); arguments])
        return call!(unit, foldl(append!, map(fields_of, arguments[3:end]); init = arguments[2:2]))
    elseif f === nfields && arguments[1] isa Record
        return Known(fieldcount(type_of(arguments[1])))
    elseif f in (Core.apply_type, fieldtype, <:, nfields, Core.sizeof, isdefined, Core._typevar,
                 Core.svec, Core._svec_ref, Core._compute_sparams)
        any(part -> part isa Choice, arguments) && return by_cases!(unit, Value[Known(f); arguments])
        return evaluate!(unit, f, arguments)
    end
    f === Core.memorynew && refuse_allocation(known(arguments[1]))
    (f === getglobal || f === setglobal!) && refuse_global(known(arguments[1]), known(arguments[2]))
    f === setfield! && arguments[1] isa Known && refuse_host_object(known(arguments[1]))
    f in (invokelatest, Core._apply_iterate) && refuse("the call needs dynamic dispatch")
    refuse("a device cannot run ", f)
end

"Calls a function without effects now, on constants."
function evaluate!(unit::Unit, f, arguments::Vector{Value})::Outcome
    objects = Any[known(argument) for argument in arguments]
    try
        return Known(f(objects...))
    catch cause
        cause isa InterruptException && rethrow()
    end
    return throw_here!(unit)
end

concrete_type(value::Value) = value isa Known ? typeof(value.object) : type_of(value)

function select!(unit::Unit, test::String, yes::Value, no::Value)::Outcome
    T = type_of(yes)
    is_number(T) && T === type_of(no) &&
        return define!(unit, T, "$test ? $(text_of(yes)) : $(text_of(no))")
    return choose!(unit, Case[Case("!$test", no), Case(test, yes)])
end

function is_a!(unit::Unit, value::Value, T)::Value
    cases = cases_of(value)
    tests = String[test for (test, member) in cases if has_type(member, T)]
    return length(tests) == length(cases) ? Known(true) : any_of!(unit, tests)
end

function tuple!(unit::Unit, elements::Vector{Value})::Value
    rows = Pair{String,Vector{Value}}["" => Value[]]
    for element in elements
        element isa Choice || (foreach(row -> push!(row.second, element), rows); continue)
        rows = Pair{String,Vector{Value}}[
            both(so_far, test) => push!(copy(row), member)
            for (so_far, row) in rows for (test, member) in element.cases]
        length(rows) > MOST_CASES && refuse("a tuple can have too many types")
    end
    return choose!(unit, Case[
        Case(test, record(Tuple{Any[concrete_type(part) for part in row]...}, row))
        for (test, row) in rows])::Value
end

field_index(T, name) = name isa Symbol ? Base.fieldindex(T, name, false)::Int : name::Int

function get_field!(unit::Unit, arguments::Vector{Value})::Outcome
    whole, name = arguments
    (whole isa Choice || name isa Choice) && return by_cases!(unit, Value[Known(getfield); arguments])
    T = concrete_type(whole)
    if !(name isa Known)
        whole isa Scalar && refuse("a field of a ", T, " is chosen at run time")
        index, fields = text_of(name), fields_of(whole)
        arguments[end] === Known(false) || throw_if!(unit, "$index - 1 >= $(length(fields))ul")
        whole isa Known && length(fields) > 4 && T <: NTuple && isbitstype(T) &&
            return look_up!(unit, whole.object::Tuple, index)
        return choose!(unit, Case[Case("$index == $i", fields[i]) for i in eachindex(fields)])
    end
    i = field_index(T, name.object)
    1 <= i <= fieldcount(T) || return throw_here!(unit)
    whole isa Scalar && return load!(unit, fieldtype(T, i), after(Address(whole), fieldoffset(T, i)))
    whole isa Known && isconst(T, i) && return evaluate!(unit, getfield, arguments[1:2])
    return fields_of(whole)[i]
end
