# Values in memory, where they have Julia's layout: array elements, mutable objects, constant tables
# and the launch's arguments.

stored_type(T) = T === Bool ? "uchar" : c_type(T)

"The `index`th value of `stride` bytes after the pointer, and `offset` bytes into that."
struct Address
    space::String
    pointer::String
    index::String
    stride::Int
    offset::Int
end

Address(pointer::Value, index::String = "", stride::Int = 0) =
    Address(space_of(type_of(pointer)), text_of(pointer), index, stride, 0)

after(at::Address, bytes::Integer) =
    Address(at.space, at.pointer, at.index, at.stride, at.offset + Int(bytes))

function place_text(at::Address, T)
    type, size = "$(at.space) $(stored_type(T))*", sizeof(T)::Int
    at.stride == size && return "(($type)$(at.pointer))[$(at.index)]"
    element = isempty(at.index) ? "" : " + $(at.index) * $(at.stride)"
    return "*($type)($(at.pointer)$element + $(at.offset))"
end

field_types(T) = is_wide(T) ? Any[UInt64, UInt64] : Any[fieldtypes(T)...]
field_offset(T, i::Int) = is_wide(T) ? 8 * (i - 1) : Int(fieldoffset(T, i))
is_number(T) = isprimitivetype(T) && !is_wide(T) && !is_pointer(T)

check_storable(T) = isbitstype(T) && !is_pointer(T) ||
    refuse("a value of the type ", T, " cannot be kept in a device's memory")

function load!(unit::Unit, T, at::Address)::Value
    check_storable(T)
    T === Bool && return define!(unit, T, from_raw_bits(T, place_text(at, T)))
    is_number(T) && return define!(unit, T, place_text(at, T))
    return record(T, Value[load!(unit, F, after(at, field_offset(T, i)))
                           for (i, F) in enumerate(field_types(T))])
end

function store!(unit::Unit, value::Value, at::Address)
    T = type_of(value)
    check_storable(T)
    is_number(T) && return emit!(unit, "$(place_text(at, T)) = $(text_of(value))")
    for (i, field) in enumerate(fields_of(value))
        field === UNASSIGNED || store!(unit, field, after(at, field_offset(T, i)))
    end
end

"Declares room for `count` values of `T` in local or private memory, and gives its address."
function allocate!(unit::Unit, space::String, T, count::Int)
    # The C type is that of the first scalar, if that aligns the whole.
    alignment, element = min(Base.datatype_alignment(T)::Int, 8), T
    while !isprimitivetype(element) && fieldcount(element) > 0
        element = fieldtype(element, 1)
    end
    type = is_number(element) && sizeof(element) == alignment ? stored_type(element) :
           unsigned_type(alignment)
    name, bytes = "array$(length(unit.arrays) + 1)", widemul(count, sizeof(T)::Int)
    bytes <= typemax(Int32) ||
        refuse("an array of ", bytes, " bytes is too large for ", space, " memory")
    push!(unit.arrays, "$space $type $name[$(max(1, cld(Int(bytes), alignment)))];")
    return "(($space uchar*)$name)"
end

# A mutable object that Julia could not optimise away, such as an MVector, gets private memory. It
# cannot outlive the kernel, since no array can hold it.
function check_private_object(T)
    T === Core.Box && refuse("a closure captures a variable that is assigned more than once, ",
                             "which allocates memory. Capture a new variable, made with `let`")
    T <: Union{String,Symbol,Type} && refuse("a ", T, " must be a constant in a kernel")
    !(T <: GenericMemory) && all(isbitstype, fieldtypes(T)) || refuse_allocation(T)
end

refuse_allocation(T) = refuse("it allocates memory for a ", T,
                              ". Use a tuple, `private_array` or `local_array`")

function new_object!(unit::Unit, T, fields::Vector{Value})
    check_private_object(T)
    object = Scalar(T, allocate!(unit, "private", T, 1))
    for (i, field) in enumerate(fields)
        store!(unit, field, after(Address(object), fieldoffset(T, i)))
    end
    return object
