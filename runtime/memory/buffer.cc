#include "runtime/memory/buffer.h"

#include "runtime/memory/growable.h"

namespace keel::runtime {
namespace {

class HeldUntilPoint final : public Listener {
 public:
  explicit HeldUntilPoint(Ref<Allocation> allocation) : allocation_(std::move(allocation)) {
    if (allocation_->is_growable) lease_ = Growable::from(*allocation_).lease();
  }

 private:
  void notify() noexcept override { delete this; }

  Ref<Allocation> allocation_;
  Growable::Lease lease_;
};

}  // namespace

Buffer::~Buffer() {
  if (!whole_ && allocation->is_shared()) allocation->note_released();
}

Ref<Buffer> Buffer::view(uint64_t start, uint64_t length) {
  check_range(start, length, "the view");
  auto view = make_ref<Buffer>(*device, allocation, length);
  view->offset = offset + start;
  view->whole_ = whole_ ? whole_ : Ref(this);
  return view;
}

void Buffer::retain_until(Signal& signal, uint64_t value) const {
  allocation->note_use_by(kNoQueue);
  auto* held = new HeldUntilPoint(allocation);
  if (!signal.subscribe(*held, value)) delete held;
}

}  // namespace keel::runtime
