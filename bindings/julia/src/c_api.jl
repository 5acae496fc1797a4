"""
The structs and constants of Keel's C headers that this package uses, under their C names.

Julia cannot read a C header, so they are declared again here. test/c_api.jl has the C compiler
check every size, offset and value in this module against the headers.
"""
module C

const KEEL_OK = Int32(0)
const KEEL_ERROR_OUT_OF_MEMORY = Int32(2)
const KEEL_ERROR_TIMEOUT = Int32(8)
const KEEL_ERROR_ABORTED = Int32(16)

const KEEL_UNKNOWN = typemax(UInt64)

const KEEL_PROPERTY_TEXT = UInt32(1)
const KEEL_PROPERTY_CAPABILITY = UInt32(4)

const KEEL_MEMORY_DEVICE = UInt32(0)
const KEEL_MEMORY_PINNED = UInt32(1)
const KEEL_BUFFER_GROWABLE = UInt32(4)

const KEEL_ARGUMENT_VALUE = UInt32(1)
const KEEL_ARGUMENT_BUFFER = UInt32(2)
const KEEL_ARGUMENT_LOCAL = UInt32(3)
const KEEL_ARGUMENT_TYPE_SHIFT = UInt32(8)

const KEEL_LAUNCH_EXTENSION_SERVICES = UInt32(3)

const KEEL_VALUE_SIGNED = UInt32(1)
const KEEL_VALUE_UNSIGNED = UInt32(2)
const KEEL_VALUE_INTEGER = UInt32(3)
const KEEL_VALUE_FLOAT = UInt32(4)
const KEEL_VALUE_COMPOSITE = UInt32(5)

const KEEL_SCALAR_BOOL = UInt32(1)
const KEEL_SCALAR_INT8 = UInt32(2)
const KEEL_SCALAR_UINT8 = UInt32(3)
const KEEL_SCALAR_INT16 = UInt32(4)
const KEEL_SCALAR_UINT16 = UInt32(5)
const KEEL_SCALAR_INT32 = UInt32(6)
const KEEL_SCALAR_UINT32 = UInt32(7)
const KEEL_SCALAR_INT64 = UInt32(8)
const KEEL_SCALAR_UINT64 = UInt32(9)
const KEEL_SCALAR_FLOAT16 = UInt32(10)
const KEEL_SCALAR_FLOAT32 = UInt32(11)
const KEEL_SCALAR_FLOAT64 = UInt32(12)

const KEEL_ACCESS_READ = UInt32(0)
const KEEL_ACCESS_WRITE = UInt32(1)
const KEEL_ACCESS_VALUE = UInt32(3)
const KEEL_ACCESS_POINTER = UInt32(4)
const KEEL_ACCESS_TABLE = UInt32(5)

const KEEL_FORMULA_INDEXED = UInt32(1)
const KEEL_FORMULA_EXACT_DIVISION = UInt32(2)
const KEEL_FORMULA_NUMERIC_ORDER = UInt32(4)
const KEEL_INDEXING_FROM_ONE = UInt32(2)
const KEEL_MATMUL_COMPLEX = UInt32(1)

const KEEL_DISTRIBUTION_INTEGERS = UInt32(0)
const KEEL_DISTRIBUTION_UNIFORM = UInt32(1)
const KEEL_DISTRIBUTION_NORMAL = UInt32(2)

struct keel_driver_info_t
    struct_size::UInt32
    status::Int32
    name::Cstring
    reason::Cstring
end

struct keel_property_t
    struct_size::UInt32
    type::UInt32
    key::Cstring
    text::Cstring
    number::UInt64
end

struct keel_buffer_desc_t
    struct_size::UInt32
    flags::UInt32
    size::UInt64
    kind::UInt32
    reserved::UInt32
end

struct keel_buffer_info_t
    struct_size::UInt32
    kind::UInt32
    size::UInt64
    device::Ptr{Cvoid}
    host_pointer::Ptr{Cvoid}
    device_address::UInt64
end

struct keel_pool_statistics_t
    struct_size::UInt32
    reserved::UInt32
    used_bytes::UInt64
    held_bytes::UInt64
    peak_held_bytes::UInt64
    limit_bytes::UInt64
    allocations::UInt64
    vendor_allocations::UInt64
    pending_bytes::UInt64
end

struct keel_module_desc_t
    struct_size::UInt32
    flags::UInt32
    path::Cstring
    bytes::Ptr{Cvoid}
    size::UInt64
    options::Cstring
end

struct keel_kernel_info_t
    struct_size::UInt32
    parameter_count::UInt32
    name::Cstring
    workgroup_size::NTuple{3,UInt32}
    reserved::UInt32
    max_workgroup_size::UInt64
    subgroup_size::UInt64
    packed_size::UInt64
    local_bytes::UInt64
    scratch_bytes::UInt64
    registers::UInt64
    scalar_registers::UInt64
end

