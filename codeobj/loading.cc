#include "codeobj/loading.h"

#include <algorithm>

#include "base/failure.h"
#include "codeobj/annotations.h"

namespace keel::codeobj {

size_t choose_for_loading(const File& file, const Target& target, std::string& objection) {
  try {
    return file.choose(target);
  } catch (const base::Failure& failure) {
    if (file.format() != Format::kPtx) throw;
    objection = failure.what();
    return file.choose({target.name});
  }
}

bool is_source(const Image& image) { return image.format == Format::kOpenclC; }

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

}  // namespace keel::codeobj
