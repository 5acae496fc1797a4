#include "runtime/queue/assisted_launch.h"

#include <cstdio>

#include "keel/kernel.h"
#include "runtime/command/arguments.h"
#include "runtime/memory/device_memory.h"
#include "runtime/queue/kernel_output.h"

namespace keel::runtime {
namespace {

constexpr uint64_t kWord = sizeof(uint32_t);
constexpr uint64_t kServicesBytes = kWord * (KEEL_WORD_RECORDS + KEEL_RECORD_WORDS);
constexpr uint64_t kSlotWords = 16;
constexpr uint64_t kMailboxBytes = KEEL_SLOTS * kSlotWords * sizeof(uint64_t);

keel_driver_region_t region_of(const Buffer& buffer, uint64_t offset, uint64_t size) {
  return tight_region(buffer.allocation->memory, buffer.allocation->offset + buffer.offset + offset,
                      {size, 1, 1});
}

// Valid until the lane's next use.
std::span<const uint32_t> read_words(Lane& lane, const Buffer& buffer, uint64_t offset,
                                     uint64_t count) {
  lane.start_download(0, region_of(buffer, offset, kWord * count), {kWord * count, 1, 1});
  return {reinterpret_cast<const uint32_t*>(lane.wait_for_slot(0, {}).bytes), count};
}

// Memory that a kernel and the host both see, with a slot for each call. Every word carries its
// call's number as a stamp, so a slot is complete when all its words have the expected one.
class Mailbox {
 public:
  explicit Mailbox(const Buffer& memory)
      : words_(reinterpret_cast<uint64_t*>(memory.allocation->host)) {}

  // Clears the stamps, which the next launch would take for its own.
  ~Mailbox() { std::fill_n(words_, std::min<uint64_t>(served_ + 1, KEEL_SLOTS) * kSlotWords, 0); }

  // False if there was no call to answer.
  bool serve(auto answer_for) {
    uint64_t* const slot = words_ + served_ % KEEL_SLOTS * kSlotWords;
    const uint64_t stamp = (served_ + 1) << 32;
    std::array<uint64_t, 7> halves{};
    for (size_t index = 0; index < halves.size(); ++index) {
      halves[index] = std::atomic_ref(slot[index]).load(std::memory_order_acquire) - stamp;
      if (halves[index] > UINT32_MAX) return false;
    }
    const uint64_t answer =
        answer_for(halves[0], std::array{halves[1] | halves[2] << 32, halves[3] | halves[4] << 32,
                                         halves[5] | halves[6] << 32});
    std::atomic_ref(slot[8]).store(stamp | (answer & UINT32_MAX), std::memory_order_release);
    std::atomic_ref(slot[9]).store(stamp | answer >> 32, std::memory_order_release);
    ++served_;
    return true;
  }

  void clear_all() { served_ = std::max<uint64_t>(served_, KEEL_SLOTS); }

 private:
  uint64_t* const words_;
  uint64_t served_ = 0;
};

class AssistedLaunch final : public Job {
 public:
  AssistedLaunch(Queue& queue, const Launch& launch)
      : Job(queue.physical.assisted_launches),
        physical_(queue.physical),
        gate_(queue.device().instance),
        kernel_(&launch.kernel()) {
    const Extensions extensions = launch.extensions();
    keel_launch_t desc = launch.desc();
    if (extensions.indirect) take_grid(*extensions.indirect, desc);
    std::vector<keel_argument_t> arguments;
    std::vector<keel_buffer_t*> indirect;
    if (extensions.services || kernel_->variant.wants_services) {
      services_ = extensions.services.value_or(keel_launch_services_t{});
      add_services(queue, desc, arguments, indirect);
    }
    work_.queue = queue.id();
    Launch(&desc, physical_).record(work_);
    work_.take_references();
  }

  // Enables the user's clean-up. Called only when the enqueue can no longer fail.
  void arm() { cleanup_->arm(services_.cleanup, services_.user_data); }

