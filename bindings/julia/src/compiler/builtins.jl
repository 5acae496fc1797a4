# What each call of `Keel.builtin` becomes. The functions in ../kernel/ make those calls.

function builtin!(unit::Unit, name::Symbol, R, operands::Vector{Value})::Value
    is_private = name === :allocate && space_of(R) == "private" ||
                 name === :store && space_of(type_of(operands[1])) == "private"
    unit.has_effects |= !(is_private || name in (:function, :load, :address))
    if name === :function
        arguments = join(String[text_of(operand) for operand in operands[2:end]], ", ")
        called = string(known(operands[1])::Symbol)
        return startswith(called, "get_") ? work_item_query!(unit, called, arguments) :
               define!(unit, R, "$called($arguments)")
    elseif name === :load
        return load!(unit, R, element_address(unit, R, operands))
    elseif name === :store
        store!(unit, operands[3], element_address(unit, type_of(operands[3]), operands))
    elseif name === :address  # Each memory has addresses of its own.
        space = length(space_of(type_of(operands[1])))
        return define!(unit, R, "(ulong)$(text_of(operands[1])) ^ $(space)ul << 60")
    elseif name === :allocate
        return Scalar(R, allocate_array!(unit, space_of(R), known(operands[1]), operands[2]))
    elseif name === :dynamic_local
        start = shared_parameter!(unit, :local, "local ulong*")
        return define!(unit, R, "(local uchar*)$start + $(text_of(operands[1]))")
    elseif name === :local_bytes
        return define!(unit, R, shared_parameter!(unit, :local_bytes, "ulong"))
    elseif name === :barrier
        synchronize!(unit, :workgroup)
    elseif name === :fence
        emit!(unit, known(operands[1]) === :local ? "mem_fence(CLK_LOCAL_MEM_FENCE)" :
                                                    "device_fence()")
    elseif name === :atomic
        return atomic!(unit, R, known(operands[1])::Symbol, operands[2:end])
    elseif name === :print
        print!(unit, operands)
    elseif name === :call_host
        return call_host!(unit, operands)
    else
        synchronize!(unit, :subgroup)
        return subgroup_operation!(unit, name, R, operands)
    end
    return NOTHING
end

function element_address(unit::Unit, T, operands::Vector{Value})
    check_storable(T)
    return Address(operands[1], index_text(unit, operands[2]), Base.aligned_sizeof(T)::Int)
end

function allocate_array!(unit::Unit, space::String, T, dims::Value)
    check_storable(T)
    dims isa Known || refuse("the size of an array in ", space, " memory must be a constant. ",
                             "Pass it in a Val",
                             space == "local" ? ", or use dynamic_local_array" : "")
    sizes = Int[dims.object...]
    any(<(0), sizes) && refuse("the size ", dims.object, " is negative")
    count = prod(Float64, sizes; init = 1.0)
    return allocate!(unit, space, T, Int(min(count, 2.0^40)))
end

function subgroup_operation!(unit::Unit, name::Symbol, R, operands::Vector{Value})::Value
    if name === :subgroup_barrier
        emit!(unit, "sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)")
        return NOTHING
    elseif name === :vote
        return define!(unit, R, "$(known(operands[1])::Symbol)($(text_of(operands[2]))) != 0")
    elseif name === :ballot
        lanes = define!(unit, "uint4", "sub_group_ballot($(text_of(operands[1])))")
        return Record(R, Value[define!(unit, UInt64, "(ulong)$lanes.y << 32 | $lanes.x"),
                               define!(unit, UInt64, "(ulong)$lanes.w << 32 | $lanes.z")])
    end
    return map_leaves(operands[1]) do leaf::Value
        T = type_of(leaf)
        word = "($(sizeof(T) == 8 ? "ulong" : "uint"))$(raw_bits(T, text_of(leaf)))"
        define!(unit, T, from_raw_bits(T, "sub_group_shuffle($word, $(text_of(operands[2])))"))
    end
end

# An element of any type goes to an atomic operation as one word, in which padding is zero.
function packed_word(value::Value, type::String, offset::Int = 0)::String
    T = type_of(value)
    is_number(T) && return "($type)$(raw_bits(T, text_of(value))) << $(8offset)"
    return join(String[packed_word(field, type, offset + field_offset(T, i))
                       for (i, field) in enumerate(fields_of(value))], " | ")
end

function unpacked_word!(unit::Unit, T, word::String, offset::Int = 0)::Value
    is_number(T) && return define!(unit, T, from_raw_bits(T, "($word >> $(8offset))"))
    return record(T, Value[unpacked_word!(unit, F, word, offset + field_offset(T, i))
                           for (i, F) in enumerate(field_types(T))])
end

function atomic!(unit::Unit, T, name::Symbol, operands::Vector{Value})::Value
    at, size = element_address(unit, T, operands), sizeof(T)::Int
    size in (4, 8) && !Base.datatype_haspadding(T) ||
        refuse("an atomic operation needs elements of 4 or 8 bytes without padding, not ", T)
    at.space == "private" && refuse("an atomic operation needs global or local memory")
    type = name in (:min, :max) && T <: Signed ? signed_type(size) : unsigned_type(size)
    pointer = "(volatile $(at.space) $type*)$(at.pointer) + $(at.index)"
    words = String["($type)($(packed_word(operand, unsigned_type(size))))"
                   for operand in operands[3:end]]
    text = if name === :load
        "*($pointer)"
    elseif is_float(T) && name in (:add, :sub)
        amount = (name === :sub ? "-" : "") * text_of(operands[3])
        raw_bits(T, "add_to_$(at.space)_$(c_type(T))($pointer, $amount)")
    else
        "$(size == 4 ? "atomic" : "atom")_$name($pointer, $(join(words, ", ")))"
    end
    word = define!(unit, unsigned_type(size), text, true)
    push!(unit.atomic_reads, variable_number(word) => unit.current)
    enter!(unit, [leave!(unit)])
    return unpacked_word!(unit, T, word)
end

# The host formats what is printed, so the device sends only the message's number and its bits. One
# `printf` takes eight numbers. The work-item's index lets the host join the pieces of a longer one.
const WORDS_IN_PRINTF = 6

function print!(unit::Unit, items::Vector{Value})
    words = last(push!(unit.messages, message!(unit, items))).expressions
    for first in 1:WORDS_IN_PRINTF:max(1, length(words))
        piece = words[first:min(end, first + WORDS_IN_PRINTF - 1)]
        emit!(unit, "printf(\"@%x %lx$(" %lx"^length(piece))\\n\", " *
                    join(String[string(length(unit.messages)); "linear_item()"; piece], ", ") * ')')
    end
end

function call_host!(unit::Unit, call::Vector{Value})
    host = type_of(call[1])
    if host <: Keel.HostFunction
        R = host.parameters[1]
        isbitstype(R) && sizeof(R) in (0, 1, 2, 4, 8) ||
            refuse("a host call gives a bits type of 1, 2, 4 or 8 bytes, or Nothing, not ", R)
    end
    words = copy(last(push!(unit.messages, message!(unit, call))).expressions)
    length(words) <= 3 || refuse("a host call takes three numbers, with those that its function ",
                                 "captures, but this one has ", length(words))
    append!(words, fill("0", 3 - length(words)))
    return Scalar(UInt64, define!(
        unit, "ulong", "keel_call_host($(length(unit.messages)), $(join(words, ", ")))", true))
end
