// KEEL_DEBUG: keeps a record of every handle, and reports leaks and misuse on standard error.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace keel::runtime {

class HandleHeader;  // Here only its address is used, as the key of its record.

namespace debug {

inline std::atomic<bool> enabled{false};
inline bool on() { return enabled.load(std::memory_order_relaxed); }

// The references to one handle that the caller holds.
class CallerReferences {
 public:
  bool are_held() const { return count_ > 0; }
  bool were_released() const { return count_ < 0; }

  void change(int by, bool can_be_borrowed) {
    if (count_ < 0) count_ = 0;
    if (count_.fetch_add(by) == -by && !can_be_borrowed) count_ = -1;
  }

 private:
  std::atomic<int32_t> count_{0};  // -1 once the last has gone.
};

// The first call reads KEEL_DEBUG and KEEL_CHECK_LOCKS.
void start();
void report(const std::string& message);

void note_creation(const HandleHeader* handle, const char* noun,
                   const CallerReferences& references) noexcept;
void note_destruction(const HandleHeader* handle) noexcept;
void set_label(const HandleHeader* handle, const std::string& label) noexcept;
void report_if_stale(const HandleHeader* handle) noexcept;

// Such as `queue #7 "upload"`.
std::string describe(const HandleHeader& handle);

}  // namespace debug
}  // namespace keel::runtime
