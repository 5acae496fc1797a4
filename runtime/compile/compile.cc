// Picks the route for each target, and takes it unless the cache has its product.
#include "runtime/compile/compile.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include "base/ref.h"
#include "keel/compile.h"
#include "runtime/boundary.h"
#include "runtime/code_object/mapped_file.h"
#include "runtime/compile/cache.h"
#include "runtime/plain_handle.h"

struct keel_bundle_t final : keel::runtime::PlainHandle<keel_bundle_t> {
  static constexpr const char* kNoun = "bundle";

  std::string bytes;
  std::string log;
};

namespace keel::compile {
namespace {

using base::concat;
using base::fail;
using Route = Product (*)(const Job&);

// Finds the tools that the route needs, and no others.
Route choose_route(Job& job) {
  const bool nvidia = job.target.starts_with("sm_");
  const bool amd = job.target.starts_with("gfx");
  const bool vulkan = job.target == "vulkan";
  const Language language = job.source.language;
  if (language == Language::kCuda && nvidia) {
    job.nvrtc = find_nvrtc();
    return cuda_with_nvrtc;
  }
  if (language == Language::kGlsl && vulkan) {
    job.glslang = find_glslang();
    return glsl_with_glslang;
  }
  if (language != Language::kOpenclC && !(language == Language::kIr && (nvidia || amd))) {
    fail(KEEL_ERROR_WRONG_TARGET, language_name(language), " cannot be compiled for ", job.target,
         ". OpenCL C reaches every device.");
  }
  job.clang = find_clang();
  if (language == Language::kIr) return ir_with_clang;
  if (vulkan) {
    job.glslang = find_glslang();
    return opencl_with_glslang;
  }
  if (!nvidia && !amd) return opencl_for_vendor;
  if (nvidia && !job.clang) {
    job.nvrtc = find_nvrtc();
    job.nvrtc.absence = concat(job.clang.absence, " Or else: ", job.nvrtc.absence);
    return opencl_with_nvrtc;
  }
  job.library = find_libclc(job.clang, amd ? "amdgcn--amdhsa.bc" : "nvptx64--nvidiacl.bc");
  if (amd && !job.library) job.library.path = find_rocm_library(job.clang).path;
  return opencl_with_clang;
}

// The notes of a loaded program or library, among which is the linker's hash of its content.
std::string notes_of(const link_map& object) {
  std::pair<const link_map&, std::string> search(object, "");
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void* data) {
        auto& [wanted, notes] = *static_cast<decltype(search)*>(data);
        if (loaded->dlpi_addr != wanted.l_addr) return 0;
        for (const auto& segment : std::span(loaded->dlpi_phdr, loaded->dlpi_phnum)) {
          if (segment.p_type == PT_NOTE)
            notes.append(reinterpret_cast<const char*>(wanted.l_addr + segment.p_vaddr),
                         segment.p_memsz);
        }
        return 1;
      },
      &search);
  return search.second;
}

// Keel is itself a part of the compiler. Its file alone does not tell which build this is: a
// package may fix the date, and an upgrade may have replaced the file since it was loaded.
const std::string& own_identity() {
  static const auto* const kIdentity = [] {
    Dl_info symbol{};
    link_map* object = nullptr;
    dladdr1(reinterpret_cast<void*>(&own_identity), &symbol, reinterpret_cast<void**>(&object),
            RTLD_DL_LINKMAP);
    return new std::string(
        concat(KEEL_VERSION_MAJOR, '.', KEEL_VERSION_MINOR, '.', KEEL_VERSION_PATCH, ' ',
               file_identity(object && *object->l_name ? object->l_name : "/proc/self/exe"),
               object ? notes_of(*object) : ""));
  }();
  return *kIdentity;
}

Product compile_target(const Source& source, const std::string& target) {
  Job job{source, target};
  const Route route = choose_route(job);
  const std::string fingerprint = source.fingerprint();
  if (fingerprint.empty()) return route(job);
  // A tool's path, size and date stand for its version, which only starting it would tell.
  std::string key = concat(target, '\n', own_identity());
  for (const Tool* tool : {&job.clang, &job.library, &job.glslang, &job.nvrtc})
    key += concat(tool->path, '\n', file_identity(tool->path));
  key += fingerprint;
  const Cache cache;
  if (std::optional<Product> known = cache.find(key)) return std::move(*known);
  Product product = route(job);
  // An included file may have been edited meanwhile.
  if (source.fingerprint() == fingerprint) cache.store(key, product);
  return product;
}

