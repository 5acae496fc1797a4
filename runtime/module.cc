#include "runtime/module.h"

#include <algorithm>
#include <utility>

#include "runtime/argument_types.h"
#include "runtime/buffer.h"
#include "runtime/code_object/mangled_name.h"
#include "runtime/code_object/mapped_file.h"
#include "runtime/compile/compile.h"
#include "runtime/signal_handlers.h"

namespace keel::runtime {
namespace {

constexpr size_t kNamesListed = 20;
constexpr uint32_t kLeastLocalAlignment = 16;

template <typename T>
void prefer(std::optional<T>& fact, uint64_t vendors) {
  if (vendors != KEEL_UNKNOWN) fact = vendors;
}

codeobj::Kernel signature_from(const std::string& name, const keel_driver_kernel_info_t& info) {
  codeobj::Kernel signature{.name = name};
  prefer(signature.packed_size, info.kernel.packed_size);
  if (info.kernel.workgroup_size[0] != 0)
    signature.workgroup_size = std::to_array(info.kernel.workgroup_size);
  for (const keel_parameter_info_t& given :
       std::span(info.parameters, info.kernel.parameter_count)) {
    codeobj::Parameter& parameter = signature.parameters.emplace_back();
    parameter.name = given.name;
    parameter.kind = given.kind;
    parameter.type = given.type;
    if (given.pointee < base::kScalarTypes.size()) parameter.pointee = given.pointee;
    prefer(parameter.size, given.size);
    prefer(parameter.offset, given.offset);
  }
  return signature;
}

// PTX that seems too new is still offered to the vendor, whose compiler has the last word and a
// log.
size_t choose_image(const codeobj::File& file, const codeobj::Target& target,
                    std::string& objection) {
  try {
    return file.choose(target);
  } catch (const Failure& failure) {
    if (file.format() != codeobj::Format::kPtx) throw;
    objection = failure.what();
    return file.choose({target.name});
  }
}

// Where no parameter has a known place, each gets eight bytes.
void lay_out_slots(Variant& variant) {
  const std::vector<codeobj::Parameter>& parameters = variant.signature.parameters;
  const bool loose = std::ranges::none_of(
      parameters, [](const auto& parameter) { return parameter.offset.has_value(); });
  variant.slot_bytes = variant.signature.packed_size.value_or(loose ? 8 * parameters.size() : 0);
  for (const codeobj::Parameter& parameter : parameters) {
    const uint64_t offset =
        parameter.offset.value_or(loose ? 8 * variant.slots.size() : UINT32_MAX);
    const uint32_t size = parameter.size.value_or(8);
    const bool unknown = parameter.kind == KEEL_PARAMETER_UNKNOWN;
    Slot& slot = variant.slots.emplace_back();
    variant.binding_count += parameter.binding.has_value();
    if (parameter.takes_local_offset) {
      variant.local_alignment = std::max(
          {variant.local_alignment, kLeastLocalAlignment, parameter.pointee_alignment.value_or(0)});
    }
    if (parameter.binding || offset + size > variant.slot_bytes) continue;
    const bool takes_value =
        unknown || parameter.kind == KEEL_PARAMETER_VALUE || parameter.takes_address_value;
    slot = {static_cast<uint32_t>(offset),
            takes_value ? parameter.size.value_or(0) : 0,
            size == 8 && (unknown || parameter.kind == KEEL_PARAMETER_BUFFER),
            std::max(parameter.pointee_alignment.value_or(1), 1u) - 1,
            accepted_types(parameter, takes_value_of),
            accepted_types(parameter, takes_data_of)};
  }
}

// `path` may be null.
Ref<Module> load(Device& device, codeobj::Bytes file, const char* path, const char* options) {
  if (file.empty()) fail(KEEL_ERROR_BAD_CODE_OBJECT, "the code object is empty");
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const auto source = codeobj::recognize(file) == codeobj::Format::kUnknown
                          ? compile::Source::recognize(text, path, options)
                          : std::nullopt;
  if (!source) return base::make_ref<Module>(device, file, options ? options : "");
  const std::string bundle = compile::compile_for_device(*source, device.open().code_target().name);
  return base::make_ref<Module>(
      device, codeobj::Bytes(reinterpret_cast<const uint8_t*>(bundle.data()), bundle.size()), "");
}

Ref<Module> load(Device& device, const keel_module_desc_t& desc) {
  check_flags(desc.flags, 0, "the module descriptor");
  if (!desc.path == !desc.bytes) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "give a module's code either by `path` or by `bytes`");
  }
  if (desc.bytes) return load(device, given_bytes(desc.bytes, desc.size), nullptr, desc.options);
  const MappedFile file(desc.path);
  try {
    return load(device, file.bytes(), desc.path, desc.options);
  } catch (const Failure& failure) {
    fail(failure.status(), desc.path, ": ", failure.what());
  }
}

}  // namespace

