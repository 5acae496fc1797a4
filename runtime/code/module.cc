#include "runtime/code/module.h"

#include <algorithm>
#include <utility>

#include "base/signal_handlers.h"
#include "codeobj/bytes.h"
#include "codeobj/loading.h"
#include "runtime/code/argument_types.h"
#include "runtime/code/mangled_name.h"
#include "runtime/memory/foreign_memory.h"

namespace keel::runtime {
namespace {

constexpr size_t kNamesListed = 20;
constexpr uint32_t kLeastLocalAlignment = 16;

template <typename T>
void set_if_known(std::optional<T>& number, uint64_t from_vendor) {
  if (from_vendor != KEEL_UNKNOWN) number = from_vendor;
}

codeobj::Kernel signature_from(const std::string& name, const keel_driver_kernel_info_t& info) {
  codeobj::Kernel signature{.name = name};
  set_if_known(signature.packed_size, info.kernel.packed_size);
  if (info.kernel.workgroup_size[0] != 0)
    signature.workgroup_size = std::to_array(info.kernel.workgroup_size);
  for (const keel_parameter_info_t& given :
       std::span(info.parameters, info.kernel.parameter_count)) {
    codeobj::Parameter& parameter = signature.parameters.emplace_back();
    parameter.name = given.name;
    parameter.kind = given.kind;
    parameter.type = given.type;
    if (given.pointee < base::kScalarTypes.size()) parameter.pointee = given.pointee;
    set_if_known(parameter.size, given.size);
    set_if_known(parameter.offset, given.offset);
  }
  return signature;
}

// Where no parameter has a known place, each gets eight bytes.
void lay_out_slots(Variant& variant) {
  const std::vector<codeobj::Parameter>& parameters = variant.signature.parameters;
  const bool offsets_unknown = std::ranges::none_of(
      parameters, [](const auto& parameter) { return parameter.offset.has_value(); });
  variant.slot_bytes =
      variant.signature.packed_size.value_or(offsets_unknown ? 8 * parameters.size() : 0);
  for (const codeobj::Parameter& parameter : parameters) {
    const uint64_t offset =
        parameter.offset.value_or(offsets_unknown ? 8 * variant.slots.size() : UINT32_MAX);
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
            parameter.offset ? size : 8,
            takes_value ? parameter.size.value_or(0) : 0,
            size == 8 && (unknown || parameter.kind == KEEL_PARAMETER_BUFFER),
            std::max(parameter.pointee_alignment.value_or(1), 1u) - 1,
            accepted_types(parameter, takes_value_of),
            accepted_types(parameter, takes_data_of)};
  }
}

}  // namespace

Module::Module(Device& owner, codeobj::Bytes file, const std::string& options)
    : Reaped(owner.physical.reaper), device(&owner), physical(owner.open()) {
  const keel_driver_t& table = physical.table;
  read_by_vendor_ = table.takes_as_is(physical.native, file.data(), file.size());
  std::string objection;
  std::optional<VendorSource> vendor_source;
  if (read_by_vendor_) {
    add_part(file);
  } else {
    if (!options.empty())
      fail(KEEL_ERROR_INVALID_ARGUMENT, "options are for source code, and this code is compiled");
    const codeobj::File images(file);
    const size_t chosen = codeobj::choose_for_loading(images, physical.code_target(), objection);
    has_bindings = physical.has(KEEL_DRIVER_BINDINGS);
    for (const size_t image : images.parts_of(chosen)) {
      const codeobj::Code code = images.extract(image);
      read_by_vendor_ = codeobj::is_source(images.images()[image]);
      read_by_vendor_ ? add_source(code.bytes(), vendor_source) : add_image(code.bytes());
    }
    codeobj::add_types_from_other_images(parts_[0].contents, parts_[0].code(), images, chosen);
  }

  // Several parts load on demand, so that one which the device cannot run does not stop the rest.
  if (parts_.size() > 1) return;
  const keel_status_t status =
      load_part(parts_[0], vendor_source ? vendor_source->options : options);
  if (status != KEEL_OK && !objection.empty()) {
    fail(KEEL_ERROR_WRONG_TARGET, objection, "\n", physical.failure(status).what());
  }
  if (status == KEEL_ERROR_UNSUPPORTED && codeobj::uses_images(parts_[0].contents))
    fail(status, "the code uses images, which Keel cannot pass. ", physical.failure(status).what());
  physical.check(status);
  while (const char* name =
             read_by_vendor_ ? table.module_kernel_name(native(), kernel_names.size()) : nullptr) {
    places_.try_emplace(name, Place{kernel_names.size(), 0, 0});
    kernel_names.emplace_back(name);
  }
}

