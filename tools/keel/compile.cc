// `keel compile`.
#include <array>
#include <memory>

#include "base/text.h"
#include "keel/keel.hpp"
#include "tools/keel/command.h"
#include "tools/keel/inspect_image.h"
#include "tools/keel/output.h"
#include "tools/keel/pending_file.h"

namespace keel::tool {
namespace {

struct CompileOptions {
  std::string source;
  std::string output;
  std::vector<std::string> targets;
  std::vector<std::string> defines;
  std::vector<std::string> folders;
  std::vector<std::string> kernels;
  std::string language;
  std::string compiler_options;
  bool json = false;
};

std::string all_options(const CompileOptions& options) {
  std::string text;
  const auto add = [&](const char* flag, const std::string& value) {
    text += flag;
    for (const char character : value) text += {'\\', character};
    text += ' ';
  };
  for (const std::string& define : options.defines) add("-D", define);
  for (const std::string& folder : options.folders) add("-I", folder);
  for (const std::string& kernel : options.kernels) add("--kernel=", kernel);
  if (!options.language.empty()) add("-x", options.language);
  return text + options.compiler_options;
}

void report(const CompileOptions& options, std::string_view bundle) {
  const keel_code_object_desc_t desc{sizeof(desc), 0, nullptr, bundle.data(), bundle.size()};
  const std::unique_ptr<keel_code_object_t, void (*)(keel_code_object_t*)> object(
      result_of<keel_code_object_t*>(keel_code_object_open, &desc), keel_code_object_release);
  Table table({{"TARGET"}, {"FORMAT"}, {"SIZE", Table::kRight}, {"KERNELS"}});
  JsonWriter json;
  if (options.json) json.begin_object().field("output", options.output).key("images").begin_array();
  for (uint32_t index = 0; index < keel_code_object_image_count(object.get()); ++index) {
    const auto image = result_of<keel_image_info_t>(keel_code_object_image, object.get(), index);
    const InspectedImage contents(object.get(), index);
    std::vector<std::string> names;
    for (const InspectedKernel& kernel : contents.kernels({})) names.emplace_back(kernel.info.name);
    table.add_row({image.target, image.format, base::byte_count(image.size), base::join(names)});
    if (!options.json) continue;
    json.begin_object().field("target", image.target).field("format", image.format);
    json.field("size", image.size).key("kernels").begin_array();
    for (const std::string& name : names) json.value(name);
    json.end().end();
  }
  if (options.json) {
    json.end().end();
  } else {
    table.print();
  }
}

void run(const CompileOptions& options) {
  PendingFile output(options.output);
  if (output.replaces(options.source))
    throw UsageError("the output would replace the source, " + options.source);
  std::vector<const char*> targets;
  targets.reserve(options.targets.size());
  for (const std::string& target : options.targets) targets.push_back(target.c_str());
  Bundle bundle;
  try {
    bundle = compile_file(options.source.c_str(), targets, all_options(options).c_str());
  } catch (const Error& error) {
    if (error.status() == KEEL_ERROR_INVALID_ARGUMENT) throw UsageError(error.what());
    throw;
  }
  if (const std::string_view log = bundle.log(); !log.empty())
    print_error(log.substr(0, log.find_last_not_of('\n') + 1));
  output.write({bundle.bytes()});
  report(options, bundle.bytes());
  finish_output();
  PendingFile::commit(std::array{&output});
}

}  // namespace

Command compile_command() {
  const auto options = std::make_shared<CompileOptions>();
  return {
      "compile",
      "Compile one source for many targets, into a file that loads with no compiler",
      "Takes OpenCL C, CUDA C++, GLSL and LLVM IR, and writes a clang offload bundle. For "
      "example:\n"
      "  keel compile saxpy.cl -o saxpy.bundle --target sm_90 --target gfx90a --target vulkan",
      {{"source", "SOURCE", "The source file", &options->source, true},
       {"-o,--output", "FILE", "The bundle to write", &options->output, true},
       {"--target", "TARGET", "Such as sm_90, gfx90a, vulkan or opencl. By default all usual ones",
        &options->targets},
       {"-D", "NAME[=VALUE]", "Define a macro", &options->defines},
       {"-I", "FOLDER", "Search this folder for includes", &options->folders},
       {"--kernel", "NAME", "Instantiate a template of CUDA C++, such as scale<float>",
        &options->kernels},
       {"-x", "LANGUAGE", "cl, cuda, glsl or ir, if the file does not tell", &options->language},
       {"--options", "TEXT", "More options for the compiler", &options->compiler_options, false,
        true},
       {"--json", "", "Print JSON", &options->json}},
      [options] { run(*options); }};
}

}  // namespace keel::tool
