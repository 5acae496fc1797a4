#include "codeobj/loading.h"

#include <algorithm>

#include "base/failure.h"
#include "codeobj/annotations.h"
#include "codeobj/bytes.h"
#include "codeobj/images.h"

namespace keel::codeobj {
namespace {

constexpr std::string_view kAliasMagic = "// keel.alias ";

}  // namespace

size_t choose_for_loading(const File& file, const Target& target, std::string& objection) {
  try {
    return file.choose(target);
  } catch (const base::Failure& failure) {
    if (file.format() != Format::kPtx && file.format() != Format::kOffloadBundle) throw;
    objection = failure.what();
    const size_t chosen = file.choose({target.name});
    if (file.format() != Format::kPtx && !with_older_version(file.extract(chosen).bytes(), target))
      throw;
    return chosen;
  }
}

std::optional<std::string> with_older_version(Bytes ptx, const Target& target) {
  if (!target.newest || !as_text(ptx).starts_with("// keel.") || recognize(ptx) != Format::kPtx)
    return std::nullopt;
  const size_t line = as_text(ptx).find("\n.version ");
  if (line == std::string::npos || describe(ptx).version <= target.newest) return std::nullopt;
  std::string text(as_text(ptx));
  return text.replace(line, text.find('\n', line + 1) - line,
                      base::concat("\n.version ", target.newest->major, '.', target.newest->minor));
}

bool is_source(const Image& image) { return image.format == Format::kOpenclC; }

bool uses_images(const Contents& contents) {
  return std::ranges::any_of(contents.kernels, [](const Kernel& kernel) {
    return std::ranges::any_of(kernel.parameters, [](const Parameter& parameter) {
      return parameter.detail.ends_with("image") || parameter.detail == "sampler";
    });
  });
}

void add_types_from_other_images(Contents& contents, Bytes code, const File& file, size_t image) {
  const auto images = file.images();
  if (images[image].format != Format::kCubin || !read_annotations(code).kernels.empty()) return;
  const auto ptx = std::ranges::find_if(images, [&](const Image& other) {
    return other.format == Format::kPtx && other.group == images[image].group;
  });
  if (ptx == images.end()) return;
  try {
    add_types_from_ptx(contents, file.extract(ptx - images.begin()).bytes());
  } catch (const base::Failure& failure) {
    // Damage to the PTX is no reason to refuse the cubin.
    if (failure.status() != KEEL_ERROR_BAD_CODE_OBJECT) throw;
  }
}

bool needs_annotations(Bytes binary, Bytes code) {
  return recognize(binary) == Format::kCubin && recognize(code) == Format::kPtx;
}

std::string write_aliases(std::span<const KernelAlias> aliases) {
  std::string lines;
  for (const KernelAlias& alias : aliases)
    lines += base::concat(kAliasMagic, alias.symbol, ' ', alias.name, '\n');
  return lines;
}

std::vector<KernelAlias> read_aliases(Bytes image) {
  std::vector<KernelAlias> aliases;
  for (std::string_view rest = read_annotations(image).rest; rest.starts_with(kAliasMagic);) {
    rest.remove_prefix(kAliasMagic.size());
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const size_t space = line.find(' ');
    aliases.push_back({std::string(line.substr(0, space)), std::string(line.substr(space + 1))});
  }
  return aliases;
}

bool holds_state(const Variable& variable) {
  const std::string_view name = variable.name;
  const bool is_tag = variable.size == 1u && name.find("_INTERNAL_") != name.npos;
  return !is_tag && !name.starts_with("__") && !name.starts_with(kKernelVariable);
}

}  // namespace keel::codeobj
