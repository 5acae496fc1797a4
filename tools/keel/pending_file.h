// An output that replaces its file only when it is whole.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace keel::tool {

// Its methods throw, naming the path and the cause. For the main thread only.
class PendingFile {
 public:
  // Checks that the file can be written. Nothing is on disk until `write`, so work that crashes
  // in between leaves nothing behind.
  explicit PendingFile(const std::string& path);
  PendingFile(const PendingFile&) = delete;
  ~PendingFile();

  // Whether a commit would replace what `path` names. Never so for a pipe or a device.
  bool replaces(const std::string& path) const;

  bool is_regular() const { return !path_.empty(); }

  // Writes all the contents beside the file. A pipe or a device gets them at once. `add_more` may
  // then write the rest to the descriptor itself.
  void write(std::initializer_list<std::string_view> parts,
             const std::function<void(int descriptor)>& add_more = {});

  // Replaces all the files or, where the file system can exchange two files, none.
  static void commit(std::span<PendingFile* const> files);

 private:
  enum class State { kPending, kExchanged, kCreated, kFinal };

  [[noreturn]] void fail() const;
  int create_temporary();
  void remove_temporary();
  void move_into_place();
  void move_back();

  const std::string name_;  // As the user gave it.
  const std::string path_;  // With links resolved. Empty for a pipe or a device.
  std::string temporary_;
  State state_ = State::kPending;
};

}  // namespace keel::tool
