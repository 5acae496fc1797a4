#include "base/affinity.h"

namespace keel::base {
namespace {

constinit thread_local const cpu_set_t* before_confinement = nullptr;

}  // namespace

RunOn::RunOn(const cpu_set_t& processors, int least) {
  if (before_confinement || CPU_COUNT(&processors) < least ||
      sched_getaffinity(0, sizeof(usual_), &usual_) != 0)
    return;
  cpu_set_t both;
  CPU_AND(&both, &usual_, &processors);
  if (CPU_COUNT(&both) < least || CPU_EQUAL(&both, &usual_)) return;
  if (sched_setaffinity(0, sizeof(both), &both) == 0) before_confinement = &usual_;
}

RunOn::~RunOn() {
  if (before_confinement != &usual_) return;
  sched_setaffinity(0, sizeof(usual_), &usual_);
  before_confinement = nullptr;
}

std::optional<cpu_set_t> RunOn::usual_processors() {
  return before_confinement ? std::optional(*before_confinement) : std::nullopt;
}

}  // namespace keel::base