  void run() override {
    const CallbackScope scope(gate_, *cleanup_);
    const ExitGuard exit_guard;
    physical_.check_usable();
    const Staging::Lease lane = DeviceMemory::of(physical_).staging.lease_extra();
    if (grid_) read_grid(*lane);
    if (work_.command.type == KEEL_DRIVER_NOTHING) return;
    if (block_) reset_block(*lane);
    lane->start(0, work_.command);
    if (mailbox_) answer_calls(*lane);
    lane->wait_for_slot(0, {});
    if (block_) report(*lane);
  }

 private:
  void take_grid(const keel_launch_indirect_t& indirect, keel_launch_t& desc) {
    Buffer& buffer = Buffer::from(indirect.buffer);
    buffer.check_belongs_to(physical_, "the buffer with the grid");
    buffer.check_range(indirect.offset, sizeof(desc.grid), "the grid");
    grid_ = make_ref<Buffer>(*buffer.device, buffer.allocation, sizeof(desc.grid));
    grid_->offset = buffer.offset + indirect.offset;
    // Otherwise releasing `grid_` would let the pool reuse the memory early.
    buffer.allocation->note_use_by(kNoQueue);
    desc.dimensions = 3;
    const std::optional<keel_launch_cluster_t> cluster = read_extensions(desc).cluster;
    for (int axis = 0; axis < 3; ++axis)
      desc.grid[axis] = cluster ? std::max(cluster->size[axis], 1u) : 1;
  }

  void add_services(Queue& queue, keel_launch_t& desc, std::vector<keel_argument_t>& arguments,
                    std::vector<keel_buffer_t*>& indirect) {
    if (desc.packed)
      fail(KEEL_ERROR_UNSUPPORTED,
           "a kernel with services takes its arguments one by one, not packed");
    if (desc.argument_count + 1 != kernel_->variant.slots.size() &&
        kernel_->variant.binding_count == 0) {
      fail(KEEL_ERROR_INVALID_ARGUMENT, kernel_->name, " has ", kernel_->variant.slots.size(),
           " parameters, of which Keel gives the last, but ", desc.argument_count,
           " arguments are given");
    }
    block_ = queue.memory().scratch_buffer(KEEL_MEMORY_DEVICE, kServicesBytes);
    for (uint32_t index = 0; index < desc.argument_count; ++index)
      arguments.push_back(read_argument(desc, index));
    arguments.push_back({.kind = KEEL_ARGUMENT_BUFFER, .buffer = block_->handle()});
    desc.arguments = arguments.data();
    desc.argument_count = arguments.size();
    desc.argument_size = sizeof(keel_argument_t);
    if (!services_.call) return;
    if (!physical_.has(KEEL_DRIVER_FINE_GRAINED_MEMORY))
      fail(KEEL_ERROR_UNSUPPORTED, physical_.id, " lacks the capability \"host_calls\"");
    mailbox_ = queue.memory().scratch_buffer(KEEL_MEMORY_FINE_GRAINED, kMailboxBytes);
    if (desc.indirect_count > 0) {
      indirect.assign(&required(desc.indirect_buffers, "the array of indirect buffers"),
                      desc.indirect_buffers + desc.indirect_count);
    }
    indirect.push_back(mailbox_->handle());
    desc.indirect_buffers = indirect.data();
    desc.indirect_count = indirect.size();
  }

  void read_grid(Lane& lane) {
    keel_driver_launch_t& launch = work_.command.launch;
    const Allocation& allocation = *grid_->allocation;
    const void* words = allocation.memory
                            ? static_cast<const void*>(read_words(lane, *grid_, 0, 3).data())
                            : allocation.host + grid_->offset;
    std::memcpy(launch.grid, words, sizeof(launch.grid));
    if (check_grid(launch, *kernel_) == 0) work_.command.type = KEEL_DRIVER_NOTHING;
  }

  void reset_block(Lane& lane) {
    const uint64_t count = mailbox_ ? KEEL_WORD_RECORDS : KEEL_WORD_FAILURE;
    auto* words = reinterpret_cast<uint32_t*>(lane.wait_for_slot(1, {}).bytes);
    std::fill_n(words, count, 0);
    words[KEEL_WORD_DIMENSIONS] = work_.command.launch.dimensions;
    if (mailbox_) {
      std::memcpy(&words[KEEL_WORD_MAILBOX], &mailbox_->allocation->address, sizeof(uint64_t));
      // How often a kernel checks for an answer before it gives up. One check takes a nanosecond or
      // two on a CPU, and over a microsecond across a bus.
      words[KEEL_WORD_PATIENCE] = physical_.info.type == KEEL_DRIVER_CPU ? 1 << 25 : 1 << 15;
    }
    lane.start_upload(1, region_of(*block_, 0, kWord * count), {kWord * count, 1, 1});
  }

