#include "base/sweeper.h"

namespace keel::base {
namespace {

constexpr Time kInterval = 3 * kSecond;

}  // namespace

void Sweeper::add(Chore& chore) noexcept {
  if (chore.added_.exchange(true)) return;
  chore.next_ = chores_;
  while (!chores_.compare_exchange_weak(chore.next_, &chore)) {
  }
}

void Sweeper::start() noexcept {
  if (workers_.users > 0 && !scheduled_.exchange(true)) workers_.post(*this);
}

void Sweeper::run() noexcept {
  for (const Time deadline = now() + kInterval; now() < deadline;) {
    const uint32_t epoch = event_.epoch();
    if (workers_.users == 0) break;
    event_.wait(epoch, deadline);
  }
  scheduled_ = false;
  for (Chore* chore = chores_; chore; chore = chore->next_) chore->sweep();
}

}  // namespace keel::base
