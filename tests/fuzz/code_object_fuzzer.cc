// libFuzzer targets for the code-object parsers. `--parser=NAME` picks one.
//
// With `--truncate`, each input is read at every shorter length, and the lengths that were taken
// for sound are printed.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/failure.h"
#include "codeobj/codeobj.h"

namespace keel::codeobj {
namespace {

std::string_view parser;
bool truncate_inputs = false;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", what);
  std::abort();
}

bool is_printable(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

// Any other exception ends the program.
bool succeeds(keel_status_t refusal, auto action) {
  try {
    action();
    return true;
  } catch (const base::Failure& failure) {
    require(failure.status() == refusal, "a refusal has the documented status");
    require(is_printable(failure.what()), "a message is safe on a terminal");
    return false;
  }
}

// Drivers write arguments by these numbers without checking them again.
void check_inside(const std::vector<Parameter>& parameters, std::optional<uint32_t> block_size) {
  for (const Parameter& parameter : parameters) {
    if (!block_size || parameter.binding) continue;
    require(parameter.offset && parameter.size &&
                uint64_t{*parameter.offset} + *parameter.size <= *block_size,
            "a parameter lies inside its block");
  }
}

void read_image(Bytes image) {
  const Contents contents = read_contents(image);
  for (const Kernel& kernel : contents.kernels) {
    check_inside(kernel.parameters, kernel.packed_size);
    check_inside(kernel.parameters, kernel.argument_block_size);
    check_inside(kernel.hidden_parameters, kernel.argument_block_size);
  }
  if (!contents.kernels.empty() && !contents.constants.empty()) {
    const SpecializationValue value{contents.constants[0].id, image.size() << (image.size() % 59)};
    read_specialized(image, contents.kernels[0].name, {&value, 1});
  }
}

bool read_file(Bytes bytes) {
  return succeeds(KEEL_ERROR_BAD_CODE_OBJECT, [&] {
    const File file(bytes);
    if (file.images().empty()) return;
    for (const Target& target : {Target{"sm_90", Version{8, 0}}, Target{"vulkan", Version{1, 3}},
                                 Target{"gfx90a:sramecc+:xnack-", Version{5, 0}}}) {
      succeeds(KEEL_ERROR_WRONG_TARGET, [&] {
        require(file.choose(target) < file.images().size(), "the choice is one of the images");
      });
    }
    for (size_t index = 0; index < file.images().size(); ++index) {
      const Image& image = file.images()[index];
      require(is_printable(image.target), "a target is safe on a terminal");
      const Code code = file.extract(index);
      if (is_image(image.format)) read_image(code.bytes());
    }
  });
}

std::string_view parser_for(Bytes bytes) {
  const Format format = recognize(bytes);
  return format_name(format == Format::kUnknown ? Format::kPtx : format);
}

void read_truncations(Bytes bytes) {
  require(read_file(bytes), "the whole file is sound");
  for (size_t size = 0; size < bytes.size(); ++size) {
    // A copy, so that AddressSanitizer sees a read past its end.
    const std::vector<uint8_t> start(bytes.begin(), bytes.first(size).end());
    if (read_file(start)) std::printf("%zu\n", size);
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  constexpr std::string_view kOption = "--parser=";
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (argument.starts_with(kOption)) parser = argument.substr(kOption.size());
    if (argument == "--truncate") truncate_inputs = true;
  }
  constexpr std::array kParsers = {"ptx",    "cubin",          "amdgpu", "spirv",
                                   "fatbin", "offload-bundle", "host"};
  if (!truncate_inputs && std::ranges::count(kParsers, parser) == 0) {
    std::fprintf(stderr, "give --truncate, or --parser= and one of %s\n",
                 base::join(kParsers).c_str());
    std::exit(2);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kNotForThisCorpus = -1;
  const Bytes bytes(data, size);
  if (truncate_inputs) {
    read_truncations(bytes);
  } else if (parser_for(bytes) == parser) {
    read_file(bytes);
  } else {
    return kNotForThisCorpus;
  }
  return 0;
}

}  // namespace keel::codeobj