end

"The element `index`, counted from 1, of a constant tuple whose elements have one bits type."
function look_up!(unit::Unit, table::Tuple, index::String)
    columns = Vector{String}[]  # One table of bits for each scalar of the element.
    for element in Any[table...]
        for (i, leaf) in enumerate(leaves_of(Known(element)))
            i > length(columns) && push!(columns, String[])
            push!(columns[i], "0x" * string(bits_of((leaf::Known).object); base = 16))
        end
    end
    return map_leaves(Known(table[1])) do leaf::Value
        L = type_of(leaf)
        type, entries = unsigned_type(sizeof(L)::Int), join(popfirst!(columns), ", ")
        at = findfirst(text -> startswith(text, "constant $type ") && endswith(text, "{$entries};"),
                       unit.tables)
        at === nothing && (at = length(unit.tables) + 1;
                           push!(unit.tables, "constant $type table$at[] = {$entries};"))
        define!(unit, L, from_raw_bits(L, "table$at[$index - 1]"))
    end
end

"The same value of a bits type, with `f` of each number in it."
function map_leaves(f, value::Value)::Value
    T = type_of(value)
    check_storable(T)
    is_number(T) && return f(value)
    return record(T, Value[map_leaves(f, field) for field in fields_of(value)])
end

function leaves_of(value::Value)
    leaves = Value[]
    map_leaves(leaf -> last(push!(leaves, leaf)), value)
    return leaves
end

"""
The argument of the type `T` that lies at `offset` in the launch's arguments. Each of its scalars is
a parameter of the kernel. `path` names it in a refusal.
"""
function argument!(unit::Unit, T, offset::Int, path::String)::Value
    (is_one_type(T) || T <: Keel.TypeArgument) && return Known(T.parameters[1])
    Base.issingletontype(T) && return Known(T.instance)
    T === DevicePointer{:global} && return Scalar(T, parameter!(unit, :buffer, c_type(T), offset))
    if T isa Union && Base.isbitsunion(T)  # The member's position follows the largest member.
        members = Base.uniontypes(T)
        tag = text_of(argument!(unit, UInt8, offset + maximum(sizeof, members)::Int, path))
        return Choice(Case[Case("$tag == $(i - 1)", argument!(unit, members[i], offset, path))
                           for i in eachindex(members)])
    end
    isconcretetype(T) && !is_pointer(T) && Base.allocatedinline(T) || refuse_argument(T, path)
    if is_number(T)  # Launches are quickest with 4 and 8 bytes, so smaller ones come with more.
        size = sizeof(T)::Int
        name = parameter!(unit, :value, size < 4 ? "uint" : c_type(T), offset, max(size, 4))
        return size < 4 ? define!(unit, T, from_raw_bits(T, name)) :
                          start_index32!(unit, Scalar(T, name), false)
    end
    fields = Value[argument!(unit, F, offset + field_offset(T, i),
                             is_wide(T) ? path : "the field $(fieldname(T, i)) of $path")
                   for (i, F) in enumerate(field_types(T))]
    T <: Keel.DeviceArray && foreach(size -> start_index32!(unit, size, true), fields_of(fields[2]))
    return Record(T, fields)
end

function refuse_argument(T, path::String)
    advice = T <: Array ? "Copy it to the device with KeelArray" :
             T === Core.Box ? "The closure captures a variable that is assigned more than once. " *
                              "Capture a new variable, made with `let`" :
             T <: Union{Symbol,Type} ? "Pass it in a Val" :
             T <: Keel.InBuffer ? "Make the field's type a parameter of its struct" :
             !isconcretetype(T) ? "It would need dynamic dispatch. Give it a concrete type" :
             "A kernel takes immutable values, made of bits types and KeelArrays"
    refuse(path, " has the type ", T, ". ", advice)
end
