// The calls of keel/code_object.h.
#include "runtime/code/code_object.h"

#include "runtime/code/signature.h"
#include "runtime/device/device.h"

using namespace keel;
using namespace keel::runtime;

namespace {

const auto& item(const auto& items, uint32_t index, const char* what) {
  check_index(index, items.size(), what);
  return items[index];
}

// For views of whole string literals.
const char* static_text(std::string_view text) { return text.data(); }

const codeobj::File& file_of(keel_code_object_t* object) { return CodeObject::from(object).file; }

const codeobj::Contents& contents_of(keel_code_t* code) { return Code::from(code).contents; }

keel_kernel_details_t details_of(const codeobj::Kernel& kernel) {
  const auto& ids = kernel.workgroup_size_constants;
  keel_kernel_details_t details{
      .hidden_parameter_count = static_cast<uint32_t>(kernel.hidden_parameters.size()),
      .workgroup_size_constants = {or_unknown(ids[0]), or_unknown(ids[1]), or_unknown(ids[2])}};
  if (kernel.dynamic_stack) details.flags |= KEEL_KERNEL_DYNAMIC_STACK;
  if (!kernel.parameters_known) details.flags |= KEEL_KERNEL_PARAMETERS_UNKNOWN;
  return details;
}

}  // namespace

keel_status_t keel_code_object_open(const keel_code_object_desc_t* desc, keel_code_object_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    const auto given = read_struct(desc, "the code object's descriptor");
    check_flags(given.flags, 0, "the code object's descriptor");
    if (given.path ? given.bytes || given.size != 0 : !given.bytes) {
      base::fail(KEEL_ERROR_INVALID_ARGUMENT, "give either a path, or bytes and their size");
    }
    result =
        hand_over(given.path ? make_ref<CodeObject>(given.path)
                             : make_ref<CodeObject>(base::given_bytes(given.bytes, given.size)));
  });
}

void keel_code_object_retain(keel_code_object_t* object) { CodeObject::retain_handle(object); }

void keel_code_object_release(keel_code_object_t* object) { CodeObject::release_handle(object); }

const char* keel_code_object_format(keel_code_object_t* object) {
  const CodeObject* found = CodeObject::find(object);
  return found ? static_text(codeobj::format_name(found->file.format())) : "";
}

uint32_t keel_code_object_image_count(keel_code_object_t* object) {
  const CodeObject* found = CodeObject::find(object);
  return found ? found->file.images().size() : 0;
}

keel_status_t keel_code_object_image(keel_code_object_t* object, uint32_t image,
                                     keel_image_info_t* info) {
  return guard([&] {
    const auto images = file_of(object).images();
    const codeobj::Image& found = item(images, image, "image");
    const codeobj::Version version = found.version.value_or(codeobj::Version{});
    write_struct(info,
                 {.group = found.group,
                  .format = static_text(codeobj::format_name(found.format)),
                  .target = found.target.c_str(),
                  .version_major = version.major,
                  .version_minor = version.minor,
                  .size = found.size,
                  .compression = static_text(found.compression),
                  .section = found.section.c_str()},
                 "the image's info");
  });
}

keel_status_t keel_code_object_choose(keel_code_object_t* object, keel_device_t* device,
                                      uint32_t* image) {
  return guard([&] {
    uint32_t& result = cleared(image);
    result = file_of(object).choose(Device::from(device).physical.code_target());
  });
}

keel_status_t keel_code_object_choose_for_target(keel_code_object_t* object, const char* target,
                                                 uint32_t newest_major, uint32_t newest_minor,
                                                 uint32_t* image) {
  return guard([&] {
    uint32_t& result = cleared(image);
    codeobj::Target wanted{.name = &required(target, "the target")};
    codeobj::check_target_name(wanted.name);
    if (newest_major != 0 || newest_minor != 0) wanted.newest = {newest_major, newest_minor};
    result = file_of(object).choose(wanted);
  });
}

keel_status_t keel_code_object_read(keel_code_object_t* object, uint32_t image, keel_code_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    check_index(image, file_of(object).images().size(), "image");
    result = hand_over(make_ref<Code>(CodeObject::from(object), image));
  });
}

void keel_code_retain(keel_code_t* code) { Code::retain_handle(code); }

void keel_code_release(keel_code_t* code) { Code::release_handle(code); }

keel_status_t keel_code_info(keel_code_t* code, keel_code_info_t* info) {
  return guard([&] {
    const codeobj::Contents& contents = contents_of(code);
    write_struct(info,
                 {.flags = contents.needs_linking ? uint32_t{KEEL_CODE_NEEDS_LINKING} : 0,
                  .bytes = Code::from(code).image.bytes().data(),
                  .size = Code::from(code).image.bytes().size(),
                  .kernel_count = static_cast<uint32_t>(contents.kernels.size()),
                  .variable_count = static_cast<uint32_t>(contents.variables.size()),
                  .constant_count = static_cast<uint32_t>(contents.constants.size())},
                 "the code's info");
  });
}

keel_status_t keel_code_kernel(keel_code_t* code, uint32_t kernel, keel_kernel_info_t* info,
                               keel_kernel_details_t* details) {
  return guard([&] {
    const codeobj::Kernel& found = item(contents_of(code).kernels, kernel, "kernel");
    write_struct(info, kernel_info(found), "the kernel's info");
    if (details) write_struct(details, details_of(found), "the kernel's details");
  });
}

keel_status_t keel_code_parameter(keel_code_t* code, uint32_t kernel, uint32_t parameter,
                                  keel_parameter_info_t* info) {
  return guard([&] {
    const codeobj::Kernel& owner = item(contents_of(code).kernels, kernel, "kernel");
    const size_t visible = owner.parameters.size();
    check_index(parameter, visible + owner.hidden_parameters.size(), "parameter");
    const codeobj::Parameter& found = parameter < visible
                                          ? owner.parameters[parameter]
                                          : owner.hidden_parameters[parameter - visible];
    write_struct(info, parameter_info(found), "the parameter's info");
  });
}

keel_status_t keel_code_variable(keel_code_t* code, uint32_t variable, keel_variable_info_t* info) {
  return guard([&] {
    const codeobj::Variable& found = item(contents_of(code).variables, variable, "variable");
    write_struct(info, {.name = found.name.c_str(), .size = or_unknown(found.size)},
                 "the variable's info");
  });
}

keel_status_t keel_code_constant(keel_code_t* code, uint32_t constant, keel_constant_info_t* info) {
  return guard([&] {
    const auto& found = item(contents_of(code).constants, constant, "constant");
    write_struct(info,
                 {.id = found.id,
                  .name = found.name.c_str(),
                  .size = found.size,
                  .default_bits = found.default_bits},
                 "the constant's info");
  });
}
