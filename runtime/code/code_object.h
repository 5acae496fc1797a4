// The handles for inspecting a code object, which need no device.
#pragma once

#include <optional>
#include <vector>

#include "base/mapped_file.h"
#include "codeobj/codeobj.h"
#include "keel/code_object.h"
#include "runtime/object/handle.h"

namespace keel::runtime {

// A whole file, with any number of images.
struct CodeObject final : RefCounted, Handle<CodeObject, keel_code_object_t> {
  static constexpr const char* kNoun = "code object";
  static constexpr bool kSurvivesFork = true;

  explicit CodeObject(const char* path)
      : mapping(std::in_place, path), file(mapping->bytes(), [this] { mapping->evict(); }) {}
  explicit CodeObject(codeobj::Bytes bytes) : copy(bytes.begin(), bytes.end()), file(copy) {}

  // One of these two holds the bytes of `file`.
  const std::optional<base::MappedFile> mapping;
  const std::vector<uint8_t> copy;
  const codeobj::File file;
};

// One image of it, decompressed and read.
struct Code final : RefCounted, Handle<Code, keel_code_t> {
  static constexpr const char* kNoun = "code";
  static constexpr bool kSurvivesFork = true;

  Code(CodeObject& object, size_t index) : parent(&object), image(object.file.extract(index)) {
    if (codeobj::is_image(object.file.images()[index].format))
      contents = codeobj::read_contents(image.bytes());
  }

  const Ref<CodeObject> parent;
  const codeobj::Code image;
  codeobj::Contents contents;
};

}  // namespace keel::runtime
