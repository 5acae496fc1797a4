#include "runtime/command/arguments.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "runtime/code/argument_types.h"
#include "runtime/memory/buffer.h"

namespace keel::runtime {
namespace {

using codeobj::Parameter;

// For values whose place the format does not tell: enough for any vector type.
constexpr uint64_t kWidestAlignment = 16;
constexpr uint64_t kLargestValue = 64 * base::kKibibyte;
// The bits of an argument's flags that hold its type.
constexpr uint32_t kTypeBits = 0xf << KEEL_ARGUMENT_TYPE_SHIFT;

keel_scalar_type_t type_of(const keel_argument_t& argument) {
  return argument.flags >> KEEL_ARGUMENT_TYPE_SHIFT;
}

const char* kind_name(keel_argument_kind_t kind) {
  return std::array{"", "a value", "a buffer", "local memory"}[kind];
}

// Adds a local argument to a block of `end` bytes, and gives its offset.
uint64_t place_local(uint64_t& end, uint64_t size, const Variant& variant) {
  const uint64_t offset =
      base::round_up(std::min<uint64_t>(end, UINT32_MAX), variant.local_alignment);
  end = base::saturating_add(std::max(offset, end), size);
  return offset;
}

// Copies of a fixed size are single moves.
void copy_value(uint8_t* target, const void* value, uint64_t size) {
  if (size == 4) {
    std::memcpy(target, value, 4);
  } else if (size == 8) {
    std::memcpy(target, value, 8);
  } else {
    std::memcpy(target, value, size);
  }
}

// The general path.
class Packer {
 public:
  Packer(const keel_launch_t& desc, const Module& module, const Variant& variant, Work& work)
      : desc_(desc),
        module_(module),
        physical_(module.physical),
        variant_(variant),
        signature_(variant.signature),
        parameters_(signature_.parameters),
        work_(work) {}

  void run(bool has_services) {
    work_.packed.assign(signature_.packed_size.value_or(0), 0);
    work_.arguments.assign(parameters_.size(), {});
    if (has_services) reserve_services();
    if (desc_.packed || desc_.packed_size > 0) take_packed();
    if (module_.has_bindings) take_named();
    take_in_order();
    if (desc_.indirect_count > 0) take_indirect();
    if (local_bytes_ > 0) check_local_bytes(signature_.name, local_bytes_, physical_);
  }

 private:
  [[noreturn]] void refuse(size_t index, keel_status_t status, const auto&... cause) const {
    const std::string& name = parameters_[index].name;
    fail(status, "parameter ", index, name.empty() ? "" : " (" + name + ")", " of ",
         signature_.name, " ", cause...);
  }

  bool is_named(const keel_argument_t& argument) const {
    return module_.has_bindings && (argument.flags & KEEL_ARGUMENT_NAMES_BINDING);
  }