  void call_host(uint32_t function, const std::array<uint64_t, 3>& arguments, uint64_t& answer) {
    const keel_status_t status = gate_.may_call_back()
                                     ? call_user("a host call", services_.call, services_.user_data,
                                                 function, arguments.data(), &answer)
                                     : KEEL_ERROR_CANCELLED;
    if (status != KEEL_OK) {
      fail(as_permanent(status), "host call ", function, " of ", kernel_->name, " returned \"",
           status_name(status), '"');
    }
  }

  void answer_calls(Lane& lane) {
    Mailbox mailbox(*mailbox_);
    const auto answer_for = [&](uint32_t function, const std::array<uint64_t, 3>& arguments) {
      uint64_t answer = 0;
      try {
        if (!call_failure_) call_host(function, arguments, answer);
      } catch (...) {
        call_failure_ = base::current_failure();  // The kernel must still get to its end.
      }
      return answer;
    };
    // Polling the device takes as long as answering a call, so it is only done in a pause.
    for (Time served_at = now(), polled_at = served_at;;) {
      const bool served = mailbox.serve(answer_for);
      const Time time = now();
      if (served) served_at = polled_at = time;
      if (time - polled_at > 20 * kMicrosecond) {
        if (lane.has_finished(0)) break;
        polled_at = time;
      }
      time - served_at < physical_.spin_time()
          ? base::spin_pause(time - served_at)
          : base::sleep_for(base::poll_interval(time - served_at));
    }
    if (read_words(lane, *block_, 0, KEEL_WORD_FAILURE)[KEEL_WORD_UNANSWERED] != 0)
      mailbox.clear_all();
  }

  void report(Lane& lane) {
    const std::span<const uint32_t> fresh = read_words(lane, *block_, 0, KEEL_WORD_TURNS);
    const std::vector<uint32_t> header(fresh.begin(), fresh.end());
    if (const uint32_t used = header[KEEL_WORD_USED]; used > 0) {
      std::string text = format_records(read_words(lane, *block_, kWord * KEEL_WORD_RECORDS,
                                                   std::min<uint32_t>(used, KEEL_RECORD_WORDS)));
      if (used > KEEL_RECORD_WORDS)
        text += base::concat("[", kernel_->name,
                             " printed more than 1 MiB, and the rest is left out]\n");
      print(text);
    }
    if (call_failure_) throw Failure(*call_failure_);
    if (header[KEEL_WORD_UNANSWERED] != 0) {
      fail(KEEL_ERROR_ABORTED, kernel_->name,
           mailbox_ ? " gave up waiting for the answer to a host call"
                    : " called the host, but its launch has no function to call");
    }
    if (header[KEEL_WORD_FAILURES] != 0)
      fail(KEEL_ERROR_ASSERT_FAILED, describe_failed_assert(header, kernel_->name));
  }

  void print(const std::string& text) const {
    if (!services_.print) {
      std::fwrite(text.data(), 1, text.size(), stdout);
      std::fflush(stdout);
    } else if (gate_.may_call_back()) {
      call_user("a print function", services_.print, services_.user_data, text.data(), text.size());
    }
  }

  PhysicalDevice& physical_;
  CallbackGate& gate_;
  const Ref<Kernel> kernel_;
  const Ref<Cleanup> cleanup_ = make_ref<Cleanup>(gate_);
  Work work_;
  Ref<Buffer> grid_;
  keel_launch_services_t services_{};
  Ref<Buffer> block_;
  Ref<Buffer> mailbox_;
  std::optional<Failure> call_failure_;
};

}  // namespace

uint64_t enqueue_with_host(Queue& queue, const Launch& launch) {
  const auto job = make_ref<AssistedLaunch>(queue, launch);
  return queue.enqueue([&](Operation& operation) {
    operation.set_job(launch.kernel().name, job);
    job->arm();
  });
}

}  // namespace keel::runtime
