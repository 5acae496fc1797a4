#include "runtime/object/trace.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "base/descriptor.h"
#include "base/settings.h"
#include "runtime/object/lock_order.h"

namespace keel::runtime::trace {
namespace {

constexpr size_t kFlushBytes = 1 << 16;
constexpr std::string_view kEnd = "\n]\n";

// Never destroyed, since calls may come from exit handlers.
struct File {
  static File& get() {
    static auto* const kFile = new File;
    return *kFile;
  }

  // Each write ends the array, and the next overwrites that end, so the file is always whole.
  void write() {
    const std::string text = pending + std::string(kEnd);
    if (pwrite(descriptor, text.data(), text.size(), size) != static_cast<ssize_t>(text.size())) {
      dprintf(STDERR_FILENO, "keel: the trace ends here, since its file cannot be written: %s\n",
              std::strerror(errno));
      enabled = false;
    }
    size += pending.size();
    pending.clear();
  }

  base::Mutex<kTraceLock> mutex;  // Guards the rest.
  int descriptor = -1;
  off_t size = 0;
  std::string pending;
};

std::string microseconds(int64_t time) {
  return base::concat(time / 1000, '.', std::to_string(1000 + time % 1000).substr(1));
}

void add(uint64_t track, auto describe) noexcept {
  try {
    // Viewers take ids of 32 bits, so the queues are a process of their own.
    const std::string event = base::concat(",\n{\"pid\":", track >> 32,
                                           ",\"tid\":", track & UINT32_MAX, ',', describe(), '}');
    File& file = File::get();
    const std::lock_guard lock(file.mutex);
    file.pending += event;
    if (file.pending.size() >= kFlushBytes) file.write();
  } catch (const std::bad_alloc&) {
    return;  // The work matters more than its record.
  }
}

// A child process inherits KEEL_TRACE, and must leave its parent's file alone.
int create(const std::string& path) {
  const int descriptor =
      base::above_standard_streams(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (descriptor < 0)
    base::fail(KEEL_ERROR_IO, "cannot create ", path,
               ", which KEEL_TRACE names: ", std::strerror(errno));
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor);
    return create(base::concat(path, '.', getpid()));
  }
  std::ignore = ftruncate(descriptor, 0);  // Fails for a device file, which needs none.
  return descriptor;
}

[[gnu::destructor]] void flush_at_exit() { flush(); }

}  // namespace

void start() {
  const char* path = base::text_setting("KEEL_TRACE");
  // This is read before the lock, which in a forked child may be held for ever.
  static constinit std::atomic<bool> started{false};
  if (!path || started) return;
  File& file = File::get();
  const std::lock_guard lock(file.mutex);
  if (started) return;
  if (file.descriptor < 0) file.descriptor = create(path);
  file.pending = R"([{"pid":0,"ph":"M","name":"process_name","args":{"name":"Keel calls"}},)"
                 R"({"pid":1,"ph":"M","name":"process_name","args":{"name":"Keel queues"}})";
  pthread_atfork(nullptr, nullptr, [] { enabled = false; });
  enabled = true;
  started = true;
  file.write();
}

void flush() noexcept {
  if (!on()) return;
  try {
    const std::lock_guard lock(File::get().mutex);
    File::get().write();
  } catch (const std::bad_alloc&) {
    return;
  }
}

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char next : text)
    result += next < ' ' || next > '~' || next == '"' || next == '\\' ? '?' : next;
  return result + '"';
}

void name_track(uint64_t track, std::string_view name) noexcept {
  add(track, [&] {
    return base::concat(R"("ph":"M","name":"thread_name","args":{"name":)", quoted(name), '}');
  });
}

void record(uint64_t track, std::string_view name, int64_t start, int64_t end,
            std::string_view arguments) noexcept {
  add(track, [&] {
    return base::concat(R"("ph":"X","name":)", quoted(name), ",\"ts\":", microseconds(start),
                        ",\"dur\":", microseconds(std::max<int64_t>(end - start, 0)),
                        arguments.empty() ? "" : ",\"args\":", arguments);
  });
}

void Call::finish() const noexcept { record(gettid(), name_, start_, base::now()); }

}  // namespace keel::runtime::trace
