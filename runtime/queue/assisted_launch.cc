#include "runtime/queue/assisted_launch.h"

#include <cstdio>

#include "runtime/command/arguments.h"
#include "runtime/command/launch.h"
#include "runtime/memory/device_memory.h"
#include "runtime/queue/kernel_output.h"

namespace keel::runtime {
namespace {

// Memory that a kernel and the host both see, with a slot for each call. Every word carries its
// call's number as a stamp, so a slot is complete when all its words have the expected one.
class Mailbox {
 public:
  explicit Mailbox(const Allocation& memory) : words_(reinterpret_cast<uint64_t*>(memory.host)) {}

  // Clears the stamps, which the next launch would take for its own.
  ~Mailbox() {
    std::fill_n(words_, std::min<uint64_t>(served_ + 1, KEEL_SLOTS) * kMailboxSlotWords, 0);
  }

  // False if there was no call to answer.
  bool serve(auto answer_for) {
    uint64_t* const slot = words_ + served_ % KEEL_SLOTS * kMailboxSlotWords;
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

}  // namespace

AssistedLaunch::AssistedLaunch(Work& work, CallbackGate& gate, const ServicesMemory& memory,
                               const Allocation* mailbox)
    : Job(work.checked->kernel->module->physical.assisted_launches),
      work_(work),
      checked_(*work.checked),
      physical_(checked_.kernel->module->physical),
      gate_(gate),
      memory_(memory),
      mailbox_(mailbox) {
  if (!mailbox) return;
  work.indirect.push_back(mailbox->memory);
  work.point_launch_to_contents();
}

void AssistedLaunch::run() {
  const CallbackScope scope(gate_, *cleanup_);
  const ExitGuard exit_guard;
  physical_.check_usable();
  const Staging::Lease lane = DeviceMemory::of(physical_).staging.lease_extra();
  has_run_ ? explain_guard(*lane) : launch(*lane);
}

void AssistedLaunch::launch(Lane& lane) {
  if ((work_.command.launch.grid_memory || checked_.grid_on_host) && read_grid(lane) == 0) return;
  if (checked_.has_services) reset_header(lane);
  lane.start(0, work_.command);
  if (mailbox_) answer_calls(lane);
  lane.wait_for_slot(0, {});
  if (checked_.has_services) report(lane, memory_.lone_header());
}

// Either the launch has written something, or it has not run because of its grid.
void AssistedLaunch::explain_guard(Lane& lane) {
  const uint32_t header = memory_.header_of(work_.command.guard.own);
  const uint32_t used = checked_.has_services ? report(lane, header) : 0;
  if (used == 0 && work_.command.launch.grid_memory) {
    read_grid(lane);
    fail(KEEL_ERROR_INVALID_ARGUMENT, "the grid of ", checked_.kernel->name,
         " was too large when its launch's turn came");
  }
  memory_.restore(lane, header, KEEL_WORD_RECORDS + used);
}

// Gives the number of work-items, as check_grid does.
uint64_t AssistedLaunch::read_grid(Lane& lane) {
  keel_driver_launch_t& launch = work_.command.launch;
  const uint8_t* bytes = checked_.grid_on_host;
  if (!bytes) {
    const Extent extent = {sizeof(launch.grid), 1, 1};
    lane.start_download(
        0, tight_region(std::exchange(launch.grid_memory, nullptr), launch.grid_offset, extent),
        extent);
    bytes = lane.wait_for_slot(0, extent).bytes;
  }
  std::memcpy(launch.grid, bytes, sizeof(launch.grid));
  return check_grid(launch, *checked_.kernel);
}

void AssistedLaunch::reset_header(Lane& lane) {
  const uint32_t header = memory_.lone_header();
  give_services(work_, memory_.allocation(), sizeof(uint32_t) * header,
                sizeof(uint32_t) * ServicesMemory::kLaunchWords);
  memory_.write(
      lane, header, mailbox_ ? KEEL_WORD_RECORDS : KEEL_WORD_TURNS, [&](std::span<uint32_t> words) {
        words[KEEL_WORD_DIMENSIONS] = work_.command.launch.dimensions;
        if (!mailbox_) return;
        std::memcpy(&words[KEEL_WORD_MAILBOX], &mailbox_->address, sizeof(uint64_t));
        // How often a kernel checks for an answer before it gives up. One check takes a nanosecond
        // or two on a CPU, and over a microsecond across a bus.
        words[KEEL_WORD_PATIENCE] = physical_.info.type == KEEL_DRIVER_CPU ? 1 << 25 : 1 << 15;
      });
}

void AssistedLaunch::call_host(uint32_t function, const std::array<uint64_t, 3>& arguments,
                               uint64_t& answer) {
  const keel_status_t status = gate_.may_call_back()
                                   ? call_user("a host call", checked_.call, checked_.user_data,
                                               function, arguments.data(), &answer)
                                   : KEEL_ERROR_CANCELLED;
  if (status != KEEL_OK) {
    fail(as_permanent(status), "host call ", function, " of ", checked_.kernel->name,
         " returned \"", status_name(status), '"');
  }
}

void AssistedLaunch::answer_calls(Lane& lane) {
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
  if (memory_.read(lane, memory_.lone_header(), KEEL_WORD_FAILURE)[KEEL_WORD_UNANSWERED] != 0)
    mailbox.clear_all();
}

// Prints what the launch whose header is at `position` wrote, and throws its failure. Gives how
// many words of records it used.
uint32_t AssistedLaunch::report(Lane& lane, uint32_t position) {
  const std::string& name = checked_.kernel->name;
  const std::span<const uint32_t> fresh = memory_.read(lane, position, KEEL_WORD_TURNS);
  const std::vector<uint32_t> header(fresh.begin(), fresh.end());
  const uint32_t used = std::min<uint32_t>(header[KEEL_WORD_USED], KEEL_RECORD_WORDS);
  if (used > 0) {
    std::string text = format_records(memory_.read(lane, position + KEEL_WORD_RECORDS, used));
    if (header[KEEL_WORD_USED] > used)
      text += base::concat("[", name, " printed more than 1 MiB, and the rest is left out]\n");
    print(text);
  }
  if (call_failure_) throw Failure(*call_failure_);
  if (header[KEEL_WORD_UNANSWERED] != 0) {
    fail(KEEL_ERROR_ABORTED, name,
         mailbox_ ? " gave up waiting for the answer to a host call"
                  : " called the host, but its launch has no function to call");
  }
  if (header[KEEL_WORD_FAILURES] != 0)
    fail(KEEL_ERROR_ASSERT_FAILED, describe_failed_assert(header, name));
  return used;
}

void AssistedLaunch::print(const std::string& text) const {
  if (!checked_.print) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  } else if (gate_.may_call_back()) {
    call_user("a print function", checked_.print, checked_.user_data, text.data(), text.size());
  }
}

}  // namespace keel::runtime
