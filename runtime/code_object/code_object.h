// The object behind a keel_code_object_t.
#pragma once

#include <optional>
#include <vector>

#include "codeobj/codeobj.h"
#include "keel/code_object.h"
#include "runtime/code_object/mapped_file.h"
#include "runtime/plain_handle.h"

struct keel_code_object_t final : keel::runtime::PlainHandle<keel_code_object_t> {
  static constexpr const char* kNoun = "code object";

  explicit keel_code_object_t(const char* path)
      : mapping(std::in_place, path), file(mapping->bytes(), [this] { mapping->evict(); }) {}
  explicit keel_code_object_t(keel::codeobj::Bytes bytes)
      : copy(bytes.begin(), bytes.end()), file(copy) {}

  // One of these two holds the bytes of `file`.
  const std::optional<keel::runtime::MappedFile> mapping;
  const std::vector<uint8_t> copy;
  const keel::codeobj::File file;
};
