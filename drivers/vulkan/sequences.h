// The command buffers that a queue keeps for the batches that repeat. A command buffer cannot be
// changed, so it only serves when all arguments repeat too.
#pragma once

#include "drivers/support/batch_content.h"
#include "drivers/support/remembered.h"
#include "drivers/vulkan/graph.h"

namespace keel::vulkan {

class Sequences {
 public:
  explicit Sequences(const Device& device) : device_(device) {}

  // Null if the commands have to be recorded.
  std::shared_ptr<RecordedGraph> find(driver::Commands commands);

 private:
  struct Piece {
    Piece(const Device& device, driver::Commands commands, driver::BatchContent content)
        : recorded(device, commands), content(std::move(content)) {}

    RecordedGraph recorded;
    driver::BatchContent content;
  };

  const Device& device_;
  driver::BatchContent content_;  // Of the batch that is being sent.
  driver::Remembered<Piece> pieces_;
};

}  // namespace keel::vulkan
