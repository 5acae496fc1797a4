// The terminal while `keel top` draws on it. It is left as it was found, also at Ctrl-C or Ctrl-Z.
#pragma once

#include <termios.h>

#include <chrono>
#include <optional>

#include "tools/keel/top_view.h"

namespace keel::tool {

class Screen {
 public:
  enum class Event { kTime, kRedraw, kQuit };

  // Make it before any thread starts, since it blocks the signals that it waits for. It draws in
  // place only if `takes_over`, and standard output is a terminal that can do that.
  explicit Screen(bool takes_over);
  Screen(const Screen&) = delete;
  ~Screen();

  ScreenSize size() const;
  void draw(const std::vector<ViewLine>& lines);
  Event wait(std::chrono::steady_clock::time_point deadline);

 private:
  void enter();
  void leave();

  const bool in_place_;
  bool has_entered_ = false;
  std::optional<termios> earlier_modes_;  // If keys are being read.
  int signals_ = -1;
};

}  // namespace keel::tool