Module::Module(Device& owner, codeobj::Bytes file, std::string options)
    : Reaped(owner.hardware), device(&owner), hardware(owner.open()) {
  const keel_driver_t& table = hardware.table;
  read_by_vendor_ = table.takes_as_is(hardware.device, file.data(), file.size());
  std::string objection;
  if (read_by_vendor_) {
    add_part(file);
  } else {
    if (!options.empty())
      fail(KEEL_ERROR_INVALID_ARGUMENT, "options are for source code, and this code is compiled");
    const codeobj::File images(file);
    const size_t chosen = choose_image(images, hardware.code_target(), objection);
    has_bindings = images.images()[chosen].target == "vulkan";
    for (const size_t image : images.parts_of(chosen)) {
      const codeobj::Code code = images.extract(image);
      read_by_vendor_ = images.images()[image].format == codeobj::Format::kOpenclC;
      read_by_vendor_ ? add_source(code.bytes(), options) : add_image(code.bytes());
    }
    if (images.images()[chosen].format == codeobj::Format::kCubin)
      add_types_from_ptx_beside(images, chosen);
  }

  // Of several parts, one that the device cannot run must not keep the others from loading.
  if (parts_.size() > 1) return;
  const keel_status_t status = load_part(parts_[0], options);
  if (status != KEEL_OK && !objection.empty()) {
    fail(KEEL_ERROR_WRONG_TARGET, objection, "\n", hardware.failure(status).what());
  }
  hardware.check(status);
  while (const char* name =
             read_by_vendor_ ? table.module_kernel_name(native(), kernel_names.size()) : nullptr) {
    places_.try_emplace(name, Place{kernel_names.size(), 0, 0});
    kernel_names.emplace_back(name);
  }
}

Module::Part& Module::add_part(codeobj::Bytes code) {
  Part& part = parts_.emplace_back(Part{.words = std::vector<uint64_t>(code.size() / 8 + 1),
                                        .size = code.size(),
                                        .native = {nullptr, hardware.table.module_destroy}});
  std::ranges::copy(code, reinterpret_cast<uint8_t*>(part.words.data()));
  return part;
}

void Module::add_image(codeobj::Bytes image) {
  Part& part = add_part(image);
  part.contents = codeobj::read_contents(part.code());
  for (size_t index = 0; index < part.contents.kernels.size(); ++index) {
    const std::string& name = part.contents.kernels[index].name;
    if (places_.try_emplace(name, Place{kernel_names.size(), parts_.size() - 1, index}).second)
      kernel_names.push_back(name);
  }
}

// As in a fatbin from nvcc. Damage to the PTX is no reason to refuse the cubin.
void Module::add_types_from_ptx_beside(const codeobj::File& file, size_t cubin) {
  if (!codeobj::read_annotations(parts_[0].code()).kernels.empty()) return;
  const auto images = file.images();
  const auto ptx = std::ranges::find_if(images, [&](const codeobj::Image& image) {
    return image.format == codeobj::Format::kPtx && image.group == images[cubin].group;
  });
  if (ptx == images.end()) return;
  try {
    codeobj::add_types_from_ptx(parts_[0].contents, file.extract(ptx - images.begin()).bytes());
  } catch (const Failure& failure) {
    if (failure.status() != KEEL_ERROR_BAD_CODE_OBJECT) throw;
  }
}

