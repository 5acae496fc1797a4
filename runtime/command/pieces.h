// Cuts a box into smaller ones, which have numbers.
#pragma once

#include <algorithm>

#include "runtime/memory/box.h"

namespace keel::runtime {

struct Piece {
  Extent position;
  Extent extent;
};

class Pieces {
 public:
  Pieces() = default;
  // Each has at most `bytes`.
  Pieces(const Extent& whole, uint64_t bytes) : whole_(whole) {
    for (size_t axis = 0; axis < 3; ++axis) {
      step_[axis] = std::clamp<uint64_t>(bytes, 1, whole[axis]);
      counts_[axis] = base::divide_up(whole[axis], step_[axis]);
      bytes /= whole[axis];
    }
  }

  uint64_t count() const { return volume(counts_); }

  Piece operator[](uint64_t index) const {
    Piece piece{};
    for (size_t axis = 0; axis < 3; index /= counts_[axis++]) {
      piece.position[axis] = index % counts_[axis] * step_[axis];
      piece.extent[axis] = std::min(step_[axis], whole_[axis] - piece.position[axis]);
    }
    return piece;
  }

 private:
  Extent whole_{};
  Extent step_{};
  Extent counts_{};
};

}  // namespace keel::runtime
