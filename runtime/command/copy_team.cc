#include "runtime/command/copy_team.h"

#include <atomic>
#include <vector>

#include "runtime/command/pieces.h"

namespace keel::runtime {

class CopyTeam::Shared final : public RefCounted {
 public:
  Shared(const PhysicalDevice& physical, uint64_t helpers)
      : physical_(physical), helpers_(helpers) {}

  void start(TaskGroup& group) noexcept {
    for (Helper& helper : helpers_) {
      helper.shared = Ref(this);
      group.post(helper);
    }
  }

  void dismiss() { dismissed_ = true; }

  void copy(const HostBox& source, const HostBox& target, const Extent& extent, Reader reader) {
    box_ = {source, target, reader, Pieces(extent, kPartBytes), offered_};
    const uint64_t end = offered_ += box_.parts.count();
    work_until([&] { return copied_ == end; });
  }

 private:
  static constexpr uint64_t kPartBytes = 64 * base::kKibibyte;

  struct Helper final : Task {
    void run() noexcept override {
      const Ref<Shared> team = std::move(shared);
      const base::RunOn nearby = team->physical_.run_nearby(team->helpers_.size() + 1);
      team->work_until([&] { return team->dismissed_ || is_exiting(); });
    }

    Ref<Shared> shared;
  };

  struct Box {
    HostBox source;
    HostBox target;
    Reader reader;
    Pieces parts;
    uint64_t first_part;
  };

  void work_until(auto is_over) {
    for (Time idle_since = now(); !is_over();) {
      uint64_t part = taken_;
      if (part < offered_ && taken_.compare_exchange_weak(part, part + 1)) {
        copy_part(part);
        idle_since = now();
      } else if (const Time idle = now() - idle_since; idle < physical_.spin_time()) {
        base::spin_pause(idle);
      } else {
        base::sleep_for(base::poll_interval(idle));
      }
    }
  }

  void copy_part(uint64_t part) {
    const auto [position, extent] = box_.parts[part - box_.first_part];
    copy_box(box_.source.from(position), box_.target.from(position), extent, box_.reader);
    ++copied_;
  }

  const PhysicalDevice& physical_;
  std::vector<Helper> helpers_;
  Box box_{};  // It changes only while every part that was offered has been copied.
  // These count parts, over all boxes.
  std::atomic<uint64_t> offered_{0};
  std::atomic<uint64_t> taken_{0};
  std::atomic<uint64_t> copied_{0};
  std::atomic<bool> dismissed_{false};
};

CopyTeam::CopyTeam(PhysicalDevice& physical, uint64_t helpers) {
  if (helpers == 0) return;
  shared_ = make_ref<Shared>(physical, helpers);
  shared_->start(physical.copy_helpers);
}

CopyTeam::~CopyTeam() {
  if (shared_) shared_->dismiss();
}

void CopyTeam::copy(const HostBox& source, const HostBox& target, const Extent& extent,
                    Reader reader) {
  shared_ ? shared_->copy(source, target, extent, reader)
          : copy_box(source, target, extent, reader);
}

}  // namespace keel::runtime