void Module::add_source(codeobj::Bytes image, std::string& options) {
  annotations_ = codeobj::read_annotations(image);
  options = std::exchange(annotations_.options, {});
  add_part(image.last(std::exchange(annotations_.rest, {}).size()));
}

keel_status_t Module::load_part(Part& part, const std::string& options) {
  const SignalHandlersPreserved preserved;
  return hardware.retry_if_out_of_memory([&](bool) {
    keel_driver_module_t* loaded = nullptr;
    const keel_status_t status = hardware.table.module_load(hardware.device, part.words.data(),
                                                            part.size, options.c_str(), &loaded);
    Process::get().precede_exit_handlers();
    if (status == KEEL_ERROR_OUT_OF_MEMORY) hardware.check(status);
    if (status == KEEL_OK) part.native.reset(loaded);
    return status;
  });
}

codeobj::Bytes Module::binary() {
  const void* start = nullptr;
  uint64_t size = 0;
  const SignalHandlersPreserved preserved;
  hardware.check(hardware.table.module_binary(native(), &start, &size));
  const codeobj::Bytes bytes(static_cast<const uint8_t*>(start), size);
  if (codeobj::recognize(bytes) != codeobj::Format::kCubin ||
      codeobj::recognize(parts_[0].code()) != codeobj::Format::kPtx) {
    return bytes;
  }
  std::call_once(binary_annotated_, [&] {
    const std::string comments = codeobj::write_annotations(parts_[0].contents.kernels);
    annotated_binary_.assign(bytes.begin(), bytes.end());
    annotated_binary_.insert(annotated_binary_.end(), comments.begin(), comments.end());
  });
  return annotated_binary_;
}

const std::string& Module::find_kernel(const char* name) const {
  if (!name && kernel_names.size() == 1) return kernel_names[0];
  if (const auto found = places_.find(name ? name : ""); name && found != places_.end()) {
    return kernel_names[found->second.name];
  }
  const size_t listed = std::min(kernel_names.size(), kNamesListed);
  const std::string choice = base::concat("It has ", kernel_names.size(), listed > 0 ? ": " : "",
                                          base::join(std::span(kernel_names).first(listed)),
                                          listed < kernel_names.size() ? " and more." : ".");
  if (!name) fail(KEEL_ERROR_INVALID_ARGUMENT, "name one of the module's kernels. ", choice);
  fail(KEEL_ERROR_NOT_FOUND, "the module has no kernel \"", name, "\". ", choice);
}

const codeobj::SpecializationConstant& Module::find_constant(const std::string& kernel,
                                                             uint32_t id) const {
  const auto& constants = parts_[places_.at(kernel).part].contents.constants;
  const auto found = std::ranges::find(constants, id, &codeobj::SpecializationConstant::id);
  if (found == constants.end()) {
    fail(KEEL_ERROR_NOT_FOUND, "the module has no specialization constant with the id ", id);
  }
  return *found;
}

const Variant& Module::variant(const std::string& name, const Constants& constants) {
  std::pair key(name, constants);
  const auto find = [&]() -> const Variant* {
    const std::lock_guard lock(variants_mutex_);
    const auto found = variants_.find(key);
    return found != variants_.end() ? &found->second : nullptr;
  };
  if (const Variant* known = find()) return *known;
  const std::lock_guard making(making_mutex_);
  if (const Variant* known = find()) return *known;
  Variant made = create_variant(name, constants);
  const std::lock_guard lock(variants_mutex_);
  return variants_.emplace(std::move(key), std::move(made)).first->second;
}

