#include "drivers/cuda/sequences.h"

namespace keel::cuda {
namespace {

// How often a batch must come before it gets a graph. Building and destroying one takes about 6 µs
// a node. It saves about 2 µs where kernels alternate, and 0.4 µs where only arguments do.
constexpr uint32_t kRepeatsOfShape = 3;
constexpr uint32_t kRepeatsOfArguments = 6;

}  // namespace

bool Sequences::send(driver::Commands commands, CUstream stream) {
  uint64_t key = driver::shape_hash(commands);
  std::shared_ptr<Piece> piece = pieces_.find(key);
  if (!piece) piece = count(key, kRepeatsOfShape, commands);
  if (!piece) return false;
  content_.read(commands);
  if (const uint64_t own_key = content_.hash(); piece->content.hash() != own_key) {
    std::shared_ptr<Piece> own = pieces_.find(own_key);
    if (!own) own = count(own_key, kRepeatsOfArguments, commands);
    if (own) std::tie(key, piece) = std::pair(own_key, std::move(own));
  }
  if (piece->graph.is_stale() || (piece->content != content_ && !rewrite(*piece, commands))) {
    pieces_.forget(key);
    return false;
  }
  piece->graph.launch(stream);
  return true;
}

// Any failure here is left for the plain launch to meet, which then names the right kernel.
std::shared_ptr<Sequences::Piece> Sequences::count(uint64_t key, uint32_t needed,
                                                   driver::Commands commands) try {
  return pieces_.count(key, commands.size(), needed, [&] {
    content_.read(commands);
    return std::make_shared<Piece>(Piece{{device_, commands}, content_});
  });
} catch (const base::Failure&) {
  return nullptr;
}

bool Sequences::rewrite(Piece& piece, driver::Commands commands) {
  if (piece.content.size() != commands.size()) return false;  // Two hashes have collided.
  const std::shared_lock rewriting(device_.unloads_mutex);
  for (size_t index = 0; index < commands.size(); ++index) {
    if (!piece.content.has_same_command(index, content_) &&
        !piece.graph.rewrite(index, *commands[index]))
      return false;
  }
  std::swap(piece.content, content_);
  return true;
}

}  // namespace keel::cuda
