// Lays out what `keel top` shows, for a screen of a given size.
#pragma once

#include <span>

#include "tools/keel/output.h"
#include "tools/keel/top_sample.h"

namespace keel::tool {

struct ScreenSize {
  size_t columns;
  size_t rows;
  bool has_unicode;
};

struct ViewLine {
  std::string text;
  Style style = Style::kPlain;
};

// A few lines for each GPU, or one if those do not fit.
std::vector<ViewLine> view_of(std::span<const WatchedGpu> gpus, const ScreenSize& screen);

}  // namespace keel::tool
