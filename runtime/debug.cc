#include "runtime/debug.h"

#include <unistd.h>

#include <cstdio>
#include <map>

#include "runtime/queue.h"

namespace keel::runtime::debug {
namespace {

constexpr size_t kLeaksListed = 50;

struct Record {
  std::string text() const {
    return base::concat(noun, " #", number, label.empty() ? "" : " \"" + label + '"');
  }

  const char* noun = "handle";
  uint64_t number = 0;
  std::string label;
  bool alive = true;
};

struct Registry {
  static Registry& get() {
    static auto* const kRegistry = new Registry;
    return *kRegistry;
  }

  std::mutex mutex;  // Guards the map.
  std::map<const HandleHeader*, Record> records;
};

// Memory that runs out here only costs a report.
void with_records(auto body) noexcept {
  try {
    const std::lock_guard lock(Registry::get().mutex);
    body(Registry::get().records);
  } catch (const std::bad_alloc&) {
    return;
  }
}

// Later than the program's own exit handlers and static destructors, which may release more.
[[gnu::destructor]] void report_leaks() {
  if (!on()) return;
  with_records([](const auto& records) {
    std::map<uint64_t, std::string> leaked;
    for (const auto& [handle, record] : records) {
      if (record.alive && handle->is_held_by_caller()) leaked[record.number] = record.text();
    }
    std::string text = base::concat("handles that were never released: ", leaked.size());
    size_t listed = 0;
    for (const auto& [number, name] : leaked) text += listed++ < kLeaksListed ? "\n  " + name : "";
    if (!leaked.empty()) report(text);
  });
}

}  // namespace

void start() {
  const char* setting = base::text_setting("KEEL_DEBUG");
  // A forked child has its parent's records, and perhaps their lock.
  enabled = setting && std::string_view(setting) != "0" && Process::generation() == 0;
}

void report(const std::string& message) { dprintf(STDERR_FILENO, "keel: %s\n", message.c_str()); }

void note_birth(const HandleHeader& handle, const char* noun) noexcept {
  with_records([&](auto& records) { records[&handle] = {noun, records.size() + 1}; });
}

void note_death(const HandleHeader& handle) noexcept {
  with_records([&](auto& records) { records[&handle].alive = false; });
}

void report_if_stale(const HandleHeader* handle) noexcept {
  with_records([&](const auto& records) {
    const auto found = records.find(handle);
    if (found != records.end() && (!found->second.alive || handle->was_released()))
      report(found->second.text() + " is used after its last release");
  });
}

std::string describe(const HandleHeader& handle) {
  std::string text;
  with_records([&](auto& records) { text = records[&handle].text(); });
  return text;
}

}  // namespace keel::runtime::debug

using namespace keel::runtime;

void* HandleHeader::operator new(size_t size) { return ::operator new(size); }
void* HandleHeader::operator new(size_t size, std::align_val_t alignment) {
  return ::operator new(size, alignment);
}

void HandleHeader::operator delete(void* memory) {
  if (!debug::on()) ::operator delete(memory);
}
void HandleHeader::operator delete(void* memory, std::align_val_t alignment) {
  if (!debug::on()) ::operator delete(memory, alignment);
}

keel_status_t keel_set_label(void* handle, const char* label) {
  return guard([&] {
    const HandleHeader& header = required(static_cast<HandleHeader*>(handle), "the handle");
    const std::string text = &required(label, "the label");
    if (debug::on()) {
      debug::with_records([&](auto& records) {
        if (const auto found = records.find(&header); found != records.end())
          found->second.label = text;
      });
    }
    if (const Queue* queue = Queue::find(static_cast<keel_queue_t*>(handle)))
      queue->show_label(text);
  });
}
