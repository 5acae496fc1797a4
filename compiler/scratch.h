// A private temporary folder for a compiler, which goes with all that it holds.
//
// It must also go if the program is interrupted or killed, and a library may not install signal
// handlers. So each folder has a janitor: a shell in a session of its own, which waits on a socket.
// If the socket closes with no word from us, we have died, and the janitor removes the folder.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace keel::compiler {

class Scratch {
 public:
  // With kPlainPath, it passes over a TMPDIR that a shell would read as more than a word.
  enum Path { kAnyPath, kPlainPath };

  Scratch() : Scratch(kAnyPath) {}
  explicit Scratch(Path kind);
  Scratch(const Scratch&) = delete;
  ~Scratch();

  // Whether `path` led into a folder of this kind that is now gone.
  static bool held(const std::string& path);

  std::string path(std::string_view name) const;
  // Gives the file's path. Makes the folders that `name` has.
  std::string write(std::string_view name, std::string_view bytes) const;
  // Likewise, but so deep in empty folders that an #include of "../name" finds nothing near it.
  std::string write_source(std::string_view name, std::string_view bytes) const;

  // Fails if the disk is full. Not every compiler notices that its output was cut short.
  void check_room() const;

  // A child that inherits this descriptor keeps the janitor waiting until it has ended too. It is
  // -1 if there is no janitor.
  int lifeline() const { return lifeline_; }

 private:
  void start_janitor();
  void dismiss_janitor();

  std::string folder_;
  int lifeline_ = -1;
  pid_t janitor_ = 0;
};

}  // namespace keel::compiler
