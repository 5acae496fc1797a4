// What a case is made of, and helpers for writing one.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "tools/bench/contender.h"
#include "tools/bench/plain_memory.h"

namespace keel::bench {

// One case, made ready for one contender.
struct Trial {
  std::function<void()> run;             // What is timed.
  std::function<bool()> verify;          // After all runs.
  double amount = 0;                     // Operations or bytes in one run.
  std::function<void()> set_up = [] {};  // Before each run, and not timed.
};

struct Workload {
  uint64_t shrunk(uint64_t count) const { return std::max<uint64_t>(count / shrink, 1); }

  uint64_t bytes;  // Of a large array.
  uint64_t shrink;
  PlainMemory* plain = nullptr;
  bool recorded = false;  // Launches go through `Contender::record`.
};

template <typename T>
BufferId upload(Contender& contender, const std::vector<T>& items) {
  const BufferId buffer = contender.allocate(items.size() * sizeof(T), false);
  contender.upload(items.data(), buffer, items.size() * sizeof(T));
  return buffer;
}

template <typename T>
std::vector<T> download(Contender& contender, BufferId buffer, size_t count) {
  std::vector<T> items(count);
  contender.download(buffer, items.data(), count * sizeof(T));
  return items;
}

// Runs a list of launches, one by one or recorded, and counts how often.
class Sequence {
 public:
  Sequence(Contender& contender, std::vector<Launch> list, bool recorded)
      : launches(std::move(list)),
        once_(recorded ? contender.record(launches)
                       : [&contender, this] { contender.run(launches); }) {}
  Sequence(const Sequence&) = delete;

  void run() {
    once_();
    ++runs;
  }

  std::vector<Launch> launches;  // They may change between runs, unless they are recorded.
  uint64_t runs = 0;

 private:
  const std::function<void()> once_;
};

}  // namespace keel::bench