Strings usual_targets(const Source& source) {
  const Strings amd = {"gfx90a", "gfx942", "gfx1030", "gfx1100"};
  switch (source.language) {
    case Language::kOpenclC:
      return Strings{"sm_75"} + amd + Strings{"vulkan", "opencl"};
    case Language::kCuda:
      return {"sm_75"};
    case Language::kGlsl:
      return {"vulkan"};
    default:
      fail(KEEL_ERROR_INVALID_ARGUMENT, "LLVM IR needs a target, such as sm_90 or gfx90a");
  }
}

Source read_source(const keel_compile_desc_t& desc) {
  if (!desc.path == !desc.bytes)
    fail(KEEL_ERROR_INVALID_ARGUMENT, "give the source either by `path` or by `bytes`");
  std::optional<runtime::MappedFile> file;
  const codeobj::Bytes bytes =
      desc.path ? file.emplace(desc.path).bytes() : runtime::given_bytes(desc.bytes, desc.size);
  const char* name = desc.path ? desc.path : "the source";
  if (const auto format = codeobj::recognize(bytes); format != codeobj::Format::kUnknown)
    fail(KEEL_ERROR_INVALID_ARGUMENT, name, " is already compiled (", codeobj::format_name(format),
         ")");
  auto source = Source::recognize({reinterpret_cast<const char*>(bytes.data()), bytes.size()},
                                  desc.path, desc.options);
  if (!source) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "cannot tell the language of ", name,
         ". Name it in the options: -x cl, -x cuda, -x glsl or -x ir");
  }
  return std::move(*source);
}

void compile_bundle(const keel_compile_desc_t& desc, keel_bundle_t& bundle) {
  runtime::check_flags(desc.flags, 0, "the compile descriptor");
  Strings targets;
  for (uint32_t index = 0; index < desc.target_count; ++index) {
    const char* target = (&runtime::required(desc.targets, "the array of targets"))[index];
    codeobj::check_target_name(&runtime::required(target, "a target"));
    if (std::ranges::count(targets, target) == 0) targets.emplace_back(target);
  }
  const Source source = read_source(desc);
  std::vector<Entry> entries;
  for (const std::string& target : targets.empty() ? usual_targets(source) : targets) {
    try {
      Product product = compile_target(source, target);
      for (Entry& entry : product.entries) entries.push_back(std::move(entry));
      if (bundle.log.find(product.log) == std::string::npos) bundle.log += product.log;
    } catch (const base::Failure& failure) {
      fail(failure.status(), "for ", target, ": ", failure.what());
    }
  }
  bundle.bytes = write_bundle(entries);
}

}  // namespace

std::string compile_for_device(const Source& source, const std::string& target) {
  // OpenCL's vendors have compilers and caches of their own.
  const bool native = source.language == Language::kOpenclC && target == "opencl";
  return write_bundle(
      (native ? opencl_for_vendor({source, target}) : compile_target(source, target)).entries);
}

}  // namespace keel::compile

using namespace keel::runtime;

keel_status_t keel_compile(const keel_compile_desc_t* desc, keel_bundle_t** out) {
  return guard([&] {
    auto& result = cleared(out);
    auto bundle = keel::base::make_ref<keel_bundle_t>();
    keel::compile::compile_bundle(read_struct(desc, "the compile descriptor"), *bundle);
    result = bundle.leak();
  });
}

void keel_bundle_retain(keel_bundle_t* bundle) { keel_bundle_t::retain_handle(bundle); }

void keel_bundle_release(keel_bundle_t* bundle) { keel_bundle_t::release_handle(bundle); }

keel_status_t keel_bundle_info(keel_bundle_t* bundle, keel_bundle_info_t* info) {
  return guard([&] {
    const std::string& bytes = keel_bundle_t::from(bundle).bytes;
    write_struct(info, {.bytes = bytes.data(), .size = bytes.size(), .log = bundle->log.c_str()},
                 "the bundle info");
  });
}
