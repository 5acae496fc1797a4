# A Julia kernel's arguments, on their way from the host.
#
# Each array in an argument, however deep, becomes a DeviceArray that points into its buffer. The
# structs, tuples and closures round it are built again with their new types. What results lies in
# one piece of memory, from which a launch takes each of the kernel's parameters.

"What a launch uses: the buffers, which it must keep alive, and the queues of its arrays."
mutable struct Operands
    const used::Vector{Any}
    queue::Union{Queue,Nothing}  # Of the first array.
    device::Union{Device,Nothing}
end

Operands() = Operands(sizehint!(Any[], 4), nothing, nothing)

function use_device!(operands::Operands, device::Device)
    first = operands.device
    first === nothing || first === device ||
        unsupported("the arrays are on $(first.id) and $(device.id). ",
                    "Move one with KeelArray(array; on).")
    operands.device = device
end

function use!(operands::Operands, queue::Queue)
    queue === operands.queue && return
    use_device!(operands, queue.device)
    operands.queue === nothing && (operands.queue = queue)
    push!(operands.used, queue)
end

function device_pointer(operands::Operands, buffer::Buffer, offset::Int)
    push!(operands.used, buffer)
    return reinterpret(DevicePointer{:global}, UInt128(offset % UInt64) << 64 | UInt(buffer.pointer))
end

"""
    to_device(operands, x)

What a kernel gets for the argument `x`. Structs whose arrays have type parameters need no method.
For another, add one that calls `to_device(operands, field)` and returns an immutable value.
"""
function to_device(operands::Operands, array::KeelArray{T}) where {T}
    use!(operands, array.queue)
    return DeviceArray{T}(device_pointer(operands, array.buffer, array.offset), size(array))
end

function to_device(operands::Operands, array::PinnedArray{T}) where {T}
    use_device!(operands, array.device)
    return DeviceArray{T}(device_pointer(operands, array.buffer, 0), size(array))
end

function to_device(operands::Operands, reference::Base.RefValue{T}) where {T}
    value = to_device(operands, reference[])
    return DeviceRef{T <: Type ? T : typeof(value)}(value)
end

@generated function to_device(operands::Operands, x)
    (isbitstype(x) || x <: Type || ismutabletype(x)) && return :x
    fields = [:(to_device(operands, getfield(x, $i))) for i in 1:fieldcount(x)]
    return x <: Tuple ? :(($(fields...),)) : :(with_fields(x, $(fields...)))
end

# A type parameter that was the type of a field, or is part of it, changes with that field.
function match_types!(changes::IdDict{Any,Any}, @nospecialize(old), @nospecialize(new))
    old === new && return
    changes[old] = new
    old isa DataType && new isa DataType && old.name === new.name || return
    foreach((a, b) -> match_types!(changes, a, b), old.parameters, new.parameters)
end

function changed_type(@nospecialize(T), changes::IdDict{Any,Any})
    haskey(changes, T) && return changes[T]
    T isa DataType && !isempty(T.parameters) || return T
    return T.name.wrapper{Any[changed_type(parameter, changes) for parameter in T.parameters]...}
end

# If the struct cannot hold the new fields it stays as it is, and the compiler says what is wrong.
@generated function with_fields(x, fields...)
    changes = IdDict{Any,Any}()
    for (old, new) in zip(fieldtypes(x), fields)
        new <: old || match_types!(changes, old, new)
    end
    T = try
        changed_type(x, changes)
    catch
        return :x
    end
    isempty(changes) && return :x
    all(i -> fields[i] <: fieldtype(T, i), eachindex(fields)) || return :x
    return Expr(:new, T, (:(fields[$i]) for i in eachindex(fields))...)
end

"Stands for the argument `T`, whose value a tuple's type would not tell."
struct TypeArgument{T} end

@generated function device_call(operands::Operands, call::Vararg{Any,N}) where {N}
    parts = [call[i] <: Type ? :(TypeArgument{$(call[i].parameters[1])}()) :
             :(to_device(operands, call[$i])) for i in 1:N]
    return :(($(parts...),))
end

"The memory of a call. A small number is read with the bytes after it, so there must be some."
mutable struct CallMemory{Call}
    const call::Call
    const padding::UInt32
end

CallMemory(call) = CallMemory(call, UInt32(0))