  void reserve_services() {
    if (desc_.packed)
      fail(KEEL_ERROR_UNSUPPORTED,
           "a kernel with services takes its arguments one by one, not packed");
    if (parameters_.empty() ||
        (desc_.argument_count + 1 != parameters_.size() && variant_.binding_count == 0)) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, signature_.name, " has ", parameters_.size(),
           " parameters, of which Keel gives the last, but ", desc_.argument_count,
           " arguments are given");
    }
    const size_t index = parameters_.size() - 1;
    const Parameter& parameter = parameters_[index];
    const uint64_t address = 0;
    if ((parameter.kind != KEEL_PARAMETER_BUFFER && parameter.kind != KEEL_PARAMETER_UNKNOWN) ||
        (!parameter.binding && parameter.size.value_or(sizeof(address)) != sizeof(address)))
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "is not a pointer, so it cannot be KEEL_SERVICES");
    work_.arguments[index] = {KEEL_ARGUMENT_BUFFER, parameter.offset.value_or(0)};
    if (!parameter.binding) pack(index, &address, sizeof(address));
    ++taken_;
  }

  void take_packed() {
    const auto* bytes = &required(static_cast<const uint8_t*>(desc_.packed), "the packed block");
    if (!signature_.packed_size) {
      fail(KEEL_ERROR_UNSUPPORTED, "the code does not tell where the parameters of ",
           signature_.name, " lie in a packed block. Give them one by one.");
    }
    // A C struct may end in padding.
    if (desc_.packed_size < work_.packed.size() ||
        desc_.packed_size > base::round_up(work_.packed.size(), kWidestAlignment)) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, signature_.name, " takes a packed block of ",
           work_.packed.size(), " bytes, not ", desc_.packed_size);
    }
    std::copy_n(bytes, work_.packed.size(), work_.packed.data());
    for (size_t index = variant_.binding_count; index < parameters_.size(); ++index) {
      const Parameter& parameter = parameters_[index];
      if (parameter.kind == KEEL_PARAMETER_LOCAL || parameter.kind == KEEL_PARAMETER_OPAQUE) {
        refuse(index, KEEL_ERROR_UNSUPPORTED, "cannot be given in a packed block");
      }
      work_.arguments[index] = {.kind = KEEL_ARGUMENT_VALUE,
                                .packed_offset = parameter.offset.value(),
                                .size = parameter.size.value()};
      ++taken_;
    }
  }

  void take_named() {
    for (uint32_t given = 0; given < desc_.argument_count; ++given) {
      const keel_argument_t argument = read_argument(desc_, given);
      if (!is_named(argument)) continue;
      ++named_;
      for (size_t index = 0; index < variant_.binding_count; ++index) {
        const codeobj::Binding& binding = *parameters_[index].binding;
        if (binding.set != argument.set || binding.binding != argument.binding) continue;
        if (work_.arguments[index].kind != 0)
          refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "is given twice");
        take(index, argument);
        ++taken_;
      }
    }
  }

  void take_in_order() {
    if (desc_.argument_count - named_ != parameters_.size() - taken_) [[unlikely]] {
      fail(KEEL_ERROR_INVALID_ARGUMENT, signature_.name, " takes ", parameters_.size() - taken_,
           " arguments", taken_ + named_ > 0 ? " besides those that are named or packed" : "",
           ", but ", desc_.argument_count - named_, " are given");
    }
    size_t index = 0;
    for (uint32_t given = 0; given < desc_.argument_count; ++given) {
      const keel_argument_t argument = read_argument(desc_, given);
      if (is_named(argument)) continue;
      while (work_.arguments[index].kind != 0) ++index;
      take(index, argument);
    }
  }

  void take(size_t index, const keel_argument_t& argument) {
    const Parameter& parameter = parameters_[index];
    // The kinds that the two enumerations share have the same numbers.
    const bool fits = parameter.kind == KEEL_PARAMETER_UNKNOWN
                          ? argument.kind != KEEL_ARGUMENT_LOCAL
                          : parameter.kind == argument.kind ||
                                (parameter.takes_address_value &&
                                 argument.kind == KEEL_ARGUMENT_VALUE && argument.size == 8);
    if (!fits) [[unlikely]] {
      if (parameter.kind == KEEL_PARAMETER_OPAQUE) {
        refuse(index, KEEL_ERROR_UNSUPPORTED,
               "is an image, a sampler or the like, which Keel cannot pass");
      }
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "takes ",
             parameter.kind == KEEL_PARAMETER_UNKNOWN ? "a value or a buffer"
                                                      : kind_name(parameter.kind),
             ", but ", kind_name(argument.kind), " is given");
    }
    check_type(index, argument);
    work_.arguments[index] = {.kind = argument.kind,
                              .packed_offset = parameter.offset.value_or(0),
                              .size = argument.size};
    if (argument.kind == KEEL_ARGUMENT_VALUE) {
      take_value(index, argument);
    } else if (argument.kind == KEEL_ARGUMENT_BUFFER) {
      take_buffer(index, argument);
    } else {
      if (!parameter.takes_local_offset && !physical_.has(KEEL_DRIVER_LOCAL_ARGUMENTS)) {
        refuse(index, KEEL_ERROR_UNSUPPORTED, "is local memory, which ", physical_.id,
               " gives only to kernels that Keel compiled");
      }
      if (argument.size == 0)
        refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "is given no bytes of local memory");
      if (parameter.takes_local_offset) {
        const uint64_t offset = place_local(block_bytes_, argument.size, variant_);
        return pack(index, &offset, sizeof(offset));
      }
      const uint64_t start = base::round_up(std::min<uint64_t>(local_bytes_, UINT32_MAX),
                                            parameter.pointee_alignment.value_or(1));
      local_bytes_ = base::saturating_add(std::max(start, local_bytes_), argument.size);
    }
  }

  void check_type(size_t index, const keel_argument_t& argument) const {
    const Parameter& parameter = parameters_[index];
    const char* given = base::kScalarTypes[type_of(argument)].name;
    if (argument.kind == KEEL_ARGUMENT_BUFFER && !takes_data_of(parameter, type_of(argument))) {
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "points to ",
             base::kScalarTypes[parameter.pointee].name, ", but the data is ", given,
             ". Convert the data, or view it as that type if its bits are meant.");
    }
    if (argument.kind == KEEL_ARGUMENT_VALUE && !takes_value_of(parameter, type_of(argument))) {
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "takes ",
             parameter.kind == KEEL_PARAMETER_BUFFER ? "a buffer"
             : parameter.type == KEEL_VALUE_FLOAT    ? "a floating-point number"
                                                     : "an integer",
             ", not ", given);
    }
  }

  void pack(size_t index, const void* bytes, uint64_t size) {
    uint32_t& offset = work_.arguments[index].packed_offset;
    if (!parameters_[index].offset) offset = base::round_up(work_.packed.size(), kWidestAlignment);
    if (offset + size > work_.packed.size()) work_.packed.resize(offset + size);
    copy_value(work_.packed.data() + offset, bytes, size);
  }

  void take_value(size_t index, const keel_argument_t& argument) {
    const std::optional<uint32_t>& size = parameters_[index].size;
    if (size ? argument.size != *size : argument.size == 0 || argument.size > kLargestValue)
        [[unlikely]] {
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT,
             size ? base::concat("takes ", *size, " bytes, not ") : "cannot have a size of ",
             argument.size);
    }
    if (!argument.value) [[unlikely]]
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "is given a null value");
    const std::atomic_ref accepted(variant_.slots[index].value_size);
    if (!size && accepted.load(std::memory_order_relaxed) != argument.size) {
      const keel_status_t status =
          physical_.table.kernel_check_size(variant_.native.get(), index, argument.size);
      if (status != KEEL_OK)
        refuse(index, status, "does not take ", argument.size,
               " bytes: ", physical_.failure(status).what());
      accepted.store(argument.size, std::memory_order_relaxed);
    }
    pack(index, argument.value, argument.size);
  }

  Allocation& use(const Buffer& buffer, const char* what) {
    buffer.check_belongs_to(physical_, what);
    Allocation& allocation = *buffer.allocation;
    if (allocation.kind != KEEL_MEMORY_DEVICE) {
      if (allocation.kind == KEEL_MEMORY_PINNED) physical_.require(KEEL_DRIVER_PINNED_IN_KERNELS);
      if (allocation.kind == KEEL_MEMORY_REGISTERED &&
          !physical_.has(KEEL_DRIVER_REGISTERED_MEMORY)) {
        fail(KEEL_ERROR_UNSUPPORTED, physical_.id,
             " lacks the capability \"registered_in_kernels\"");
      }
      work_.heavy |= allocation.kind == KEEL_MEMORY_FINE_GRAINED;
    }
    work_.use(allocation);
    return allocation;
  }

  void take_buffer(size_t index, const keel_argument_t& argument) {
    const Parameter& parameter = parameters_[index];
    keel_driver_argument_t& taken = work_.arguments[index];
    uint64_t address = 0;
    try {
      const Buffer& buffer = Buffer::from(argument.buffer);
      buffer.check_range(argument.offset, argument.size, "the range");
      const Allocation& allocation = use(buffer, "the buffer");
      if (taken.size == 0) taken.size = buffer.size - argument.offset;
      taken.memory = allocation.memory;
      taken.offset = allocation.offset + buffer.offset + argument.offset;
      if (allocation.address) address = allocation.address + buffer.offset + argument.offset;
    } catch (const Failure& failure) {
      refuse(index, failure.status(), "is refused: ", failure.what());
    }
    if (parameter.binding || !physical_.has(KEEL_DRIVER_DEVICE_ADDRESSES))
      return check_bound_range(index, taken);
    if (taken.memory && address == 0 && physical_.info.binding_alignment[0] > 0) {
      refuse(index, KEEL_ERROR_UNSUPPORTED, "takes an address, which this imported buffer lacks");
    }
    if (taken.memory && address == 0)
      check_alignment(index, taken.offset, physical_.info.import_alignment);
    if (parameter.size && *parameter.size != sizeof(address)) [[unlikely]] {
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "takes ", *parameter.size,
             " bytes, so it cannot be a buffer");
    }
    if (parameter.pointee_alignment) check_alignment(index, address, *parameter.pointee_alignment);
    pack(index, &address, sizeof(address));
  }

  void check_alignment(size_t index, uint64_t start, uint64_t alignment) const {
    if (alignment > 1 && start % alignment != 0) [[unlikely]] {
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "must be aligned to ", alignment, " bytes on ",
             physical_.id, ", but the range starts ", start % alignment, " past that");
    }
  }

  void check_bound_range(size_t index, const keel_driver_argument_t& range) const {
    const codeobj::Binding binding = parameters_[index].binding.value_or(codeobj::Binding{});
    check_alignment(index, range.offset, physical_.info.binding_alignment[binding.uniform]);
    const uint64_t most = physical_.info.max_binding_bytes[binding.uniform];
    if (range.size < binding.least_bytes || (most > 0 && range.size > most)) [[unlikely]] {
      refuse(index, KEEL_ERROR_INVALID_ARGUMENT, "takes a range of ", binding.least_bytes, " to ",
             most, " bytes on ", physical_.id, ", not ", range.size);
    }
  }

  void take_indirect() {
    physical_.require(KEEL_DRIVER_DEVICE_ADDRESSES);
    for (keel_buffer_t* handle :
         std::span(&required(desc_.indirect_buffers, "the array of indirect buffers"),
                   desc_.indirect_count)) {
      const Allocation& allocation = use(Buffer::from(handle), "an indirect buffer");
      if (allocation.memory) work_.indirect.push_back(allocation.memory);
    }
  }

  const keel_launch_t& desc_;
  const Module& module_;
  PhysicalDevice& physical_;
  const Variant& variant_;
  const codeobj::Kernel& signature_;
  const std::span<const Parameter> parameters_;
  Work& work_;
  size_t taken_ = 0;  // Parameters that are named or packed.
  size_t named_ = 0;
  uint64_t block_bytes_ = desc_.local_bytes;
  // Local arguments are aligned after the static and the dynamic part.
  uint64_t local_bytes_ =
      base::saturating_add(signature_.local_bytes.value_or(0), desc_.local_bytes);
};

