// An output that replaces its file only when it is whole.
#pragma once

#include <string>

namespace keel::tool {

// Its methods throw, naming the path and the cause.
class PendingFile {
 public:
  explicit PendingFile(const std::string& path);
  PendingFile(const PendingFile&) = delete;
  ~PendingFile();

  // With links resolved.
  const std::string& path() const { return path_; }

  void write(const void* bytes, size_t size);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_;  // Empty for a pipe or a device, which is written as it is.
  int descriptor_ = -1;
};

}  // namespace keel::tool
