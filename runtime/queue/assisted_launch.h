// The host's part in a launch with an indirect grid, or with the services of keel/kernel.h, which
// are printf, assert and calls to the host.
//
// Where it can, such a launch goes in a batch like any other: see guard.h. The host then only has a
// part if the launch reports something. Otherwise the whole launch is a job. Its worker thread
// reads the grid, sends the launch through a staging lane, answers its calls, and reads what it
// wrote.
#pragma once

#include "runtime/object/callbacks.h"
#include "runtime/queue/operation.h"
#include "runtime/queue/services_memory.h"

namespace keel::runtime {

class AssistedLaunch final : public Job {
 public:
  // `work` is the job's own operation. `mailbox` is for host calls, and may be null.
  AssistedLaunch(Work& work, CallbackGate& gate, const ServicesMemory& memory,
                 const Allocation* mailbox);

  // For a launch that has run in a batch, and has set the guard.
  void only_report() { has_run_ = true; }
  // Enables the user's clean-up. Called only when the enqueue can no longer fail.
  void arm(keel_cleanup_t cleanup) { cleanup_->arm(cleanup, checked_.user_data); }

 private:
  void run() override;
  void launch(Lane& lane);
  void explain_guard(Lane& lane);
  uint64_t read_grid(Lane& lane);
  void reset_header(Lane& lane);
  void call_host(uint32_t function, const std::array<uint64_t, 3>& arguments, uint64_t& answer);
  void answer_calls(Lane& lane);
  uint32_t report(Lane& lane, uint32_t position);
  void print(const std::string& text) const;

  Work& work_;
  const Checked checked_;
  PhysicalDevice& physical_;
  CallbackGate& gate_;
  const ServicesMemory& memory_;
  const Allocation* const mailbox_;
  const Ref<Cleanup> cleanup_ = make_ref<Cleanup>(gate_);
  bool has_run_ = false;
  std::optional<Failure> call_failure_;
};

}  // namespace keel::runtime
