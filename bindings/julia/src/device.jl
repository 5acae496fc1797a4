# The process's one instance, and its devices.

"One GPU or CPU, as one driver sees it. `device[key]` gives one of its `properties`."
mutable struct Device <: Handle
    const pointer::Pointer  # Lives as long as the process.
    const id::String
    const lock::ReentrantLock  # Guards the queues, `primitives`, and changes to `kernels`.
    queue::Union{Handle,Nothing}
    report_queue::Union{Handle,Nothing}
    primitives::Pointer
    # The kernels and formulas that are written in Julia, by the types of their call. A new one goes
    # into a copy of the table, so that a launch needs no lock.
    @atomic kernels::IdDict{Any,Any}
    @atomic uncollected_bytes::Int
end

Base.show(io::IO, device::Device) = print(io, "Keel.device(", repr(device.id), ")")

device_id(pointer) = unsafe_string(@ccall libkeel.keel_device_id(pointer::Pointer)::Cstring)

# While a vendor starts, it may have replaced the signal handler by which Julia stops threads for a
# collection. Keel puts that back before it returns.
const instance = OncePerProcess{Pointer}() do
    collects = GC.enable(false)
    try
        @result Pointer keel_instance_create(C_NULL::Pointer)
    finally
        GC.enable(collects)
    end
end

const all_devices = OncePerProcess{Vector{Device}}() do
    count = @ccall libkeel.keel_instance_device_count(instance()::Pointer)::UInt32
    map(0:Int(count)-1) do index
        pointer = @result Pointer keel_instance_device(instance()::Pointer, index::UInt32)
        Device(pointer, device_id(pointer), ReentrantLock(), nothing, nothing, C_NULL, IdDict(), 0)
    end
end

"The devices of all drivers, or of those in the environment's `KEEL_DRIVERS`."
devices() = copy(all_devices())

"""
    device(id = nothing)

Finds a device by its id (`"cuda:0"`) or its driver (`"vulkan"`). The default is the one in the
environment's `KEEL_DEVICE`, or else the best.
"""
function device(id::Union{AbstractString,Nothing} = nothing)
    found = @result Pointer keel_instance_find_device(instance()::Pointer,
                                                      something(id, C_NULL)::Cstring)
    wanted = device_id(found)
    @ccall libkeel.keel_device_release(found::Pointer)::Cvoid
    return only(device for device in all_devices() if device.id == wanted)
end

"Each driver's `name`, whether it is `available`, and the `reason` if it is not."
function drivers()
    count = @ccall libkeel.keel_instance_driver_count(instance()::Pointer)::UInt32
    map(0:Int(count)-1) do index
        info = @result C.keel_driver_info_t keel_instance_driver(instance()::Pointer, index::UInt32)
        (name = unsafe_string(info.name), available = info.status == C.KEEL_OK,
         reason = unsafe_string(info.reason))
    end
end

value(property::C.keel_property_t) =
    property.type == C.KEEL_PROPERTY_TEXT       ? unsafe_string(property.text) :
    property.type == C.KEEL_PROPERTY_CAPABILITY ? Symbol(unsafe_string(property.text)) :
    property.number == C.KEEL_UNKNOWN           ? nothing : Int(property.number)

Base.getindex(device::Device, key::AbstractString) =
    value(@result C.keel_property_t keel_device_property(device::Pointer, key::Cstring))

"""
A `Dict` of strings, integers and capabilities, which are `:native`, `:emulated` or `:absent`. A
number that the vendor does not tell is `nothing`.
"""
function properties(device::Device)
    count = @ccall libkeel.keel_device_property_count(device::Pointer)::UInt32
    list = [@result C.keel_property_t keel_device_property_at(device::Pointer, (i - 1)::UInt32)
            for i in 1:count]
    return Dict{String,Any}(unsafe_string(property.key) => value(property) for property in list)
end

"Whether the device's copies use the peer's memory directly, and not through the host."
reaches(device::Device, peer::Device) =
    (@result UInt32 keel_device_reaches(device::Pointer, peer::Pointer)) != 0

"A `Dict` from the id of each process that uses the GPU to the bytes that it holds, or `nothing`."
function processes(device::Device, room::Integer = 64)
    ids, bytes = Vector{UInt32}(undef, room), Vector{UInt64}(undef, room)
    count = @result UInt32 keel_device_processes(device::Pointer, ids::Ptr{UInt32},
                                                 bytes::Ptr{UInt64}, room::UInt32)
    count > room && return processes(device, count)
    return Dict{Int,Union{Int,Nothing}}(ids[i] => bytes[i] == C.KEEL_UNKNOWN ? nothing : bytes[i]
                                        for i in 1:count)
end
