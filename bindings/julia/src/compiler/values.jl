# Julia's values as C's scalars.
#
# A struct, a tuple or a closure is never built on the device. It is a tree, whose leaves are
# constants and C variables, so reading a field costs nothing and no C layout has to match Julia's.
# A value of a union type is a list of cases, each with the C condition under which it holds.
# Integers are unsigned in C, so that overflow wraps.

"A constant of any type, even a string or a type."
struct Known <: Value
    object::Any
end

"A number, a pointer, or the address of a mutable object in private memory."
struct Scalar <: Value
    type::Any
    text::String
end

"An immutable struct, a tuple, or the two halves of a 128-bit integer."
struct Record <: Value
    type::Any
    fields::Vector{Value}
end

const Case = Pair{String,Value}

"Exactly one of the conditions holds. No case is itself a `Choice`."
struct Choice <: Value
    cases::Vector{Case}
end

# The value of a variable or a field that has not been assigned.
struct Unassigned end
const UNASSIGNED, NOTHING = Known(Unassigned()), Known(nothing)

const MOST_CASES = 64

cases_of(value::Value) = value isa Choice ? value.cases : Case[Case("", value)]

both(a::String, b::String) = isempty(a) ? b : isempty(b) ? a : "$a && $b"
either(conditions::Vector{String}) =
    length(conditions) == 1 ? conditions[1] : string('(', join(conditions, " || "), ')')

"The type that dispatch sees, which for a type `T` is `Type{T}`."
function type_of(value::Value)
    value isa Known && return Core.Typeof(value.object)
    value isa Choice && return Union{Any[type_of(case.second) for case in value.cases]...}
    return (value::Union{Scalar,Record}).type
end

"Whether `T` is `Type{X}` for a given `X`, which may lack its parameters, as `Complex` does."
is_one_type(T) = CC.isType(T) && !Base.has_free_typevars(T)

is_wide(T) = isprimitivetype(T) && sizeof(T) == 16 && !(T <: DevicePointer)
is_float(T) = T === Float32 || T === Float64 || T === Float16
is_pointer(T) = T <: Union{DevicePointer,Ptr} || ismutabletype(T)

unsigned_type(bytes::Int) = bytes == 1 ? "uchar" : bytes == 2 ? "ushort" : bytes == 4 ? "uint" :
                            bytes == 8 ? "ulong" : refuse("a device has no type of ", bytes, " bytes")
signed_type(bytes::Int) = unsigned_type(bytes)[2:end]

space_of(T) = T <: DevicePointer ? string(T.parameters[1]::Symbol) : "private"

function c_type(T)::String
    T === Bool && return "bool"
    is_float(T) && return T === Float32 ? "float" : T === Float64 ? "double" : "half"
    return is_pointer(T) ? "$(space_of(T)) uchar*" : unsigned_type(sizeof(T)::Int)
end

"The bits of a number of up to 8 bytes."
function bits_of(number)::UInt64
    U = (UInt8, UInt16, UInt32, UInt64)[trailing_zeros(sizeof(number)::Int)+1]
    return Core.bitcast(U, number)::Union{UInt8,UInt16,UInt32,UInt64}
end

from_bits(T, bits::UInt128) = ccall(:jl_new_bits, Any, (Any, Ref{UInt128}), T, bits)

function literal(number)::String
    T, bits = typeof(number), bits_of(number)
    T === Bool && return bits == 0 ? "false" : "true"
    if T === Float32 || T === Float64
        wide = Float64(number)::Float64
        if iszero(wide) || 1e-30 < abs(wide) < 1e30  # Others may not survive a vendor's parser.
            digits = T === Float32 ? replace(string(number::Float32), 'f' => 'e') * 'f' : string(wide)
            return signbit(wide) ? "($digits)" : digits
        end
    end
    size = sizeof(T)::Int
    digits = bits < 1 << 20 ? string(bits) : "0x" * string(bits; base = 16)
    whole = size == 8 ? digits * "ul" : size == 4 ? digits * 'u' : "($(unsigned_type(size)))$digits"
    return is_float(T) ? "as_$(c_type(T))($whole)" : whole
end

"The C expression of a value that is one scalar."
function text_of(value::Value)::String
    value isa Scalar && return value.text
    T = type_of(value)
    value isa Known && isprimitivetype(T) && !is_pointer(T) && return literal(value.object)
    value isa Known && (is_pointer(T) || !isbitstype(T)) && refuse_host_object(value.object)
    refuse("a value of the type ", T, " is used where a device needs one number")
end

refuse_host_object(object) = refuse(
    "it uses a ", typeof(object), " that is in the host's memory",
    object isa AbstractArray ? ". Pass a KeelArray as an argument, or use a tuple" : "")

