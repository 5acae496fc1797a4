#include "drivers/vulkan/sequences.h"

namespace keel::vulkan {
namespace {

// How often a batch must come before it gets a command buffer of its own. Making one takes about as
// long as recording 256 commands.
uint32_t repeats_needed(size_t commands) { return 2 + 256 / commands; }

// A wait is a part of the submission, and not of the command buffer. Spilled arguments would keep
// memory that is scarce.
bool can_be_kept(const driver::Command* command) {
  return command->type == KEEL_DRIVER_LAUNCH
             ? !driver::as<Kernel>(command->launch.kernel).spills_arguments
             : command->type == KEEL_DRIVER_COPY || command->type == KEEL_DRIVER_FILL ||
                   command->type == KEEL_DRIVER_WAIT;
}

}  // namespace

std::shared_ptr<RecordedGraph> Sequences::find(driver::Commands commands) {
  if (!device_.remembers_sequences || commands.size() == 1 ||
      !std::ranges::all_of(commands, can_be_kept))
    return nullptr;
  content_.read(commands);
  std::shared_ptr<Piece> piece = pieces_.find(content_.hash());
  if (!piece) {
    piece = pieces_.count(content_.hash(), commands.size(), repeats_needed(commands.size()),
                          [&] { return std::make_shared<Piece>(device_, commands, content_); });
  }
  if (!piece || piece->content != content_) return nullptr;
  return {piece, &piece->recorded};
}

}  // namespace keel::vulkan
