# Modules, kernels and launches.

struct ModuleDesc
    struct_size::UInt32
    flags::UInt32
    path::Cstring
    bytes::Pointer
    size::UInt64
    options::Cstring
end

"Code that is loaded on one device. `load` and `load_file` make one."
mutable struct CodeModule <: Handle
    pointer::Pointer
    const device::Device

    function CodeModule(device::Device, path::Union{String,Nothing}, code::String, options::String)
        GC.@preserve path code options begin
            desc = ModuleDesc(sizeof(ModuleDesc), 0, c_string(path),
                              path === nothing ? pointer(code) : C_NULL, sizeof(code),
                              c_string(isempty(options) ? nothing : options))
            loaded = @result Pointer keel_module_load(device::Pointer, desc::Ref{ModuleDesc})
        end
        @owned keel_module_release new(loaded, device)
    end
end

c_string(text::String) = Base.unsafe_convert(Cstring, text)
c_string(::Nothing) = Cstring(C_NULL)

"""
    load(device, code; options = "") -> CodeModule

`code` is a string or bytes: a code object, or source, which is compiled with `options`.
"""
function load(device::Device, code::Union{AbstractString,AbstractVector{UInt8}}; options = "")
    if code isa AbstractString && isvalid(code) && contains(code, r"^[\w./~+-]+$")
        throw(ArgumentError("$(repr(code)) is not source. For a file, use Keel.load_file."))
    end
    return CodeModule(device, nothing, String(code[:]), String(options))
end

"As `load`, from a file."
load_file(device::Device, path::AbstractString; options = "") =
    CodeModule(device, String(path), "", String(options))

"The names of a module's kernels."
kernel_names(code::CodeModule) = GC.@preserve code String[
    unsafe_string(@ccall libkeel.keel_module_kernel_name(code::Pointer, (i - 1)::UInt32)::Cstring)
    for i in 1:@ccall libkeel.keel_module_kernel_count(code::Pointer)::UInt32]

"""
    variable(code::CodeModule, name, T) -> KeelArray{T,1}

A global variable. Needs the capability `"global_variables"`.
"""
function variable(code::CodeModule, name::AbstractString, ::Type{T}) where {T}
    buffer = Buffer(@result Pointer keel_module_variable(code::Pointer, name::Cstring))
    bytes = Int(info(buffer).size)
    count, rest = divrem(bytes, byte_count(T, ()))
    rest == 0 || throw(ArgumentError("$name has $bytes bytes, which is no whole number of $T"))
    return KeelArray{T,1}(default_queue(code.device), buffer, 0, (count,))
end

struct KernelInfo
    struct_size::UInt32
    parameter_count::UInt32
    unused::NTuple{10,UInt64}
end

struct ParameterInfo
    struct_size::UInt32
    kind::UInt32
    name::Cstring
    size::UInt64
    unused::NTuple{4,UInt64}
    type::UInt32
    pointee::UInt32
end

parameters_of(kernel::Pointer) = ParameterInfo[
    @result ParameterInfo keel_kernel_parameter(kernel::Pointer, (i - 1)::UInt32)
    for i in 1:(@result KernelInfo keel_kernel_info(kernel::Pointer)).parameter_count]

"""
    Kernel(code::CodeModule, name = nothing)

The name may be left out if the module has one kernel.
"""
mutable struct Kernel <: Handle
    pointer::Pointer
    const device::Device
    const parameters::Vector{ParameterInfo}

    function Kernel(code::CodeModule, name::Union{AbstractString,Nothing} = nothing)
        found = @result Pointer keel_module_kernel(code::Pointer, something(name, C_NULL)::Cstring)
        @owned keel_kernel_release new(found, code.device, parameters_of(found))
    end
end

"The argument for a parameter in local (shared) memory."
struct LocalMemory
    bytes::UInt64
end

struct Argument
    kind::UInt32
    flags::UInt32
    value::Pointer
    buffer::Pointer
    offset::UInt64
    size::UInt64
    set_and_binding::UInt64
end

const VALUE, BUFFER, LOCAL = 1, 2, 3

# In the order of keel_scalar_type_t.
const SCALAR_TYPES = (Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64,
                      Float16, Float32, Float64)

# The flags that tell a launch the type of the numbers in T. A struct is untyped.
for (number, T) in enumerate(SCALAR_TYPES)
    @eval type_flags(::Type{$T}) = $(UInt32(number << 8))
end
type_flags(::Type) = UInt32(0)
type_flags(::Type{Complex{T}}) where {T} = type_flags(T)
type_flags(::Type{VecElement{T}}) where {T} = type_flags(T)
type_flags(::Type{T}) where {T<:Tuple} =
    fieldcount(T) > 0 && allequal(fieldtypes(T)) ? type_flags(fieldtype(T, 1)) : UInt32(0)

