# An array is stored as its elements and its device's id. Other handles mean nothing outside their
# process, and are refused.

Serialization.serialize(::AbstractSerializer, handle::Handle) =
    unsupported("a $(typeof(handle)) cannot be serialized. Only arrays and devices can.")

function Serialization.serialize(stream::AbstractSerializer, device::Device)
    Serialization.serialize_type(stream, Device)
    serialize(stream, device.id)
end

# Where the device is missing, the default one serves.
function Serialization.deserialize(stream::AbstractSerializer, ::Type{Device})
    id, all = deserialize(stream), devices()
    index = findfirst(device -> device.id == id, all)
    return index === nothing ? device() : all[index]
end

# An array that occurs twice is stored once, and comes back as one.
function Serialization.serialize(stream::AbstractSerializer, array::InBuffer)
    Serialization.serialize_cycle_header(stream, array) && return
    serialize(stream, array isa KeelArray ? device(array) : array.device)
    serialize(stream, Array(array))
end

function Serialization.deserialize(stream::AbstractSerializer, ::Type{A}) where {A<:InBuffer}
    on = deserialize(stream)
    array = (A <: KeelArray ? KeelArray : PinnedArray)(deserialize(stream); on)
    Serialization.deserialize_cycle(stream, array)
    return array
end
