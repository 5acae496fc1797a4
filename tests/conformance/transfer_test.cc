// Copies and fills, between every kind of place.
#include "tests/conformance/suite.h"

namespace keel::conformance {
namespace {

// Somewhere that a copy can start or end, with the bytes that it should hold.
struct Place {
  std::string name;
  Buffer buffer;  // Null for plain host memory.
  Bytes memory;
  Bytes expected;
};

class Places {
 public:
  // With `everywhere`, also on each other device.
  Places(const Device& device, const Queue& queue, const std::function<Bytes()>& contents,
         bool everywhere)
      : queue_(queue) {
    const auto add = [&](const std::string& name, const auto& allocate) {
      const Bytes bytes = contents();
      Place& place = all.emplace_back(name, allocate(bytes.size()), Bytes(), bytes);
      place.buffer ? queue.write(place.buffer, bytes) : void(place.memory = bytes);
    };
    add("plain", [](uint64_t) { return Buffer(); });
    for (const Device& owner : everywhere ? instance().devices() : std::vector{device}) {
      add(std::string(owner.id()) + " device", [&](uint64_t size) { return owner.allocate(size); });
      add(std::string(owner.id()) + " pinned",
          [&](uint64_t size) { return owner.allocate(size, KEEL_MEMORY_PINNED); });
    }
  }

  // Enqueues `copy`, whose two sides are still to be set, and does it to the expected bytes.
  void copy(Place& from, Place& to, keel_copy_t copy) const {
    const auto pitches = [&](const uint64_t(&given)[2]) {
      const uint64_t row = given[0] ? given[0] : copy.extent[0];
      return std::pair(row, given[1] ? given[1] : row * copy.extent[1]);
    };
    const auto [from_row, from_slice] = pitches(copy.source_pitch);
    const auto [to_row, to_slice] = pitches(copy.target_pitch);
    for (uint64_t slice = 0; slice < copy.extent[2]; ++slice) {
      for (uint64_t row = 0; row < copy.extent[1]; ++row) {
        std::memcpy(&to.expected[copy.target_offset + row * to_row + slice * to_slice],
                    &from.expected[copy.source_offset + row * from_row + slice * from_slice],
                    copy.extent[0]);
      }
    }
    copy.struct_size = sizeof(copy);
    copy.dimensions = 3;
    copy.source = from.buffer.get();
    copy.source_memory = from.buffer ? nullptr : from.memory.data();
    copy.target = to.buffer.get();
    copy.target_memory = to.buffer ? nullptr : to.memory.data();
    queue_.enqueue(copy);
  }

  testing::AssertionResult is_right(const Place& place) const {
    queue_.finish();
    return same(place.buffer ? queue_.read<uint8_t>(place.buffer) : place.memory, place.expected);
  }

  // Between every two places, and within each.
  void copy_everywhere(const keel_copy_t& shape) {
    for (Place& from : all) {
      for (Place& to : all) {
        copy(from, to, shape);
        ASSERT_TRUE(is_right(to)) << from.name << " to " << to.name << ", " << shape.extent[0]
                                  << " x " << shape.extent[1] << " x " << shape.extent[2];
      }
    }
  }

  std::vector<Place> all;

