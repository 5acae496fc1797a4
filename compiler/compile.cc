// Picks the route for each target, and takes it unless the cache has its product.
#include "compiler/compile.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include "base/failure.h"
#include "base/settings.h"
#include "codeobj/bytes.h"
#include "compiler/amd_processors.h"
#include "compiler/cache.h"
#include "keel/status.h"

namespace keel::compiler {
namespace {

using base::concat;
using base::fail;
using Route = Product (*)(const Compilation&);

// Finds the tools that the route needs, and no others.
Route choose_route(Compilation& compilation) {
  const bool nvidia = compilation.target.is_nvidia();
  const bool amd = compilation.target.is_amd();
  const bool vulkan = compilation.target.is_vulkan();
  const Language language = compilation.source.language;
  if (language == Language::kCuda && nvidia) {
    compilation.nvrtc = find_nvrtc();
    compilation.nvcc = find_nvcc();
    return cuda_with_toolkit;
  }
  if (language == Language::kGlsl && vulkan) {
    compilation.glslang = find_glslang();
    return glsl_with_glslang;
  }
  if (language != Language::kOpenclC && !(language == Language::kIr && (nvidia || amd))) {
    fail(KEEL_ERROR_WRONG_TARGET, language_name(language), " cannot be compiled for ",
         compilation.target.name, ". OpenCL C reaches every device.");
  }
  compilation.clang = find_clang(amd);
  if (language == Language::kIr) return ir_with_clang;
  if (vulkan) {
    compilation.glslang = find_glslang();
    return opencl_with_glslang;
  }
  if (!nvidia && !amd) return opencl_for_vendor;
  if (nvidia && !compilation.clang) {
    compilation.nvrtc = find_nvrtc();
    compilation.nvrtc.absence =
        concat(compilation.clang.absence, " Or else: ", compilation.nvrtc.absence);
    return opencl_with_nvrtc;
  }
  if (amd && is_rocms(compilation.clang) && !base::text_setting("KEEL_LIBCLC"))
    compilation.library = find_rocm_library(compilation.clang);
  if (!compilation.library) {
    compilation.library =
        find_libclc(compilation.clang, amd ? "amdgcn--amdhsa.bc" : "nvptx64--nvidiacl.bc");
  }
  if (amd && !compilation.library)  // Its name in libclc 22.
    compilation.library = find_libclc(compilation.clang, "amdgcn-amd-amdhsa.bc");
  if (amd && !compilation.library)
    compilation.library.path = find_rocm_library(compilation.clang).path;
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

// A compiler that was killed, or ran out of disk, may still have seemed to succeed.
Product checked(Product product) {
  for (const Entry& entry : product.entries) {
    try {
      codeobj::read_contents(codeobj::as_bytes(entry.bytes));
    } catch (const base::Failure& failure) {
      fail(KEEL_ERROR_COMPILE_FAILED, "the compiler's output cannot be used: ", failure.what());
    }
  }
  return product;
}

Product compile_or_recall(const Source& source, const Target& target) {
  Compilation compilation{source, target};
  const Route route = choose_route(compilation);
  const std::string fingerprint = source.fingerprint();
  const Cache cache;
  if (fingerprint.empty() || !cache.is_on()) return checked(route(compilation));
  // A tool's path, size and date stand for its version, which only starting it would tell.
  std::string key = concat(target.cache_key(), '\n', own_identity());
  for (const Tool* tool : {&compilation.clang, &compilation.library, &compilation.glslang,
                           &compilation.nvrtc, &compilation.nvcc})
    key += concat(tool->path, '\n', file_identity(tool->path));
  key += fingerprint;
  if (std::optional<Product> known = cache.find(key)) return std::move(*known);
  const InputRecorder recorder;
  Product product = checked(route(compilation));
  if (source.language == Language::kIr) product.files_read.emplace();  // It has no includes.
  const std::optional<std::vector<Input>> inputs = recorder.record(source, product);
  // A file that an option names may have been replaced meanwhile.
  if (inputs && source.fingerprint() == fingerprint) cache.store(key, *inputs, product);
  return product;
}

Product compile_target(const Source& source, const Target& target) {
  try {
    return compile_or_recall(source, target);
  } catch (const base::Failure& failure) {
    const std::string advice = advise_newer_clang(target.name, failure);
    if (advice.empty()) throw;
    fail(failure.status(), advice, ". ", failure.what());
  }
}

void require_kernel(const Source& source, const Product& product) {
  if (!codeobj::read_contents(codeobj::as_bytes(product.entries[0].bytes)).kernels.empty()) return;
  fail(KEEL_ERROR_COMPILE_FAILED, source.name,
       " has no kernel. If it has templates, name the ones to compile, as in --kernel "
       "'scale<float>'");
}

Strings usual_targets(const Source& source) {
  switch (source.language) {
    case Language::kOpenclC:
      return Strings{"sm_75"} + usual_amd_processors() + Strings{"vulkan", "opencl"};
    case Language::kCuda:
      return {"sm_75"};
    case Language::kGlsl:
      return {"vulkan"};
    default:
      fail(KEEL_ERROR_INVALID_ARGUMENT, "LLVM IR needs a target, such as sm_90 or gfx90a");
  }
}

}  // namespace

Source read_source(codeobj::Bytes bytes, const char* path, const char* options) {
  const char* name = path ? path : "the source";
  if (const auto format = codeobj::recognize(bytes); format != codeobj::Format::kUnknown)
    fail(KEEL_ERROR_INVALID_ARGUMENT, name, " is already compiled (", codeobj::format_name(format),
         ")");
  auto source =
      Source::recognize({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, path, options);
  if (!source) {
    fail(KEEL_ERROR_INVALID_ARGUMENT, "cannot tell the language of ", name,
         ". Name it in the options: -x cl, -x cuda, -x glsl or -x ir");
  }
  return std::move(*source);
}

Bundle compile_bundle(const Source& source, const Strings& target_names) {
  Strings names;
  for (const std::string& name : target_names) {
    codeobj::check_target_name(name);
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  Bundle bundle;
  std::vector<Entry> entries;
  for (const std::string& name : names.empty() ? usual_targets(source) : names) {
    try {
      Product product = compile_target(source, {name});
      if (source.language == Language::kCuda) require_kernel(source, product);
      for (Entry& entry : product.entries) entries.push_back(std::move(entry));
      if (bundle.log.find(product.log) == std::string::npos) bundle.log += product.log;
    } catch (const base::Failure& failure) {
      const std::string advice = names.empty() ? advise_newer_clang(name, failure) : "";
      if (advice.empty()) fail(failure.status(), "for ", name, ": ", failure.what());
      bundle.log += concat("note: the bundle has no code for ", name, ", since ", advice, ".\n");
    }
  }
  bundle.bytes = write_bundle(entries);
  return bundle;
}

std::string compile_for_loading(const Source& source, const Target& target) {
  // OpenCL's vendors have compilers and caches of their own.
  const bool native = source.language == Language::kOpenclC && target.is_opencl();
  return write_bundle(
      (native ? opencl_for_vendor({source, target}) : compile_target(source, target)).entries);
}

}  // namespace keel::compiler