Module::Part& Module::add_part(codeobj::Bytes code) {
  Part& part = parts_.emplace_back(Part{.words = std::vector<uint64_t>(code.size() / 8 + 1),
                                        .size = code.size(),
                                        .native = {nullptr, physical.table.module_destroy}});
  std::ranges::copy(code, reinterpret_cast<uint8_t*>(part.words.data()));
  return part;
}

void Module::add_image(codeobj::Bytes image) {
  const auto older = codeobj::with_older_version(image, physical.code_target());
  Part& part = add_part(older ? codeobj::as_bytes(*older) : image);
  part.contents = codeobj::read_contents(part.code());
  aliases_ = codeobj::read_aliases(part.code());
  for (size_t index = 0; index < part.contents.kernels.size(); ++index) {
    const std::string& name = part.contents.kernels[index].name;
    if (places_.try_emplace(name, Place{kernel_names.size(), parts_.size() - 1, index}).second)
      kernel_names.push_back(name);
  }
}

void Module::add_source(codeobj::Bytes image, std::optional<VendorSource>& source) {
  annotations_ = codeobj::read_annotations(image);
  source.emplace(std::exchange(annotations_.rest, {}), std::exchange(annotations_.options, {}));
  add_part(codeobj::as_bytes(source->text));
}

keel_status_t Module::load_part(Part& part, const std::string& options) {
  const base::SignalHandlersPreserved preserved;
  return physical.retry_if_out_of_memory([&](bool) {
    keel_driver_module_t* loaded = nullptr;
    const keel_status_t status = physical.table.module_load(physical.native, part.words.data(),
                                                            part.size, options.c_str(), &loaded);
    Process::get().precede_exit_handlers();
    if (status == KEEL_ERROR_OUT_OF_MEMORY) physical.check(status);
    if (status == KEEL_OK) part.native.reset(loaded);
    return status;
  });
}

codeobj::Bytes Module::binary() {
  const void* start = nullptr;
  uint64_t size = 0;
  const base::SignalHandlersPreserved preserved;
  physical.check(physical.table.module_binary(native(), &start, &size));
  const codeobj::Bytes bytes(static_cast<const uint8_t*>(start), size);
  if (!codeobj::needs_annotations(bytes, parts_[0].code())) return bytes;
  std::call_once(binary_annotated_, [&] {
    const std::string comments = codeobj::write_annotations(parts_[0].contents.kernels);
    annotated_binary_.assign(bytes.begin(), bytes.end());
    annotated_binary_.insert(annotated_binary_.end(), comments.begin(), comments.end());
  });
  return annotated_binary_;
}

Ref<Buffer> Module::variable(const char* name) {
  device->open().require(KEEL_DRIVER_GLOBAL_VARIABLES);
  auto allocation = make_ref<DriverAllocation>(physical, KEEL_MEMORY_DEVICE, Ref(this));
  const uint64_t size = allocation->create(
      [&](auto... outputs) { return physical.table.module_variable(native(), name, outputs...); });
  return make_ref<Buffer>(*device, std::move(allocation), size);
}

std::string_view Module::first_variable() const {
  const auto& variables = parts_[0].contents.variables;
  const auto found = std::ranges::find_if(variables, codeobj::holds_state);
  return found == variables.end() ? std::string_view() : found->name;
}

Ref<Module> Module::find_instance(const std::string& name) {
  const std::lock_guard lock(variants_mutex_);
  const auto found = instances_.find(name);
  return found == instances_.end() ? Ref<Module>() : found->second;
}