struct keel_parameter_info_t
    struct_size::UInt32
    kind::UInt32
    name::Cstring
    size::UInt64
    offset::UInt64
    set::UInt64
    binding::UInt64
    detail::Cstring
    type::UInt32
    pointee::UInt32
end

struct keel_argument_t
    kind::UInt32
    flags::UInt32
    value::Ptr{Cvoid}
    buffer::Ptr{Cvoid}
    offset::UInt64
    size::UInt64
    set::UInt32
    binding::UInt32
end

struct keel_launch_extension_t
    struct_size::UInt32
    type::UInt32
    next::Ptr{Cvoid}
end

struct keel_launch_services_t
    header::keel_launch_extension_t
    print::Ptr{Cvoid}
    call::Ptr{Cvoid}
    cleanup::Ptr{Cvoid}
    user_data::Ptr{Cvoid}
end

struct keel_launch_t
    struct_size::UInt32
    flags::UInt32
    kernel::Ptr{Cvoid}
    dimensions::UInt32
    grid::NTuple{3,UInt32}
    workgroup_size::NTuple{3,UInt32}
    local_bytes::UInt32
    arguments::Ptr{keel_argument_t}
    argument_count::UInt32
    argument_size::UInt32
    packed::Ptr{Cvoid}
    packed_size::UInt32
    indirect_count::UInt32
    indirect_buffers::Ptr{Cvoid}
    extensions::Ptr{Cvoid}
end

struct keel_copy_t
    struct_size::UInt32
    flags::UInt32
    source::Ptr{Cvoid}
    source_memory::Ptr{Cvoid}
    source_offset::UInt64
    target::Ptr{Cvoid}
    target_memory::Ptr{Cvoid}
    target_offset::UInt64
    extent::NTuple{3,UInt64}
    dimensions::UInt32
    reserved::UInt32
    source_pitch::NTuple{2,UInt64}
    target_pitch::NTuple{2,UInt64}
end

struct keel_fill_t
    struct_size::UInt32
    pattern_size::UInt32
    pattern::Ptr{Cvoid}
    buffer::Ptr{Cvoid}
    offset::UInt64
    size::UInt64
end

struct keel_queue_desc_t
    struct_size::UInt32
    flags::UInt32
    priority::Int32
    max_pending::UInt32
end

struct keel_queue_statistics_t
    struct_size::UInt32
    reserved::UInt32
    last_point::UInt64
    pending::UInt64
    commands::UInt64
    batches::UInt64
end

struct keel_capture_info_t
    struct_size::UInt32
    is_capturing::UInt32
    node_count::UInt32
    reserved::UInt32
end

struct keel_array_t
    struct_size::UInt32
    rank::UInt32
    buffer::Ptr{Cvoid}
    value::Ptr{Cvoid}
    element_size::UInt64
    offset::UInt64
    shape::Ptr{UInt64}
    strides::Ptr{Int64}
end

struct keel_variable_t
    struct_size::UInt32
    access::UInt32
    name::Cstring
    type::Cstring
    size::UInt32
    alignment::UInt32
end

struct keel_formula_desc_t
    struct_size::UInt32
    flags::UInt32
    name::Cstring
    preamble::Cstring
    variables::Ptr{keel_variable_t}
    variable_count::UInt32
    item_size::UInt32
    item_type::Cstring
    body::Cstring
    combine::Cstring
    identity::Cstring
    precedes::Cstring
    store::Cstring
end

struct keel_indexing_t
    struct_size::UInt32
    flags::UInt32
    indexed::Ptr{keel_array_t}
    indices::Ptr{keel_array_t}
    index_count::UInt32
    index_type::UInt32
    fault::Ptr{keel_array_t}
end

struct keel_random_t
    struct_size::UInt32
    distribution::UInt32
    state::Ptr{keel_array_t}
    lowest::UInt64
    range::UInt64
end

struct keel_matmul_t
    struct_size::UInt32
    flags::UInt32
    left::Ptr{keel_array_t}
    right::Ptr{keel_array_t}
    product::Ptr{keel_array_t}
    type::UInt32
    reserved::UInt32
end

zeroed(::Type{T}) where {T<:Integer} = zero(T)
zeroed(::Type{T}) where {T<:Union{Ptr,Cstring}} = T(C_NULL)
zeroed(::Type{NTuple{N,T}}) where {N,T} = ntuple(_ -> zero(T), N)

# The structs that Julia fills in take their members as keywords. As with a designated initializer
# in C, a member that is left out is zero. `struct_size` is set for the caller.
for T in (keel_buffer_desc_t, keel_module_desc_t, keel_argument_t, keel_launch_t, keel_copy_t,
          keel_fill_t, keel_queue_desc_t, keel_array_t, keel_variable_t, keel_formula_desc_t,
          keel_indexing_t, keel_random_t, keel_matmul_t)
    keywords = [Expr(:kw, name, name == :struct_size ? sizeof(T) : zeroed(type))
                for (name, type) in zip(fieldnames(T), fieldtypes(T))]
    @eval $(nameof(T))(; $(keywords...)) = $T($(fieldnames(T)...))
end

end
