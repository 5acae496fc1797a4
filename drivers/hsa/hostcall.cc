#include "drivers/hsa/hostcall.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>

#include "base/blocked_signals.h"
#include "drivers/hsa/device.h"
#include "drivers/hsa/device_printf.h"

namespace keel::hsa {
namespace {

struct Header {
  uint64_t next;
  uint64_t lanes;  // A bit for each that calls.
  uint32_t service;
  uint32_t is_waiting;
};

using Payload = std::array<std::array<uint64_t, 8>, 64>;

// A link in a stack is a packet's index, with a count of its uses in the bits above. 0 is the end.
struct Buffer {
  Header* headers;
  Payload* payloads;
  hsa_signal_t doorbell;
  uint64_t free_stack;
  uint64_t ready_stack;
  uint64_t index_mask;
};

enum : uint32_t { kCallFunction = 1, kPrintf = 2, kDeviceMemory = 3 };

// The first word of each part of a message.
constexpr uint64_t kBegins = 1;
constexpr uint64_t kEnds = 2;
constexpr int kLengthShift = 5;
constexpr int kNumberShift = 8;

constexpr size_t kMostMessageWords = 1 << 17;

// Kernels count on a free packet, so there is one for each wave that the GPU can hold.
uint64_t count_packets(const Device& device) {
  return std::bit_ceil(device.info.compute_units *
                       read_info(device.agent, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU));
}

Buffer& buffer_in(const Memory& memory) { return *static_cast<Buffer*>(memory.info.host_pointer); }
Header* headers_in(const Memory& memory) {
  return reinterpret_cast<Header*>(&buffer_in(memory) + 1);
}
Payload* payloads_in(const Memory& memory, uint64_t packets) {
  return reinterpret_cast<Payload*>(headers_in(memory) + packets);
}

}  // namespace

Hostcalls::Hostcalls(Device& device)
    : device_(device),
      packet_count_(count_packets(device)),
      memory_(Memory::allocate(device, device.pools.fine_grained,
                               sizeof(Buffer) + packet_count_ * (sizeof(Header) + sizeof(Payload)),
                               true)),
      doorbell_("create a signal",
                [](auto* out) { return api().hsa_signal_create(1, 0, nullptr, out); }) {
  Header* const headers = headers_in(*memory_);
  uint64_t top = 0;
  for (uint64_t index = 0; index < packet_count_; ++index) {
    headers[index] = {.next = top};
    top = packet_count_ + index;
  }
  buffer_in(*memory_) = {.headers = headers,
                         .payloads = payloads_in(*memory_, packet_count_),
                         .doorbell = doorbell_.get(),
                         .free_stack = top,
                         .index_mask = packet_count_ - 1};
  const base::AsynchronousSignalsBlocked blocked;
  listener_ = std::thread([this] { listen(); });
}

Hostcalls::~Hostcalls() {
  stopping_ = true;
  api().hsa_signal_store_screlease(doorbell_.get(), 0);
  listener_.join();
}

// A wave that gets no answer never ends, so a failure here loses the device.
void Hostcalls::listen() noexcept {
  for (hsa_signal_value_t rung = 1; !stopping_;) {
    rung = api().hsa_signal_wait_scacquire(doorbell_.get(), HSA_SIGNAL_CONDITION_NE, rung,
                                           UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
    try {
      answer_ready_packets();
    } catch (...) {
      return device_.scheduler.lose(base::current_failure());
    }
  }
}

void Hostcalls::answer_ready_packets() {
  uint64_t link = std::atomic_ref(buffer_in(*memory_).ready_stack).exchange(0);
  for (uint64_t count = 0; link != 0; ++count) {
    if (count == packet_count_) {
      base::fail(KEEL_ERROR_DEVICE_LOST, "a kernel has damaged the hostcall buffer");
    }
    const uint64_t index = link % packet_count_;
    Header& header = headers_in(*memory_)[index];
    link = header.next;
    for (uint64_t lanes = header.lanes; lanes != 0; lanes &= lanes - 1) {
      answer(header.service, payloads_in(*memory_, packet_count_)[index][std::countr_zero(lanes)]);
    }
    if (header.service == kPrintf) std::fflush(stdout);
    std::atomic_ref(header.is_waiting).store(0, std::memory_order_release);
  }
}

void Hostcalls::answer(uint32_t service, Words words) {
  if (service == kPrintf) {
    continue_message(words);
  } else if (service == kDeviceMemory && words[0] == 0) {
    words[0] = device_.heap.allocate(words[1]);
  } else if (service == kDeviceMemory) {
    if (device_.heap.free(words[0])) return;
    base::fail(KEEL_ERROR_DEVICE_LOST, "a kernel freed ", base::hex(words[0]),
               ", which is not from its malloc or was freed before");
  } else if (service == kCallFunction) {
    std::array<uint64_t, 2> results{};
    reinterpret_cast<void (*)(uint64_t*, const uint64_t*)>(words[0])(results.data(), &words[1]);
    std::ranges::copy(results, words.begin());
  } else {
    base::fail(KEEL_ERROR_DEVICE_LOST, "a kernel called the host for service ", service,
               ", which Keel does not provide",
               service == 4 ? ". That is AddressSanitizer's." : "");
  }
}

// The answer to each part is the first word of the next, and to the last what printf returns.
void Hostcalls::continue_message(Words words) {
  if (words[0] & kBegins) {
    messages_[++last_message_];
    words[0] = (words[0] & 0xff & ~kBegins) | last_message_ << kNumberShift;
  }
  const auto found = messages_.find(words[0] >> kNumberShift);
  if (found == messages_.end()) {
    base::fail(KEEL_ERROR_DEVICE_LOST, "a kernel went on with a printf that it had not begun");
  }
  std::vector<uint64_t>& message = found->second;
  const auto part = words.subspan(1, words[0] >> kLengthShift & 7);
  if (message.size() < kMostMessageWords) message.insert(message.end(), part.begin(), part.end());
  if (!(words[0] & kEnds)) return;
  words[0] = print(message);
  messages_.erase(found);
}

// The first word is 0 for standard output, and 1 for standard error, where an assert writes.
uint64_t Hostcalls::print(std::span<const uint64_t> message) {
  if (message.empty() || message[0] > 1) return -1;
  const std::string text = format_printf(message.subspan(1));
  if (message[0] == 1) device_.scheduler.set_last_complaint(text);
  std::fwrite(text.data(), 1, text.size(), message[0] == 1 ? stderr : stdout);
  return text.size();
}

}  // namespace keel::hsa
