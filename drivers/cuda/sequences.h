// The graphs that a queue keeps for the batches that repeat.
//
// A batch that comes again with the same kernels and grids gets a graph of its own, in which only
// the nodes whose arguments have changed are rewritten. If its arguments come again too, and differ
// from those that the graph was left with, it gets one more graph, which is never rewritten.
#pragma once

#include "drivers/cuda/graph.h"
#include "drivers/support/batch_content.h"
#include "drivers/support/remembered.h"

namespace keel::cuda {

class Sequences {
 public:
  explicit Sequences(Device& device) : device_(device) {}

  // None of the commands may be of the kind kFixed. False if it has no graph for them, and so has
  // sent nothing.
  bool send(driver::Commands commands, CUstream stream);
  void clear() { pieces_ = {}; }

 private:
  struct Piece {
    BuiltGraph graph;
    driver::BatchContent content;  // What the graph does now.
  };

  std::shared_ptr<Piece> count(uint64_t key, uint32_t needed, driver::Commands commands);
  bool rewrite(Piece& piece, driver::Commands commands);

  Device& device_;
  driver::BatchContent content_;  // Of the batch that is being sent.
  driver::Remembered<Piece> pieces_;
};

}  // namespace keel::cuda