"The fields of a value that is not a `Choice`."
function fields_of(value::Value)::Vector{Value}
    value isa Record && return value.fields
    object = (value::Known).object
    if is_wide(typeof(object))
        whole = Core.bitcast(UInt128, object)::UInt128
        return Value[Known(whole % UInt64), Known((whole >> 64) % UInt64)]
    end
    ismutable(object) && refuse_host_object(object)
    return Value[isdefined(object, i) ? Known(getfield(object, i)) : UNASSIGNED
                 for i in 1:nfields(object)]
end

define!(unit::Unit, T::Type, text::String) = Scalar(T, define!(unit, c_type(T), text))
new_scalar!(unit::Unit, T) = Scalar(T, variable_name(new_variable!(unit, c_type(T))))

"A value that is made of these fields, and is a constant if they all are."
function record(T, fields::Vector{Value})::Value
    for field in fields
        field isa Known && field !== UNASSIGNED || return Record(T, fields)
    end
    return Known(build(T, Any[(field::Known).object for field in fields]))
end

function build(T, fields::Vector{Any})
    is_wide(T) && return from_bits(T, UInt128(fields[2]::UInt64) << 64 | fields[1]::UInt64)
    return ccall(:jl_new_structv, Any, (Any, Ptr{Any}, UInt32), T, fields, length(fields))
end

"A `Choice` among the members by a new variable, which `assign!` sets to a member's position."
function tagged!(unit::Unit, members::Vector{Value})::Value
    length(members) == 1 && return members[1]
    tag = variable_name(new_variable!(unit, "uint"))
    return Choice(Case[Case("$tag == $(i)u", members[i]) for i in eachindex(members)])
end

# A tuple of unions is held as a union of tuples, so that every case has a concrete type.
function members_of(T)::Vector{Any}
    T isa Union && return append!(members_of(T.a), members_of(T.b))
    T isa DataType && T <: Tuple && !isconcretetype(T) && !Base.isvatuple(T) || return Any[T]
    rows = Vector{Any}[[]]
    for part in T.parameters
        rows = Vector{Any}[push!(copy(row), member) for row in rows for member in members_of(part)]
        length(rows) > MOST_CASES && refuse("the type ", T, " is a union of too many")
    end
    return Any[Tuple{row...} for row in rows]
end

"New variables that can hold any value of what Julia has inferred, which may be partly constant."
function variables_for_type!(unit::Unit, inferred)::Value
    inferred isa Const && return Known(inferred.val)
    T = CC.widenconst(inferred)
    T === Union{} && return UNASSIGNED
    members = members_of(T)
    length(members) > 1 &&
        return tagged!(unit, Value[variables_for_type!(unit, member) for member in members])
    is_one_type(T) && return Known(T.parameters[1])
    Base.issingletontype(T) && return Known(T.instance)
    isconcretetype(T) || refuse("a variable in a loop has the type ", T, ", which needs dynamic ",
                                "dispatch. Give it a value of one type in every round")
    is_wide(T) && return Record(T, Value[new_scalar!(unit, UInt64), new_scalar!(unit, UInt64)])
    ismutabletype(T) && check_private_object(T)
    (isprimitivetype(T) || ismutabletype(T)) && return new_scalar!(unit, T)
    parts = inferred isa Core.PartialStruct && length(inferred.fields) == fieldcount(T) ?
            inferred.fields : Any[fieldtypes(T)...]
    return Record(T, Value[variables_for_type!(unit, part) for part in parts])
end

"Whether it is a constant that no variables can hold, such as a string, a symbol or a type."
is_opaque(value::Value) = value isa Known && (ismutable(value.object) || value.object isa Type)

# Whether one set of variables can hold both. This must be an equivalence, or a value could be assigned
# to the variables of another group than its own.
same_shape(a::Value, b::Value) = is_opaque(a) || is_opaque(b) ? a === b : type_of(a) === type_of(b)

"Sorts the cases into groups of the same shape."
function group_cases(cases::Vector{Case})
    groups = Vector{Case}[]
    for (outer, value) in cases, (inner, member) in cases_of(value)
        member === UNASSIGNED && continue
        at = findfirst(group -> same_shape(group[1].second, member), groups)
        push!(at === nothing ? last(push!(groups, Case[])) : groups[at],
              Case(both(outer, inner), member))
    end
    length(groups) > MOST_CASES && refuse("a value can have too many types")
    return groups
end

"New variables that can hold any of the values. What is the same in all of them needs none."
function variables_for_values!(unit::Unit, values::Vector{Value})::Value
    members = Value[]
    for group in group_cases(Case[Case("", value) for value in values])
        first, T = group[1].second, type_of(group[1].second)
        if first isa Known && all(case -> case.second === first, group)
            push!(members, first)
        elseif (isprimitivetype(T) && !is_wide(T)) || ismutabletype(T)
            push!(members, new_scalar!(unit, T))
        else
            rows = Vector{Value}[fields_of(case.second) for case in group]
            push!(members, Record(T, Value[variables_for_values!(unit, Value[row[i] for row in rows])
                                           for i in eachindex(rows[1])]))
        end
    end
    return isempty(members) ? UNASSIGNED : tagged!(unit, members)