// Takes values that fit their slots, and addresses of device memory. False for any other argument,
// valid or not.
bool take_quickly(const Slot& slot, const keel_argument_t& argument, const PhysicalDevice& physical,
                  Work& work, keel_driver_argument_t& taken) {
  uint8_t* const target = work.packed.data() + slot.offset;
  if (argument.flags & ~kTypeBits) return false;
  if (argument.kind == KEEL_ARGUMENT_VALUE) {
    const uint32_t size = std::atomic_ref(slot.value_size).load(std::memory_order_relaxed);
    if (argument.size != size || size == 0 || size > slot.room || !argument.value) return false;
    if (!(slot.value_types >> type_of(argument) & 1)) return false;
    taken = {KEEL_ARGUMENT_VALUE, slot.offset, nullptr, 0, argument.size};
    copy_value(target, argument.value, size);
    return true;
  }
  if (!(slot.data_types >> type_of(argument) & 1)) return false;
  const Buffer* buffer = argument.kind == KEEL_ARGUMENT_BUFFER && slot.takes_address
                             ? Buffer::find(argument.buffer)
                             : nullptr;
  if (!buffer || argument.offset > buffer->size || argument.size > buffer->size - argument.offset)
    return false;
  Allocation& allocation = *buffer->allocation;
  const uint64_t offset = buffer->offset + argument.offset;
  const uint64_t address = allocation.address + offset;
  if (allocation.physical != &physical || allocation.kind != KEEL_MEMORY_DEVICE ||
      !allocation.address || address & slot.misalignment) {
    return false;
  }
  taken = {KEEL_ARGUMENT_BUFFER, slot.offset, allocation.memory, allocation.offset + offset,
           argument.size ? argument.size : buffer->size - argument.offset};
  work.use(allocation);
  std::memcpy(target, &address, sizeof(address));
  return true;
}

