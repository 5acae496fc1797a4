// The calls of keel/compile.h.
#include "keel/compile.h"

#include "base/mapped_file.h"
#include "compiler/compile.h"
#include "runtime/object/handle.h"

namespace keel::runtime {
namespace {

struct Bundle final : RefCounted, Handle<Bundle, keel_bundle_t> {
  static constexpr const char* kNoun = "bundle";
  static constexpr bool kSurvivesFork = true;

  explicit Bundle(compiler::Bundle contents) : contents(std::move(contents)) {}

  const compiler::Bundle contents;
};

compiler::Strings read_targets(const keel_compile_desc_t& desc) {
  compiler::Strings targets;
  for (uint32_t index = 0; index < desc.target_count; ++index) {
    const char* target = (&required(desc.targets, "the array of targets"))[index];
    codeobj::check_target_name(targets.emplace_back(&required(target, "a target")));
  }
  return targets;
}

compiler::Source read_source(const keel_compile_desc_t& desc) {
  if (!desc.path == !desc.bytes)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "give the source either by `path` or by `bytes`");
  std::optional<base::MappedFile> file;
  const codeobj::Bytes bytes =
      desc.path ? file.emplace(desc.path).bytes() : base::given_bytes(desc.bytes, desc.size);
  return compiler::read_source(bytes, desc.path, desc.options);
}

}  // namespace
}  // namespace keel::runtime

using namespace keel::runtime;

keel_status_t keel_compile(const keel_compile_desc_t* given, keel_bundle_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    const auto desc = read_struct(given, "the compile descriptor");
    check_flags(desc.flags, 0, "the compile descriptor");
    const auto targets = read_targets(desc);
    result =
        hand_over(make_ref<Bundle>(keel::compiler::compile_bundle(read_source(desc), targets)));
  });
}

void keel_bundle_retain(keel_bundle_t* bundle) { Bundle::retain_handle(bundle); }
void keel_bundle_release(keel_bundle_t* bundle) { Bundle::release_handle(bundle); }

keel_status_t keel_bundle_info(keel_bundle_t* bundle, keel_bundle_info_t* info) {
  return guard([&] {
    const auto& [bytes, log] = Bundle::from(bundle).contents;
    write_struct(info, {.bytes = bytes.data(), .size = bytes.size(), .log = log.c_str()},
                 "the bundle info");
  });
}