 private:
  const Queue& queue_;
};

TEST_P(Conformance, CopiesGoBetweenAllPlacesAtAnyAlignment) {
  Places places(device, queue, [&] { return random_bytes(300'000); }, true);
  for (const uint64_t size : {1, 4093, 140'001}) {
    places.copy_everywhere(
        {.source_offset = size % 7, .target_offset = 150'001, .extent = {size, 1, 1}});
  }
}

TEST_P(Conformance, BoxesGoBetweenAllPlacesWithAnyPitches) {
  Places places(device, queue, [&] { return random_bytes(400'000); }, true);
  for (keel_copy_t shape : std::vector<keel_copy_t>{
           {.extent = {13, 9, 1}, .source_pitch = {31}, .target_pitch = {17}},
           {.extent = {64, 5, 4}, .source_pitch = {128, 1024}, .target_pitch = {}},
           {.extent = {7, 3, 5}, .source_pitch = {9, 100}, .target_pitch = {8, 23}},
           {.extent = {16, 4, 3}, .source_pitch = {16, 70}, .target_pitch = {16, 64}},
           {.extent = {301, 50, 6}, .source_pitch = {400}, .target_pitch = {303, 20'000}}}) {
    shape.source_offset = 29;
    shape.target_offset = 200'010;
    places.copy_everywhere(shape);
  }
}

TEST_P(Conformance, InterleavedRowsOfOneBufferDoNotOverlap) {
  Places places(device, queue, [&] { return random_bytes(1000); }, false);
  places.copy_everywhere(
      {.target_offset = 10, .extent = {10, 40, 1}, .source_pitch = {20}, .target_pitch = {20}});
}

TEST_P(Conformance, LargeCopiesArePipelinedInOrder) {
  constexpr uint64_t kSize = 11'000'003;
  Places places(device, queue, [&] { return random_bytes(kSize + 100); }, true);
  // The host, each device's own memory in turn, and the host again.
  std::vector<Place*> route = {&places.all[0]};
  for (size_t index = 1; index < places.all.size(); index += 2) route.push_back(&places.all[index]);
  route.push_back(&places.all[0]);
  for (const keel_copy_t& shape : std::vector<keel_copy_t>{
           {.source_offset = 7, .target_offset = 2, .extent = {kSize, 1, 1}},
           {.extent = {9000, 300, 3}, .source_pitch = {9001}, .target_pitch = {9100}}}) {
    for (size_t step = 1; step < route.size(); ++step)
      places.copy(*route[step - 1], *route[step], shape);
  }
  for (const Place* place : route) EXPECT_TRUE(places.is_right(*place)) << place->name;
}

// On both sides of each size at which one way of copying gives way to the next, and several at
// once.
TEST_P(Conformance, PlainCopiesOfEverySizeArrive) {
  constexpr uint64_t kMebibyte = 1 << 20;
  const Bytes source = random_bytes(17 * kMebibyte);
  const Buffer there = device.allocate(source.size());
  for (const uint64_t limit : {kMebibyte / 16, kMebibyte / 2, kMebibyte, 16 * kMebibyte}) {
    for (const uint64_t size : {limit / 3, limit, limit + 1}) {
      const uint64_t count = std::min<uint64_t>(5, source.size() / size);
      const uint64_t start = size % 61;
      Bytes back(count * size);
      for (uint64_t at = 0; at < back.size(); at += size)
        queue.copy(&source[start + at], there.view(at, size), size);
      for (uint64_t at = 0; at < back.size(); at += size)
        queue.copy(there.view(at, size), &back[at], size);
      queue.finish();
      EXPECT_EQ(std::memcmp(back.data(), &source[start], back.size()), 0) << size;
    }
  }
}

TEST_P(Conformance, PlainMemoryIsReadWhenTheCopyRuns) {
  for (const size_t count : {10, 100'000, 300'000}) {
    const Signal gate = Signal::create();
    Words source(count, kPoison);
    Words middle(count, kPoison);
    const Buffer first = poisoned(count);
    const Buffer second = poisoned(count);
    queue.wait(gate, 1);
    queue.copy(source.data(), first, 4 * count);
    queue.copy(first, middle.data(), 4 * count);
    queue.copy(middle.data(), second, 4 * count);
    std::ranges::copy(random_words(count), source.begin());
    gate.raise(1);
    EXPECT_TRUE(holds(second, source));
  }
}

TEST_P(Conformance, FillsTakeEveryPatternAndTouchNothingElse) {
  for (const keel_memory_kind_t kind : {KEEL_MEMORY_DEVICE, KEEL_MEMORY_PINNED}) {
    Bytes expected = random_bytes(50'000);
    const Buffer buffer = upload(expected, kind);
    for (const uint32_t size : {1, 2, 4, 8, 16}) {
      for (const auto& [start, count] : {std::pair(1, 1), {3, 2}, {5, 3001}, {16, 256}}) {
        const Bytes pattern = random_bytes(size);
        queue.enqueue(keel_fill_t{sizeof(keel_fill_t), size, pattern.data(), buffer.get(),
                                  uint64_t{size} * start, uint64_t{size} * count});
        for (int index = 0; index < count; ++index)
          std::ranges::copy(pattern, &expected[(start + index) * size]);
        ASSERT_TRUE(same(queue.read<uint8_t>(buffer), expected))
            << size << " x " << count << " at " << start;
      }
    }
  }
}

}  // namespace
}  // namespace keel::conformance
