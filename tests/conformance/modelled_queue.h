// A queue with a few small buffers, called cells, and a sequential model of them on the host. Each
// step is enqueued and also applied to the model, so any step that runs out of order, twice, not at
// all or with stale arguments makes the two differ.
#pragma once

#include <array>
#include <deque>

#include "tests/conformance/suite.h"

namespace keel::conformance {

struct Step {
  enum Kind {
    kStir,
    kMix,
    kAssert,  // One that holds.
    kPrint,
    kIndirect,
    kOnOtherQueue,
    kFill,
    kCopy,
    kUpload,
    // These three upload from plain memory that the operation just before them writes.
    kUploadAfterDownload,
    kUploadAfterHostFunction,
    kUploadAfterKernel,
    kKinds,
  };

  Kind kind;
  uint32_t to;  // Cells, which differ.
  uint32_t from;
  uint32_t value;
  uint32_t shape;  // Picks the grid of a launch, or the range of a fill or a copy.
};

Step random_step(std::mt19937& random, Step::Kind kind);

// The kernels of kernels/steps.cl.
Module load_steps(const Device& device);

class ModelledQueue {
 public:
  static constexpr uint32_t kCells = 4;
  static constexpr uint32_t kCellWords = 96;

  // All that the steps can change.
  struct State {
    std::array<Words, kCells> cells;
    Words relay;  // Plain memory, which downloads and host functions write.
    Words pinned;
    std::string printed;
  };

  // `module` is from `load_steps`.
  ModelledQueue(const Device& device, Module module);
  ModelledQueue(const ModelledQueue&) = delete;
  ~ModelledQueue();

  void run(const Step& step);
  // Launches `kernel` on the grid that an earlier launch has written to `grid`.
  uint64_t launch_indirect(const Kernel& kernel, List<Argument> arguments) const;

  // These two let go of the old one, whatever still uses it.
  void renew_cell(uint32_t cell, keel_memory_kind_t kind);
  void renew_module();

  void finish();
  // Waits, whether or not the queue fails, and gives the first difference.
  testing::AssertionResult ends_in(const State& expected) const;

  const State& model() const { return model_; }
  const Module& module() const { return module_; }

  const Device device;
  const Queue queue = device.create_queue();
  const Buffer grid = device.allocate(3 * sizeof(uint32_t));

 private:
  void use_module(Module module);
  void launch_step(const Step& step);
  void transfer_step(const Step& step);
  void wait_for_both_queues() const;

  const Queue other_queue_ = device.create_queue();
  Module module_;
  Kernel stir_, mix_, assert_, print_, choose_grid_;
  std::array<Buffer, kCells> cells_;
  Buffer pinned_;
  Words relay_;
  std::string printed_;
  // What uploads read. After `finish` the same memory is used again, with new contents.
  std::deque<Words> uploads_;
  size_t uploads_in_use_ = 0;
  std::mt19937 contents_{1};
  State model_;
};

}  // namespace keel::conformance