[[gnu::noinline]] void pack_slowly(const keel_launch_t& desc, const Module& module,
                                   const Variant& variant, bool has_services, Work& work) {
  Packer(desc, module, variant, work).run(has_services);
}

}  // namespace

keel_argument_t read_argument(const keel_launch_t& desc, uint32_t index) {
  required(desc.arguments, "the array of arguments");
  const auto* bytes =
      reinterpret_cast<const uint8_t*>(desc.arguments) + size_t{index} * desc.argument_size;
  const auto argument =
      read_sized<keel_argument_t>(bytes, desc.argument_size, "an argument (see argument_size)");
  check_flags(argument.flags, KEEL_ARGUMENT_NAMES_BINDING | kTypeBits, "an argument");
  if (type_of(argument) >= base::kScalarTypes.size()) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "argument ", index, " has the unknown type ",
         type_of(argument));
  }
  if (argument.kind < KEEL_ARGUMENT_VALUE || argument.kind > KEEL_ARGUMENT_LOCAL) [[unlikely]] {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "argument ", index, " has the unknown kind ", argument.kind);
  }
  return argument;
}

uint64_t local_block_bytes(const keel_launch_t& desc, const Variant& variant) {
  uint64_t bytes = desc.local_bytes;
  for (uint32_t index = 0; desc.arguments && index < desc.argument_count; ++index) {
    const keel_argument_t argument = read_argument(desc, index);
    if (argument.kind == KEEL_ARGUMENT_LOCAL) place_local(bytes, argument.size, variant);
  }
  return bytes;
}