# Adds whatever the argument points to to `roots`.
argument(array::InBuffer{T}, roots) where {T} =
    Argument(BUFFER, type_flags(T), C_NULL, array.buffer.pointer, offset(array), sizeof(array), 0)
argument(memory::LocalMemory, roots) = Argument(LOCAL, 0, C_NULL, C_NULL, 0, memory.bytes, 0)

function argument(value::T, roots) where {T}
    isbitstype(T) || throw(ArgumentError(
        "a kernel cannot take a $T. Pass a KeelArray, a PinnedArray, LocalMemory or a bits value."))
    box = Ref(value)
    push!(roots, box)
    flags = value isa Real ? type_flags(T) : UInt32(0)
    return Argument(VALUE, flags, pointer_from_objref(box), C_NULL, 0, sizeof(T), 0)
end

const SIGNED, UNSIGNED, INTEGER, FLOAT, COMPOSITE = 1:5

# Gives a number the type of its parameter, where the code tells that.
as_parameter(value, ::Kernel, ::Int) = value

function as_parameter(value::Real, kernel::Kernel, index::Int)
    index <= length(kernel.parameters) || return value
    (; type, size) = kernel.parameters[index]
    refuse(wanted) = throw(ArgumentError("argument $index is $value, but the kernel takes $wanted"))
    type == COMPOSITE && refuse("a struct or a vector")
    (type in SIGNED:FLOAT && size in (1, 2, 4, 8)) || return value
    width = trailing_zeros(size) + 1
    if type == FLOAT
        rounded = (Float16, Float16, Float32, Float64)[width](value)
        isinf(rounded) == isinf(value) || refuse("a $(typeof(rounded))")
        return rounded
    end
    S = (Int8, Int16, Int32, Int64)[width]
    U = unsigned(S)
    least, most = type == UNSIGNED ? 0 : typemin(S), type == SIGNED ? typemax(S) : typemax(U)
    value isa Integer && least <= value <= most || refuse("an integer from $least to $most")
    return value % U
end

struct LaunchDesc
    struct_size::UInt32
    flags::UInt32
    kernel::Pointer
    dimensions::UInt32
    grid::NTuple{3,UInt32}
    workgroup_size::NTuple{3,UInt32}
    local_bytes::UInt32
    arguments::Ptr{Argument}
    argument_count::UInt32
    argument_size::UInt32
    unused::NTuple{4,UInt64}
end

function three(sizes, name::String, least::Int)
    least <= length(sizes) <= 3 && all(size -> 0 <= size <= typemax(UInt32), sizes) ||
        throw(ArgumentError("$name takes one to three sizes of 32 bits, not $sizes"))
    return ntuple(axis -> axis <= length(sizes) ? UInt32(sizes[axis]) : UInt32(0), 3)
end

function enqueue_launch(queue::Queue, kernel::Kernel, operands::Vector{Any}, grid, workgroup,
                        local_bytes)
    roots = Any[kernel, operands]
    arguments = Argument[argument(operand, roots) for operand in operands]
    GC.@preserve roots arguments begin
        desc = LaunchDesc(sizeof(LaunchDesc), 0, kernel.pointer, length(grid),
                          three(grid, "grid", 1), three(workgroup, "workgroup", 0), local_bytes,
                          pointer(arguments), length(arguments), sizeof(Argument), (0, 0, 0, 0))
        in_turn(queue, operands) do
            @result UInt64 keel_queue_launch(queue::Pointer, desc::Ref{LaunchDesc})
        end
    end
end

"""
    launch([queue], kernel, arguments...; grid, workgroup = (), local_bytes = 0) -> Point

`grid` counts workgroups, and `workgroup` is by default the kernel's own size. Each is an integer or
up to three. An argument is a `KeelArray`, a `PinnedArray`, `LocalMemory`, or a bits value. A number
is converted to its parameter's type. Other values, and numbers where the code tells no type, must
have the exact type. An array is refused for a pointer to numbers of another type.
"""
function launch(queue::Queue, kernel::Kernel, arguments...; grid, workgroup = (),
                local_bytes::Integer = 0)
    operands = Any[as_parameter(value, kernel, index) for (index, value) in enumerate(arguments)]
    return enqueue_launch(queue, kernel, operands, grid, workgroup, local_bytes)
end

launch(kernel::Kernel, arguments...; options...) =
    launch(default_queue(kernel.device), kernel, arguments...; options...)