end

"Adds the lines that copy `source` into the variables of `target`, if the condition holds."
function assign!(lines::Vector{Line}, target::Value, source::Value, condition::String = "")
    set!(name::String, text::String, condition::String) = push!(lines, Line(
        variable_number(name), isempty(condition) ? text : "$condition ? $text : $name", false))
    is_first = true
    for (test, member) in cases_of(source)
        slots = cases_of(target)
        at = findfirst(slot -> same_shape(slot.second, member), slots)
        if at === nothing
            any(slot -> slot.second isa Scalar && has_type(member, type_of(slot.second)), slots) &&
                refuse_host_object(known(member))
            continue  # Julia has proved that it is not this case.
        end
        # The first case needs no test of its own, since a later one overwrites it.
        when, slot = is_first ? condition : both(condition, test), slots[at].second
        is_first = false
        target isa Choice && set!(variable_name(variables_in(slots[at].first)[1]), "$(at)u", when)
        slot isa Scalar && set!(slot.text, text_of(member), when)
        slot isa Record || continue
        for (to, from) in zip(slot.fields, fields_of(member))
            assign!(lines, to, from, when)
        end
    end
end

"The value that is each of the cases under its condition, or `nothing` if there are none."
function choose!(unit::Unit, cases::Vector{Case})::Union{Value,Nothing}
    merged = Case[]
    for group in group_cases(cases)
        value = group[1].second
        if length(group) > 1
            value = variables_for_values!(unit, Value[case.second for case in group])
            for (i, (condition, member)) in enumerate(group)
                assign!(unit.current.lines, value, member, i == 1 ? "" : condition)
            end
        end
        push!(merged, Case(either(String[case.first for case in group]), value))
    end
    return isempty(merged) ? nothing : length(merged) == 1 ? merged[1].second : Choice(merged)
end

"The value where the edges meet, each of which brings its own."
function merge!(unit::Unit, arrivals::Vector{Pair{Edge,Value}})::Value
    values = Value[arrival.second for arrival in arrivals]
    all(value -> value === values[1], values) && return values[1]
    merged = variables_for_values!(unit, values)
    for (edge, value) in arrivals
        assign!(edge.lines, merged, value)
    end
    return merged
end

has_type(value::Value, T) = value isa Known ? value.object isa T : type_of(value) <: T

"Keeps the cases that are of the type `T`. Gives `nothing` if none is."
function narrow(value::Value, T)::Union{Value,Nothing}
    value === UNASSIGNED && return value
    # A tuple that holds types is wider here than Julia knows it to be.
    kept = filter(case -> has_type(case.second, T) ||
                          case.second isa Record && Base.hasintersect(type_of(case.second), T),
                  cases_of(value))
    return isempty(kept) ? nothing : length(kept) == 1 ? kept[1].second : Choice(kept)
end

"The `Bool` that is true under any of the conditions, of which an empty one always holds."
function any_of!(unit::Unit, conditions::Vector{String})::Value
    isempty(conditions) && return Known(false)
    return "" in conditions ? Known(true) : define!(unit, Bool, join(conditions, " || "))
end

"The bits of a scalar, as an unsigned integer of its size."
raw_bits(T, text::String) = is_float(T) ? "as_$(unsigned_type(sizeof(T)::Int))($text)" : text

"The reverse of `raw_bits`, from an integer of any size."
function from_raw_bits(T, text::String)
    T === Bool && return "($text & 1) != 0"
    whole = "($(unsigned_type(sizeof(T)::Int)))($text)"
    return is_float(T) ? "as_$(c_type(T))($whole)" : whole
end

"The conditions, any of which makes `a === b`."
function identical(a::Value, b::Value)::Vector{String}
    ways = String[]
    for (left, x) in cases_of(a), (right, y) in cases_of(b)
        T, way = type_of(x), both(left, right)
        if x isa Known && y isa Known
            x === y || continue
        elseif !same_shape(x, y)
            continue
        elseif x isa Scalar || y isa Scalar
            way = both(way, "$(raw_bits(T, text_of(x))) == $(raw_bits(T, text_of(y)))")
        else
            parts = Vector{String}[identical(p, q) for (p, q) in zip(fields_of(x), fields_of(y))]
            any(isempty, parts) && continue
            for part in parts
                "" in part || (way = both(way, either(part)))
            end
        end
        push!(ways, way)
    end
    return ways
end