void record_arguments(const keel_launch_t& desc, const Module& module, const Variant& variant,
                      bool has_services, Work& work) {
  const size_t count = variant.slots.size();
  const Slot* const slots = variant.slots.data();
  work.indirect.clear();
  if (size_t{desc.argument_count} + has_services != count ||
      desc.argument_size != sizeof(keel_argument_t) || !desc.arguments || desc.packed ||
      (desc.packed_size | desc.indirect_count | desc.local_bytes) != 0 ||
      (count > 0 && variant.slot_bytes == 0) || (has_services && !slots[count - 1].takes_address)) {
    return pack_slowly(desc, module, variant, has_services, work);
  }
  work.packed.resize(variant.slot_bytes);
  work.arguments.resize(count);
  keel_driver_argument_t* const taken = work.arguments.data();
  for (size_t index = 0; index < desc.argument_count; ++index) {
    if (!take_quickly(slots[index], desc.arguments[index], module.physical, work, taken[index]))
        [[unlikely]] {
      return pack_slowly(desc, module, variant, has_services, work);
    }
  }
  if (has_services) taken[count - 1] = {KEEL_ARGUMENT_BUFFER, slots[count - 1].offset};
}

void give_services(Work& work, const Allocation& memory, uint64_t offset, uint64_t size) noexcept {
  keel_driver_argument_t& argument = work.arguments.back();
  argument.memory = memory.memory;
  argument.offset = memory.offset + offset;
  argument.size = size;
  if (work.checked->services_are_bound) return;
  const uint64_t address = memory.address ? memory.address + offset : 0;
  std::memcpy(work.packed.data() + argument.packed_offset, &address, sizeof(address));
}

}  // namespace keel::runtime
