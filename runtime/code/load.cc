#include "runtime/code/load.h"

#include "base/mapped_file.h"
#include "codeobj/bytes.h"
#include "compiler/compile.h"

namespace keel::runtime {
namespace {

compiler::Target compiler_target(const PhysicalDevice& physical) {
  return {.name = physical.info.target,
          .has_float64 = physical.has(KEEL_DRIVER_FLOAT64),
          .has_int64_atomics = physical.has(KEEL_DRIVER_INT64_ATOMICS),
          .has_subgroups =
              physical.has(KEEL_DRIVER_SUBGROUPS) || physical.has(KEEL_DRIVER_EMULATED_SUBGROUPS)};
}

// `path` may be null.
Ref<Module> load(Device& device, codeobj::Bytes file, const char* path, const char* options) {
  if (file.empty()) fail(KEEL_ERROR_BAD_CODE_OBJECT, "the code object is empty");
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  const auto source = codeobj::recognize(file) == codeobj::Format::kUnknown
                          ? compiler::Source::recognize(text, path, options)
                          : std::nullopt;
  if (!source) return make_ref<Module>(device, file, options ? options : "");
  Ref<Module> module = load_source(device, *source);
  if (source->may_have_templates()) module->source.emplace(*source).make_paths_absolute();
  return module;
}

}  // namespace

Ref<Module> load_source(Device& device, const compiler::Source& source) {
  const std::string bundle = compiler::compile_for_loading(source, compiler_target(device.open()));
  return make_ref<Module>(device, codeobj::as_bytes(bundle), "");
}

Ref<Module> load_module(Device& device, const keel_module_desc_t& desc) {
  check_flags(desc.flags, 0, "the module descriptor");
  if (!desc.path == !desc.bytes)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "give a module's code either by `path` or by `bytes`");
  if (desc.bytes)
    return load(device, base::given_bytes(desc.bytes, desc.size), nullptr, desc.options);
  const base::MappedFile file(desc.path);
  try {
    return load(device, file.bytes(), desc.path, desc.options);
  } catch (const Failure& failure) {
    fail(failure.status(), desc.path, ": ", failure.what());
  }
}

}  // namespace keel::runtime
