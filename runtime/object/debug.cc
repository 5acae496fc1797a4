#include "runtime/object/debug.h"

#include <unistd.h>

#include <cstdio>
#include <map>

#include "base/lifetime.h"
#include "base/settings.h"
#include "runtime/object/lock_order.h"

namespace keel::runtime::debug {
namespace {

constexpr size_t kLeaksListed = 50;

struct Record {
  std::string text() const {
    return base::concat(noun, " #", number, label.empty() ? "" : " \"" + label + '"');
  }

  const char* noun = "handle";
  uint64_t number = 0;
  const CallerReferences* references = nullptr;
  std::string label;
  bool alive = true;
};

using Records = std::map<const HandleHeader*, Record>;

// A forked child starts with none, and reports only on its own handles.
struct Registry {
  base::Mutex<kDebugLock> mutex;  // Guards the map.
  Records records;
};

// If memory runs out here, only a report is lost.
void with_records(auto body) noexcept {
  try {
    Registry& registry = base::PerProcess<Registry>::get();
    const std::lock_guard lock(registry.mutex);
    body(registry.records);
  } catch (const std::bad_alloc&) {
    return;
  }
}

// Runs later than the program's own exit handlers and static destructors, which may release more.
[[gnu::destructor]] void report_leaks() {
  if (!on()) return;
  with_records([](const Records& records) {
    std::map<uint64_t, std::string> leaked;
    for (const auto& [handle, record] : records) {
      if (record.alive && record.references && record.references->are_held())
        leaked[record.number] = record.text();
    }
    std::string text = base::concat("handles that were never released: ", leaked.size());
    size_t listed = 0;
    for (const auto& [number, name] : leaked) text += listed++ < kLeaksListed ? "\n  " + name : "";
    if (!leaked.empty()) report(text);
  });
}

bool is_set(const char* variable) {
  const char* setting = base::text_setting(variable);
  return setting && std::string_view(setting) != "0";
}

}  // namespace

void start() {
  [[maybe_unused]] static const bool kStarted = [] {
    if (is_set("KEEL_CHECK_LOCKS")) base::lock_order::checked = true;
    return enabled = is_set("KEEL_DEBUG");
  }();
}

void report(const std::string& message) { dprintf(STDERR_FILENO, "keel: %s\n", message.c_str()); }

void note_creation(const HandleHeader* handle, const char* noun,
                   const CallerReferences& references) noexcept {
  with_records(
      [&](Records& records) { records[handle] = {noun, records.size() + 1, &references}; });
}

void note_destruction(const HandleHeader* handle) noexcept {
  with_records([&](Records& records) { records[handle].alive = false; });
}

void set_label(const HandleHeader* handle, const std::string& label) noexcept {
  with_records([&](Records& records) {
    if (const auto found = records.find(handle); found != records.end())
      found->second.label = label;
  });
}

void report_if_stale(const HandleHeader* handle) noexcept {
  with_records([&](const Records& records) {
    const auto found = records.find(handle);
    if (found == records.end()) return;
    const Record& record = found->second;
    if (!record.alive || (record.references && record.references->were_released()))
      report(record.text() + " is used after its last release");
  });
}

std::string describe(const HandleHeader& handle) {
  std::string text;
  with_records([&](Records& records) { text = records[&handle].text(); });
  return text;
}

}  // namespace keel::runtime::debug
