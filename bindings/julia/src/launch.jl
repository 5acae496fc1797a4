# Modules, kernels and launches.

"Code that is loaded on one device. `load` and `load_file` make one."
mutable struct CodeModule <: Handle
    pointer::Pointer
    const device::Device

    function CodeModule(device::Device, path::Union{String,Nothing}, code::String, options::String)
        GC.@preserve path code options begin
            desc = C.keel_module_desc_t(
                path = c_string(path), bytes = path === nothing ? pointer(code) : C_NULL,
                size = sizeof(code), options = c_string(isempty(options) ? nothing : options))
            loaded = @result Pointer keel_module_load(device::Pointer,
                                                      desc::Ref{C.keel_module_desc_t})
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

parameters_of(kernel::Pointer) = C.keel_parameter_info_t[
    @result C.keel_parameter_info_t keel_kernel_parameter(kernel::Pointer, (i - 1)::UInt32)
    for i in 1:(@result C.keel_kernel_info_t keel_kernel_info(kernel::Pointer)).parameter_count]

"""
    Kernel(code::CodeModule, name = nothing)

The name may be left out if the module has one kernel.
"""
mutable struct Kernel <: Handle
    pointer::Pointer
    const device::Device
    const parameters::Vector{C.keel_parameter_info_t}

    function Kernel(code::CodeModule, name::Union{AbstractString,Nothing} = nothing)
        found = @result Pointer keel_module_kernel(code::Pointer, something(name, C_NULL)::Cstring)
        @owned keel_kernel_release new(found, code.device, parameters_of(found))
    end
end

"The argument for a parameter in local (shared) memory."
struct LocalMemory
    bytes::UInt64
end

# The flags that tell a launch the type of the numbers in T. A struct is untyped.
for T in (Bool, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Float16, Float32, Float64)
    @eval scalar_type(::Type{$T}) = C.$(Symbol("KEEL_SCALAR_", uppercase(string(T))))
    @eval type_flags(::Type{$T}) = scalar_type($T) << C.KEEL_ARGUMENT_TYPE_SHIFT
end
type_flags(::Type) = UInt32(0)
type_flags(::Type{Complex{T}}) where {T} = type_flags(T)
type_flags(::Type{VecElement{T}}) where {T} = type_flags(T)
type_flags(::Type{T}) where {T<:Tuple} =
    fieldcount(T) > 0 && allequal(fieldtypes(T)) ? type_flags(fieldtype(T, 1)) : UInt32(0)

# Describes one argument. Memory that the description points to is kept alive through `roots`.
argument(array::InBuffer{T}, roots) where {T} =
    C.keel_argument_t(kind = C.KEEL_ARGUMENT_BUFFER, flags = type_flags(T),
                      buffer = array.buffer.pointer, offset = offset(array), size = sizeof(array))
argument(memory::LocalMemory, roots) =
    C.keel_argument_t(kind = C.KEEL_ARGUMENT_LOCAL, size = memory.bytes)

function argument(value::T, roots) where {T}
    isbitstype(T) || throw(ArgumentError(
        "a kernel cannot take a $T. Pass a KeelArray, a PinnedArray, LocalMemory or a bits value."))
    box = Ref(value)
    push!(roots, box)
    flags = value isa Real ? type_flags(T) : UInt32(0)
    return C.keel_argument_t(; kind = C.KEEL_ARGUMENT_VALUE, flags,
                             value = pointer_from_objref(box), size = sizeof(T))
end

# Gives a number the type of its parameter, where the code tells that.
as_parameter(value, ::Kernel, ::Int) = value

function as_parameter(value::Real, kernel::Kernel, index::Int)
    index <= length(kernel.parameters) || return value
    (; type, size) = kernel.parameters[index]
    refuse(wanted) = throw(ArgumentError("argument $index is $value, but the kernel takes $wanted"))
    type == C.KEEL_VALUE_COMPOSITE && refuse("a struct or a vector")
    is_number = type in (C.KEEL_VALUE_SIGNED, C.KEEL_VALUE_UNSIGNED, C.KEEL_VALUE_INTEGER,
                         C.KEEL_VALUE_FLOAT)
    (is_number && size in (1, 2, 4, 8)) || return value
    width = trailing_zeros(size) + 1
    if type == C.KEEL_VALUE_FLOAT
        rounded = (Float16, Float16, Float32, Float64)[width](value)
        isinf(rounded) == isinf(value) || refuse("a $(typeof(rounded))")
        return rounded
    end
    S = (Int8, Int16, Int32, Int64)[width]
    U = unsigned(S)
    least = type == C.KEEL_VALUE_UNSIGNED ? 0 : typemin(S)
    most = type == C.KEEL_VALUE_SIGNED ? typemax(S) : typemax(U)
    value isa Integer && least <= value <= most || refuse("an integer from $least to $most")
    return value % U
end

function three(sizes, name::String, least::Int)
    least <= length(sizes) <= 3 && all(size -> 0 <= size <= typemax(UInt32), sizes) ||
        throw(ArgumentError("$name takes one to three sizes of 32 bits, not $sizes"))
    return ntuple(axis -> axis <= length(sizes) ? UInt32(sizes[axis]) : UInt32(0), Val(3))
end

"The sizes of a launch, as the C API takes them."
struct Shape
    dimensions::UInt32
    grid::NTuple{3,UInt32}
    workgroup::NTuple{3,UInt32}
    local_bytes::UInt32
end

function Shape(grid, workgroup, local_bytes::Integer = 0)
    0 <= local_bytes <= typemax(UInt32) || throw(ArgumentError("local_bytes is $local_bytes"))
    return Shape(length(grid), three(grid, "grid", 1), three(workgroup, "workgroup", 0), local_bytes)
end

# Gives the launch's value on the queue's timeline.
function enqueue_launch(queue::Queue, kernel::Kernel, arguments::Vector{C.keel_argument_t},
                        shape::Shape, extensions::Pointer = C_NULL)
    GC.@preserve kernel arguments begin
        desc = C.keel_launch_t(;
            kernel = kernel.pointer, shape.dimensions, shape.grid, workgroup_size = shape.workgroup,
            shape.local_bytes, arguments = pointer(arguments), argument_count = length(arguments),
            argument_size = sizeof(C.keel_argument_t), extensions)
        @result UInt64 keel_queue_launch(queue::Pointer, desc::Ref{C.keel_launch_t})
    end
end

function launch_operands(queue::Queue, kernel::Kernel, operands::Vector{Any}, shape::Shape)
    roots = Any[operands]
    arguments = C.keel_argument_t[argument(operand, roots) for operand in operands]
    GC.@preserve roots in_turn(() -> enqueue_launch(queue, kernel, arguments, shape), queue, operands)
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
    return launch_operands(queue, kernel, operands, Shape(grid, workgroup, local_bytes))
end

launch(kernel::Kernel, arguments...; options...) =
    launch(default_queue(kernel.device), kernel, arguments...; options...)
