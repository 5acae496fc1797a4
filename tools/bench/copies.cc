// Blocking copies between the host and the device.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <system_error>

#include "base/arithmetic.h"
#include "base/text.h"
#include "tools/bench/cases.h"

namespace keel::bench {
namespace {

using base::kGibibyte;
using base::kKibibyte;
using base::kMebibyte;

// Small copies are repeated, so that a run takes about a millisecond.
Trial repeated(const Workload& workload, auto copy, std::function<bool()> verify) {
  const uint64_t repeats = workload.shrunk(std::min<uint64_t>(8 * kMebibyte / workload.bytes, 64));
  return {[=] {
            for (uint64_t repeat = 0; repeat < repeats; ++repeat) copy();
          },
          std::move(verify), static_cast<double>(repeats * workload.bytes)};
}

// Plain memory and a buffer, which are equal after an upload.
struct Ends {
  Ends(Contender& side, const Workload& workload)
      : contender(side),
        bytes(workload.bytes),
        source(workload.plain->new_source(bytes)),
        target(workload.plain->target()),
        buffer(contender.allocate(bytes, false)) {}

  void upload() const { contender.upload(source, buffer, bytes); }
  void download() const { contender.download(buffer, target, bytes); }

  // Downloads once more, since another side may have written the target last.
  bool arrived() const {
    download();
    return std::memcmp(source, target, bytes) == 0;
  }

  Contender& contender;
  const uint64_t bytes;
  const void* const source;
  void* const target;
  const BufferId buffer;
};

Trial upload_plain(Contender& contender, const Workload& workload) {
  const Ends ends(contender, workload);
  return repeated(workload, [=] { ends.upload(); }, [=] { return ends.arrived(); });
}

Trial download_plain(Contender& contender, const Workload& workload) {
  const Ends ends(contender, workload);
  ends.upload();
  return repeated(workload, [=] { ends.download(); }, [=] { return ends.arrived(); });
}

Trial copy_pinned(Contender& contender, const Workload& workload) {
  const uint64_t bytes = workload.bytes;
  const BufferId from = contender.allocate(bytes, true);
  const BufferId middle = contender.allocate(bytes, false);
  const BufferId to = contender.allocate(bytes, true);
  std::memcpy(contender.host_pointer(from), workload.plain->new_source(bytes), bytes);
  std::memset(contender.host_pointer(to), 0, bytes);
  return {[=, &contender] {
            contender.copy(from, middle, bytes);
            contender.copy(middle, to, bytes);
          },
          [=, &contender] {
            return std::memcmp(contender.host_pointer(from), contender.host_pointer(to), bytes) ==
                   0;
          },
          2.0 * bytes};
}

void check_moved(ssize_t moved, uint64_t wanted) {
  if (moved != static_cast<ssize_t>(wanted))
    throw std::system_error(errno, std::generic_category(), "cannot use the benchmark's file");
}

// As when a model is loaded: a file of four arrays' size, into many buffers. It has no disk behind
// it, so it is always in the page cache.
template <bool kThroughPinned>
Trial load_file(Contender& contender, const Workload& workload) {
  const uint64_t size = std::min(workload.bytes, 16 * kMebibyte);
  const auto* source = static_cast<const char*>(workload.plain->new_source(workload.bytes));
  const auto part = [=, parts = workload.bytes / size](size_t index) {
    return source + index % parts * size;
  };
  FILE* const opened = fdopen(memfd_create("keel-bench", MFD_CLOEXEC), "w");
  if (!opened) check_moved(-1, 0);
  const std::shared_ptr<FILE> file(opened, std::fclose);
  std::vector<BufferId> buffers(4 * workload.bytes / size);
  for (size_t index = 0; index < buffers.size(); ++index) {
    buffers[index] = contender.allocate(size, false);
    check_moved(write(fileno(opened), part(index), size), size);
  }
  void* const scratch = workload.plain->target();
  const auto pinned = kThroughPinned ? std::optional(contender.allocate(size, true)) : std::nullopt;
  return {
      [=, &contender] { contender.load_file(fileno(file.get()), buffers, size, scratch, pinned); },
      [=, &contender] {
        std::vector<char> expected(size);
        for (size_t index = 0; index < buffers.size(); ++index) {
          check_moved(pread(fileno(file.get()), expected.data(), size, index * size), size);
          contender.download(buffers[index], scratch, size);
          if (std::memcmp(expected.data(), scratch, size) != 0) return false;
        }
        return true;
      },
      static_cast<double>(buffers.size() * size)};
}

// "64", "4kib", "1gib".
std::string size_name(uint64_t bytes) {
  return bytes >= kGibibyte   ? base::concat(bytes / kGibibyte, "gib")
         : bytes >= kMebibyte ? base::concat(bytes / kMebibyte, "mib")
         : bytes >= kKibibyte ? base::concat(bytes / kKibibyte, "kib")
                              : base::concat(bytes);
}

}  // namespace

void Contender::load_file(int descriptor, std::span<const BufferId> targets, uint64_t size,
                          void* plain, std::optional<BufferId> pinned) {
  for (size_t index = 0; index < targets.size(); ++index) {
    check_moved(pread(descriptor, pinned ? host_pointer(*pinned) : plain, size, index * size),
                size);
    pinned ? copy(*pinned, targets[index], size) : upload(plain, targets[index], size);
  }
}

std::vector<Case> copy_cases() {
  // The powers of four, and more sizes where one way of copying gives way to another.
  std::vector<uint64_t> sizes = {128 * kKibibyte, 512 * kKibibyte, 2 * kMebibyte};
  for (uint64_t size = 64; size <= kGibibyte; size *= 4) sizes.push_back(size);
  std::ranges::sort(sizes);

  std::vector<Case> cases;
  for (const uint64_t size : sizes) {
    cases.push_back({"upload_" + size_name(size), Measure::kRate, upload_plain, false, size});
    cases.push_back({"download_" + size_name(size), Measure::kRate, download_plain, false, size});
  }
  cases.push_back({"copy_pinned", Measure::kRate, copy_pinned});
  cases.push_back({"load_file", Measure::kRate, load_file<false>});
  cases.push_back({"load_file_pinned", Measure::kRate, load_file<true>});
  for (Case older : {Case{"upload_pageable", Measure::kRate, upload_plain},
                     Case{"download_pageable", Measure::kRate, download_plain}}) {
    older.only_by_name = true;
    cases.push_back(older);
  }
  return cases;
}

}  // namespace keel::bench