Variant Module::create_variant(const std::string& name, const Constants& constants) {
  device->open();
  const Place& place = places_.at(name);
  Part& part = parts_[place.part];
  if (!part.native) hardware.check(load_part(part, ""));
  Variant variant{.native = {nullptr, hardware.table.kernel_destroy}, .constants = constants};
  codeobj::Kernel& signature = variant.signature;
  std::vector<keel_driver_constant_t> for_driver;
  std::vector<codeobj::SpecializationValue> values;
  for (const auto& [id, bits] : constants) {
    for_driver.push_back({id, find_constant(name, id).size, bits});
    values.push_back({id, bits});
  }
  if (!read_by_vendor_) {
    signature = values.empty() ? part.contents.kernels[place.kernel]
                               : codeobj::read_specialized(part.code(), name, values);
    add_types_from_mangled_name(signature);
    // A vendor need not survive being asked for these.
    check_workgroup_size(name, signature.workgroup_size.value_or(WorkgroupSize{1, 1, 1}), hardware);
    check_local_bytes(name, signature.local_bytes.value_or(0), hardware);
    if (!signature.parameters_known) {
      fail(KEEL_ERROR_UNSUPPORTED, "the code object has no metadata that gives the parameters of ",
           name);
    }
  }

  const SignalHandlersPreserved preserved;
  keel_driver_kernel_t* created = nullptr;
  keel_driver_kernel_info_t info{};
  hardware.retry_if_out_of_memory([&](bool) {
    hardware.check(hardware.table.kernel_create(part.native.get(), name.c_str(), for_driver.data(),
                                                for_driver.size(), &created, &info));
  });
  variant.native.reset(created);
  Process::get().precede_exit_handlers();
  if (read_by_vendor_) annotations_.apply(signature = signature_from(name, info));
  prefer(signature.max_workgroup_size, info.kernel.max_workgroup_size);
  prefer(signature.subgroup_size, info.kernel.subgroup_size);
  prefer(signature.local_bytes, info.kernel.local_bytes);
  check_local_bytes(name, signature.local_bytes.value_or(0), hardware);
  prefer(signature.scratch_bytes, info.kernel.scratch_bytes);
  prefer(signature.registers, info.kernel.registers);
  prefer(signature.scalar_registers, info.kernel.scalar_registers);
  signature.max_workgroup_size =
      std::min(signature.max_workgroup_size.value_or(UINT32_MAX), hardware.info.max_workgroup_size);

  lay_out_slots(variant);
  variant.wants_services =
      !signature.parameters.empty() && signature.parameters.back().name == "keel_services";
  return variant;
}

}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_module_load(keel_device_t* device, const keel_module_desc_t* desc,
                               keel_module_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    result = hand_over(load(Device::from(device), read_struct(desc, "the module descriptor")));
  });
}

void keel_module_retain(keel_module_t* module) { Module::retain_handle(module); }
void keel_module_release(keel_module_t* module) { Module::release_handle(module); }

uint32_t keel_module_kernel_count(keel_module_t* handle) {
  const Module* module = Module::find(handle);
  return module ? module->kernel_names.size() : 0;
}

const char* keel_module_kernel_name(keel_module_t* handle, uint32_t index) {
  return index < keel_module_kernel_count(handle)
             ? Module::find(handle)->kernel_names[index].c_str()
             : nullptr;
}

keel_status_t keel_module_variable(keel_module_t* handle, const char* name, keel_buffer_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    Module& module = Module::from(handle);
    required(name, "the variable's name");
    Hardware& hardware = module.device->open();
    hardware.require(KEEL_DRIVER_GLOBAL_VARIABLES);
    auto allocation =
        keel::base::make_ref<DriverAllocation>(hardware, KEEL_MEMORY_DEVICE, Ref(&module));
    const uint64_t size = allocation->create([&](auto... outputs) {
      return hardware.table.module_variable(module.native(), name, outputs...);
    });
    result = hand_over(keel::base::make_ref<Buffer>(*module.device, std::move(allocation), size));
  });
}

keel_status_t keel_module_binary(keel_module_t* handle, const void** bytes, uint64_t* size) {
  return guard([&] {
    cleared(bytes);
    cleared(size);
    Module& module = Module::from(handle);
    module.device->open().require(KEEL_DRIVER_MODULE_BINARIES);
    const keel::codeobj::Bytes binary = module.binary();
    *bytes = binary.data();
    *size = binary.size();
  });
}