Ref<Module> Module::keep_instance(const std::string& name, const Ref<Module>& instance) {
  const std::lock_guard lock(variants_mutex_);
  return instances_.try_emplace(name, instance).first->second;
}

const std::string* Module::search_kernel(const std::string& name) const {
  const auto alias = std::ranges::find_if(
      aliases_, [&](const codeobj::KernelAlias& it) { return is_same_name(it.name, name); });
  if (const auto found = places_.find(alias == aliases_.end() ? name : alias->symbol);
      found != places_.end()) {
    return &kernel_names[found->second.name];
  }
  std::vector<const std::string*> matches;
  for (const std::string& symbol : kernel_names) {
    if (has_cpp_name(symbol, name)) matches.push_back(&symbol);
  }
  if (matches.size() > 1) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "several kernels are named ", name, ". Ask for one of ",
         base::join(matches, ", ", [](const std::string* symbol) { return cpp_name(*symbol); }));
  }
  return matches.empty() ? nullptr : matches[0];
}

const std::string& Module::find_kernel(const char* name) const {
  if (!name && kernel_names.size() == 1) return kernel_names[0];
  if (const std::string* found = name ? search_kernel(name) : nullptr) return *found;
  const size_t listed = std::min(kernel_names.size(), kNamesListed);
  const std::string choice =
      base::concat("It has ", kernel_names.size(), listed > 0 ? ": " : "",
                   base::join(std::span(kernel_names).first(listed), ", ", cpp_name),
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
  const std::lock_guard creating(creation_mutex_);
  if (const Variant* known = find()) return *known;
  Variant made = create_variant(name, constants);
  const std::lock_guard lock(variants_mutex_);
  return variants_.emplace(std::move(key), std::move(made)).first->second;
}

Variant Module::create_variant(const std::string& name, const Constants& constants) {
  device->open();
  const Place& place = places_.at(name);
  Part& part = parts_[place.part];
  if (!part.native) physical.check(load_part(part, ""));
  Variant variant{.native = {nullptr, physical.table.kernel_destroy}, .constants = constants};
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
    // A vendor may crash when it is asked for a kernel that is over these limits.
    check_workgroup_size(name, signature.workgroup_size.value_or(WorkgroupSize{1, 1, 1}), physical);
    check_local_bytes(name, signature.local_bytes.value_or(0), physical);
    if (!signature.parameters_known) {
      fail(KEEL_ERROR_UNSUPPORTED, "the code object has no metadata that gives the parameters of ",
           name);
    }
  }

  const base::SignalHandlersPreserved preserved;
  keel_driver_kernel_t* created = nullptr;
  keel_driver_kernel_info_t info{};
  physical.retry_if_out_of_memory([&](bool) {
    physical.check(physical.table.kernel_create(part.native.get(), name.c_str(), for_driver.data(),
                                                for_driver.size(), &created, &info));
  });
  variant.native.reset(created);
  Process::get().precede_exit_handlers();
  if (read_by_vendor_) annotations_.apply(signature = signature_from(name, info));
  set_if_known(signature.max_workgroup_size, info.kernel.max_workgroup_size);
  set_if_known(signature.subgroup_size, info.kernel.subgroup_size);
  set_if_known(signature.local_bytes, info.kernel.local_bytes);
  check_local_bytes(name, signature.local_bytes.value_or(0), physical);
  set_if_known(signature.scratch_bytes, info.kernel.scratch_bytes);
  set_if_known(signature.registers, info.kernel.registers);
  set_if_known(signature.scalar_registers, info.kernel.scalar_registers);
  signature.max_workgroup_size =
      std::min(signature.max_workgroup_size.value_or(UINT32_MAX), physical.info.max_workgroup_size);

  lay_out_slots(variant);
  const std::string last = signature.parameters.empty() ? "" : signature.parameters.back().name;
  variant.sets_guard = last == "keel_services_v2";
  variant.wants_services = variant.sets_guard || last == "keel_services";
  return variant;
}

}  // namespace keel::runtime
