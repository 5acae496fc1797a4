# A Julia kernel's arguments, on their way from the host.
#
# Each array in an argument, however deep, becomes a DeviceArray that points into its buffer. The
# structs, tuples and closures round it are built again with their new types. What results lies in
# one piece of memory, from which a launch takes each of the kernel's parameters.

"What a launch uses, and the room in which it describes that to the C API."
mutable struct Operands
    const buffers::Vector{Buffer}  # Keeps them alive.
    const queues::Vector{Any}  # Of its arrays, in their order.
    device::Union{Device,Nothing}
    is_small::Bool  # Whether 32 bits are enough for its indices. See compiler/index32.jl.
    const arguments::Vector{C.keel_argument_t}
    const numbers::Memory{UInt64}  # The arguments that are not part of the call.
end

# Allocating one would take longer than the C API takes for the launch, so a launch leaves its own
# here for the next.
mutable struct Spare
    @atomic operands::Union{Operands,Nothing}
end

const spare = Spare(nothing)

function Operands(is_small::Bool = true)
    found = @atomicswap :acquire spare.operands = nothing
    found === nothing && return Operands([], [], nothing, is_small, [], Memory{UInt64}(undef, 2))
    found.is_small = is_small
    return found
end

function recycle!(operands::Operands)
    empty!(operands.buffers), empty!(operands.queues)
    operands.device = nothing
    @atomic :release spare.operands = operands
end

function use_device!(operands::Operands, device::Device)
    first = operands.device
    first === nothing || first === device ||
        unsupported("the arrays are on $(first.id) and $(device.id). ",
                    "Move one with KeelArray(array; on).")
    operands.device = device
end

function use!(operands::Operands, queue::Queue)
    isempty(operands.queues) || last(operands.queues) !== queue || return
    use_device!(operands, queue.device)
    push!(operands.queues, queue)
end

function device_array(operands::Operands, array::InBuffer{T}) where {T}
    push!(operands.buffers, array.buffer)
    operands.is_small &= max(length(array), size(array)...) < Compiler.SMALL
    place = UInt128(offset(array) % UInt64) << 64 | UInt(array.buffer.pointer)
    return DeviceArray{T}(reinterpret(DevicePointer{:global}, place), size(array))
end

"""
    to_device(operands, x)

What a kernel gets for the argument `x`. Structs whose arrays have type parameters need no method.
For another, add one that calls `to_device(operands, field)` and returns an immutable value.
"""
to_device(operands::Operands, array::KeelArray) =
    (use!(operands, array.queue); device_array(operands, array))
to_device(operands::Operands, array::PinnedArray) =
    (use_device!(operands, array.device); device_array(operands, array))

function to_device(operands::Operands, reference::Base.RefValue{T}) where {T}
    value = to_device(operands, reference[])
    return DeviceRef{T <: Type ? T : typeof(value)}(value)
end

@generated function to_device(operands::Operands, x)
    (isbitstype(x) || x <: Type || ismutabletype(x)) && return :x
    converted = x <: Tuple ? Expr(:tuple) : Expr(:call, :with_fields, :x)
    for i in 1:fieldcount(x)
        push!(converted.args, :(to_device(operands, getfield(x, $i))))
    end
    return converted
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

as_argument(x) = x
as_argument(::Type{T}) where {T} = TypeArgument{T}()

# Each part gets its turn, even if all are of bits types.
@generated device_call(operands::Operands, call::Tuple) =
    Expr(:tuple, Any[:(to_device(operands, call[$i])) for i in 1:fieldcount(call)]...)

"The memory of a call. A small number is read with the bytes after it, so there must be some."
mutable struct CallMemory{Call}
    const call::Call
    const padding::UInt32
end

CallMemory(call) = CallMemory(call, UInt32(0))
