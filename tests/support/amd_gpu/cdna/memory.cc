// The memory instructions: SMEM, DS, FLAT with its global and scratch forms, and MUBUF.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "tests/support/amd_gpu/cdna/instruction.h"
#include "tests/support/amd_gpu/machine.h"

namespace keel::amd_gpu::cdna {
namespace {

enum class Atomic {
  // In the order of the FLAT and MUBUF opcodes.
  kSwap,
  kCompareSwap,
  kAdd,
  kSubtract,
  kSignedMin,
  kUnsignedMin,
  kSignedMax,
  kUnsignedMax,
  kAnd,
  kOr,
  kXor,
  kIncrement,
  kDecrement,
  kFloatAdd,
  kFloatMin,
  kFloatMax,
};

// What moves between one lane's registers and its place in memory.
struct Transfer {
  uint32_t words() const { return (size + 3) / 4; }

  Access access = Access::kLoad;
  uint32_t size = 0;
  bool sign_extend = false;
  std::optional<uint32_t> half;  // Which half of the register; the other stays.
  Atomic atomic = Atomic::kSwap;
  bool returns = false;
  bool coherent = false;
  uint32_t data = 0;
  uint32_t compare = 0;
  uint32_t destination = 0;
};

// Scratch memory interleaves the lanes' words, so those of one lane lie apart.
struct Place {
  std::byte* bytes;
  uint32_t word_stride = 4;
};

template <typename T>
T apply(Atomic atomic, T old, T data, T compare) {
  using Signed = std::make_signed_t<T>;
  using Float = std::conditional_t<sizeof(T) == 4, float, double>;
  const auto old_float = std::bit_cast<Float>(old);
  const auto data_float = std::bit_cast<Float>(data);
  // clang-format off
  switch (atomic) {
    case Atomic::kSwap:        return data;
    case Atomic::kCompareSwap: return old == compare ? data : old;
    case Atomic::kAdd:         return old + data;
    case Atomic::kSubtract:    return old - data;
    case Atomic::kSignedMin:   return std::min<Signed>(old, data);
    case Atomic::kUnsignedMin: return std::min(old, data);
    case Atomic::kSignedMax:   return std::max<Signed>(old, data);
    case Atomic::kUnsignedMax: return std::max(old, data);
    case Atomic::kAnd:         return old & data;
    case Atomic::kOr:          return old | data;
    case Atomic::kXor:         return old ^ data;
    case Atomic::kIncrement:   return old >= data ? 0 : old + 1;
    case Atomic::kDecrement:   return old == 0 || old > data ? data : old - 1;
    case Atomic::kFloatAdd:    return std::bit_cast<T>(old_float + data_float);
    case Atomic::kFloatMin:    return std::bit_cast<T>(std::fmin(old_float, data_float));
    case Atomic::kFloatMax:    return std::bit_cast<T>(std::fmax(old_float, data_float));
  }
  // clang-format on
  return old;
}

// The value of one or two vector registers, for use as an address or an atomic operand.
uint64_t read_lane(const Wave& wave, uint32_t index, uint32_t lane, bool wide) {
  if ((wave.poisoned_lanes[index] | wave.poisoned_lanes[index + wide]) >> lane & 1) {
    report_poison(wave, 'v', index);
  }
  return wave.vectors[index][lane] | (wide ? uint64_t{wave.vectors[index + 1][lane]} << 32 : 0);
}

void write_lane(Wave& wave, uint32_t index, uint32_t lane, uint32_t value, bool poisoned) {
  wave.vectors[index][lane] = value;
  (wave.poisoned_lanes[index] &= ~(uint64_t{1} << lane)) |= uint64_t{poisoned} << lane;
}

// Whether the whole word around `bytes` is poison. It may reach past the caller's own object.
[[gnu::no_sanitize_address]] bool in_poisoned_word(const std::byte* bytes) {
  return *reinterpret_cast<const uint32_t*>(reinterpret_cast<uint64_t>(bytes) & -4) == kPoison;
}

void load_part(Wave& wave, const Transfer& transfer, uint32_t lane, const std::byte* bytes) {
  uint32_t value = std::to_integer<uint32_t>(bytes[0]);
  if (transfer.size == 2) value |= std::to_integer<uint32_t>(bytes[1]) << 8;
  if (transfer.sign_extend) value = signed_bits(value, 0, 8 * transfer.size);
  if (transfer.half) {
    const uint32_t shift = 16 * *transfer.half;
    const uint32_t kept = wave.vectors[transfer.destination][lane] & ~(0xffffu << shift);
    value = kept | (value & 0xffff) << shift;
  }
  // One written byte matches the poison too often to tell.
  write_lane(wave, transfer.destination, lane, value,
             transfer.size == 2 && !transfer.half && in_poisoned_word(bytes));
}

template <typename T>
void update(Wave& wave, const Transfer& transfer, uint32_t lane, std::byte* bytes) {
  if (reinterpret_cast<uint64_t>(bytes) % sizeof(T) != 0) report("misaligned atomic access");
  constexpr bool kWide = sizeof(T) == 8;
  const bool compares = transfer.atomic == Atomic::kCompareSwap;
  const T data = read_lane(wave, transfer.data, lane, kWide);
  const T compare = compares ? read_lane(wave, transfer.compare, lane, kWide) : 0;
  std::atomic_ref<T> target(*reinterpret_cast<T*>(bytes));
  T old = target.load();
  if (static_cast<uint32_t>(old) == kPoison && transfer.atomic != Atomic::kSwap) {
    report("poisoned value: an atomic operation on memory that nobody wrote");
  }
  while (!target.compare_exchange_weak(old, apply(transfer.atomic, old, data, compare))) {
  }
  for (uint32_t word = 0; transfer.returns && word < transfer.words(); ++word) {
    write_lane(wave, transfer.destination + word, lane, uint64_t{old} >> 32 * word, false);
  }
}

[[gnu::always_inline]] inline void move(Wave& wave, const Transfer& transfer, uint32_t lane,
                                        Place place) {
  if (transfer.access == Access::kAtomic) {
    (transfer.size == 4 ? update<uint32_t> : update<uint64_t>)(wave, transfer, lane, place.bytes);
  } else if (transfer.size < 4 && transfer.access == Access::kLoad) {
    load_part(wave, transfer, lane, place.bytes);
  } else if (transfer.size < 4) {
    const uint32_t value = wave.vectors[transfer.data][lane] >> 16 * transfer.half.value_or(0);
    place.bytes[0] = static_cast<std::byte>(value);
    if (transfer.size == 2) place.bytes[1] = static_cast<std::byte>(value >> 8);
  } else if (transfer.size == 8 && place.word_stride == 4 &&
             reinterpret_cast<uint64_t>(place.bytes) % 8 == 0) {
    // Hardware does not tear an aligned pair of words, which the host may be using too.
    const std::atomic_ref pair(*reinterpret_cast<uint64_t*>(place.bytes));
    if (transfer.access == Access::kStore) {
      return pair.store(
          wave.vectors[transfer.data][lane] | uint64_t{wave.vectors[transfer.data + 1][lane]} << 32,
          std::memory_order_release);
    }
    const uint64_t both = pair.load(std::memory_order_acquire);
    for (const uint32_t word : {0, 1}) {
      const uint32_t value = both >> 32 * word;
      write_lane(wave, transfer.destination + word, lane, value, value == kPoison);
    }
  } else {
    for (uint32_t word = 0; word < transfer.words(); ++word) {
      std::byte* bytes = place.bytes + word * place.word_stride;
      if (transfer.access == Access::kStore) {
        std::memcpy(bytes, &wave.vectors[transfer.data + word][lane], 4);
        continue;
      }
      uint32_t value = 0;
      std::memcpy(&value, bytes, 4);
      write_lane(wave, transfer.destination + word, lane, value, value == kPoison);
    }
  }
}

Place local_place(const Wave& wave, uint32_t address, uint32_t size) {
  if (uint64_t{address} + size > wave.local.size()) {
    report("forbidden access: byte ", address, " of local memory, of which the packet asks for ",
           wave.local.size(), " bytes");
  }
  return {&wave.local[address]};
}

Place scratch_place(Wave& wave, uint64_t base, uint32_t offset, uint32_t lane, uint32_t size) {
  constexpr uint32_t kStride = 4 * kLanes;
  const uint64_t address = base + uint64_t{offset / 4} * kStride + 4 * lane + offset % 4;
  const uint32_t extent = (size - 1) / 4 * kStride + std::min(size, 4u);
  if (address < wave.scratch_address ||
      address + extent > wave.scratch_address + wave.scratch_size) {
    report("forbidden access: beyond the ", wave.scratch_size / kLanes,
           " bytes of scratch memory that the packet asks for");
  }
  if (offset % 4 + std::min(size, 4u) > 4) report("misaligned access to scratch memory");
  return {wave.global->untracked(address, extent), kStride};
}

// CDNA 3 reaches scratch memory at any alignment, and then each byte may be in another word.
void move_scratch(Wave& wave, const Transfer& transfer, uint32_t lane, uint32_t offset,
                  bool cdna3) {
  const uint64_t base = wave.pair(kFlatScratch);
  if (!cdna3 || offset % 4 + std::min(transfer.size, 4u) <= 4) {
    return move(wave, transfer, lane, scratch_place(wave, base, offset, lane, transfer.size));
  }
  const auto byte = [&](uint32_t at) {
    return scratch_place(wave, base, offset + at, lane, 1).bytes;
  };
  alignas(8) std::array<std::byte, 16> bytes{};
  for (uint32_t at = 0; at < transfer.size; ++at) bytes[at] = *byte(at);
  move(wave, transfer, lane, {bytes.data()});
  for (uint32_t at = 0; at < transfer.size; ++at) *byte(at) = bytes[at];
}

Transfer load_of(uint32_t size, bool sign_extend = false, std::optional<uint32_t> half = {}) {
  return {Access::kLoad, size, sign_extend, half};
}

Transfer store_of(uint32_t size, std::optional<uint32_t> half = {}) {
  return {Access::kStore, size, false, half};
}

Transfer atomic_of(uint32_t size, Atomic atomic) {
  return {.access = Access::kAtomic, .size = size, .atomic = atomic};
}

// FLAT and MUBUF share their opcodes.
std::optional<Transfer> find_global_transfer(uint32_t opcode) {
  const uint32_t odd = opcode & 1;
  if (opcode - 0x10 < 4) return load_of(opcode < 0x12 ? 1 : 2, odd);
  if (opcode - 0x14 < 4) return load_of(4 * (opcode - 0x13));
  if (opcode - 0x18 < 4) return store_of(opcode < 0x1a ? 1 : 2, odd);
  if (opcode - 0x1c < 4) return store_of(4 * (opcode - 0x1b));
  if (opcode - 0x20 < 6) return load_of(opcode < 0x24 ? 1 : 2, opcode - 0x22 < 2, odd);
  if (opcode - 0x40 < 14) return atomic_of(4, static_cast<Atomic>(opcode - 0x40));
  if (opcode - 0x4f < 3) return atomic_of(8, static_cast<Atomic>(opcode - 0x42));
  if (opcode - 0x60 < 13) return atomic_of(8, static_cast<Atomic>(opcode - 0x60));
  return std::nullopt;
}

Transfer decode_global_transfer(const Encoding& encoding, std::string_view family, bool glc,
                                bool sc1, uint32_t destination) {
  const uint32_t opcode = bits(encoding.first, 18, 7);
  std::optional<Transfer> transfer = find_global_transfer(opcode);
  if (!transfer) encoding.unknown(family, opcode);
  const uint32_t bank = kFirstAccumulator * bits(encoding.second, 23, 1);
  // CDNA 3 renames glc to sc0, and gives the scope in that bit and sc1.
  transfer->returns = glc;
  transfer->coherent = glc || (encoding.cdna3 && sc1);
  transfer->data = bank + bits(encoding.second, 8, 8);
  transfer->compare = transfer->data + transfer->words();
  transfer->destination = bank + destination;
  return *transfer;
}

std::optional<Atomic> find_local_atomic(uint32_t opcode) {
  static constexpr std::array kFromThree = {
      Atomic::kIncrement, Atomic::kDecrement,   Atomic::kSignedMin,
      Atomic::kSignedMax, Atomic::kUnsignedMin, Atomic::kUnsignedMax,
      Atomic::kAnd,       Atomic::kOr,          Atomic::kXor};
  if (opcode >= 0x80) return std::nullopt;
  if (opcode == 0x2d || opcode == 0x6d) return Atomic::kSwap;
  if (opcode == 0x15 || opcode == 0x35 || opcode == 0x5c || opcode == 0x7c)
    return Atomic::kFloatAdd;
  // Bit 5 makes it return the old value, and bit 6 makes it 64 bits wide.
  const uint32_t kind = opcode & 0x1f;
  if (kind < 2) return kind == 0 ? Atomic::kAdd : Atomic::kSubtract;
  if (kind - 3 < kFromThree.size()) return kFromThree[kind - 3];
  if (kind == 0x10) return Atomic::kCompareSwap;
  if (kind - 0x12 < 2) return kind == 0x12 ? Atomic::kFloatMin : Atomic::kFloatMax;
  return std::nullopt;
}

// `pair_stride` is set for the instructions that have two offsets, and is their unit.
std::optional<Transfer> find_local_transfer(uint32_t opcode, uint32_t& pair_stride) {
  const uint32_t size = opcode & 0x40 ? 8 : 4;
  if (const auto atomic = find_local_atomic(opcode)) return atomic_of(size, *atomic);
  for (const uint32_t first : {0x0d, 0x36, 0x4d, 0x76}) {
    if (opcode - first >= 3) continue;
    pair_stride = std::array{0u, size, 64 * size}[opcode - first];
    return first & 0x20 ? load_of(size) : store_of(size);
  }
  if (opcode - 0x1e < 2) return store_of(opcode - 0x1d);
  if (opcode - 0x39 < 4) return load_of(opcode < 0x3b ? 1 : 2, opcode & 1);
  if (opcode - 0x54 < 2) return store_of(opcode - 0x53, 1);
  if (opcode - 0x56 < 6) return load_of(opcode < 0x5a ? 1 : 2, opcode - 0x58 < 2, opcode & 1);
  if (opcode - 0xde < 2) return store_of(opcode & 1 ? 16 : 12);
  if (opcode - 0xfe < 2) return load_of(opcode & 1 ? 16 : 12);
  return std::nullopt;
}

constexpr uint32_t kNoBase = 0x7f;
constexpr uint32_t kSwizzle = 0x3d;
constexpr uint32_t kPermute = 0x3e;
constexpr uint32_t kBackwardPermute = 0x3f;

uint32_t swizzled_lane(uint32_t pattern, uint32_t lane) {
  if (bits(pattern, 15, 1)) return (lane & ~3u) | bits(pattern, 2 * (lane & 3), 2);
  return ((lane & (bits(pattern, 0, 5) | 32)) | bits(pattern, 5, 5)) ^ bits(pattern, 10, 5);
}

// These use local memory's crossbar to move words between lanes.
Execute decode_lane_exchange(const Encoding& encoding, uint32_t opcode) {
  const uint32_t offset = bits(encoding.first, 0, 16);
  const uint32_t address = bits(encoding.second, 0, 8);
  const uint32_t data = opcode == kSwizzle ? address : bits(encoding.second, 8, 8);
  const uint32_t destination = encoding.second >> 24;
  return [=](Wave& wave) {
    Lanes result = {};
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const uint32_t other = opcode == kSwizzle
                                 ? swizzled_lane(offset, lane)
                                 : (read_lane(wave, address, lane, false) + offset) / 4 % kLanes;
      if (opcode == kPermute) {
        result[other] = wave.vectors[data][lane];
      } else if (wave.exec() >> other & 1) {
        result[lane] = wave.vectors[data][other];
      }
    });
    for_each_lane(wave.exec(),
                  [&](uint32_t lane) { write_lane(wave, destination, lane, result[lane], false); });
  };
}

constexpr uint32_t kGridBarrierInit = 0x99;
constexpr uint32_t kGridBarrier = 0x9d;

// Both take the number of waves that meet at the barrier, less one.
Execute decode_grid_barrier(const Encoding& encoding, uint32_t opcode) {
  const uint32_t data = bits(encoding.second, 0, 8);
  return [=](Wave& wave) {
    if (!wave.grid_barrier)
      report("a kernel uses the grid's barrier outside the cooperative queue");
    GridBarrier& barrier = *wave.grid_barrier;
    const uint32_t others = read_lane(wave, data, std::countr_zero(wave.exec()) % kLanes, false);
    if (opcode == kGridBarrierInit) {
      barrier.missing = others;
    } else if (!barrier.missing) {
      report("a kernel uses the grid's barrier, which no kernel before it has set up");
    } else if ((*barrier.missing)-- == 0) {
      barrier = {others, barrier.openings + 1};
    } else {
      wave.state = Wave::State::kAtGridBarrier;
      wave.openings_seen = barrier.openings;
    }
  };
}

// The scratch form of FLAT, which compilers use from CDNA 3 on.
Execute decode_scratch(Encoding& encoding, const Transfer& transfer, uint32_t base_code) {
  const Operand base =
      encoding.operand(base_code, base_code == kNoBase ? Type::kNone : Type::kWord);
  const int32_t offset = signed_bits(encoding.first, 0, 13);
  const bool has_lane_offset = bits(encoding.first, 13, 1);
  const uint32_t lane_offset = bits(encoding.second, 0, 8);
  return [=](Wave& wave) {
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const uint32_t own = has_lane_offset ? read_lane(wave, lane_offset, lane, false) : 0;
      move_scratch(wave, transfer, lane, base.uniform(wave) + offset + own, true);
    });
  };
}

}  // namespace

Execute decode_scalar_memory(Encoding& encoding) {
  const uint32_t opcode = bits(encoding.first, 18, 8);
  const uint32_t destination = bits(encoding.first, 6, 7);
  if (opcode - 0x20 < 4) return [](Wave&) {};  // Cache control.
  if (opcode - 0x24 < 2) return [=](Wave& wave) { wave.set_pair(destination, timestamp()); };
  if (opcode > 4) encoding.unknown("SMEM", opcode);
  const uint32_t words = 1u << opcode;
  const bool immediate = bits(encoding.first, 17, 1);
  const int64_t offset = immediate ? signed_bits(encoding.second, 0, 21) : 0;
  const Operand base = encoding.operand(2 * bits(encoding.first, 0, 6), Type::kLong);
  const Operand index =
      bits(encoding.first, 14, 1)
          ? encoding.operand(bits(encoding.second, 25, 7), Type::kWord)
          : encoding.operand(bits(encoding.second, 0, 7), immediate ? Type::kNone : Type::kWord);
  const bool coherent = bits(encoding.first, 16, 1);
  return [=](Wave& wave) {
    const uint64_t address = (base.uniform(wave) + index.uniform(wave) + offset) & -4;
    const auto* loaded = reinterpret_cast<const uint32_t*>(
        wave.global->access(address, 4 * words, Access::kLoad, coherent));
    for (uint32_t word = 0; word < words; ++word) {
      wave.set_scalar(destination + word, loaded[word], loaded[word] == kPoison);
    }
  };
}

Execute decode_local_memory(Encoding& encoding) {
  const uint32_t opcode = bits(encoding.first, 17, 8);
  if (opcode >= kSwizzle && opcode <= kBackwardPermute) {
    return decode_lane_exchange(encoding, opcode);
  }
  if (!encoding.cdna3 && (opcode == kGridBarrierInit || opcode == kGridBarrier)) {
    return decode_grid_barrier(encoding, opcode);
  }
  uint32_t pair_stride = 0;
  const std::optional<Transfer> found = find_local_transfer(opcode, pair_stride);
  if (!found || bits(encoding.first, 16, 1)) encoding.unknown("DS", opcode);
  const uint32_t bank = kFirstAccumulator * bits(encoding.first, 25, 1);
  Transfer first = *found;
  first.returns = opcode & 0x20;
  first.data = bank + bits(encoding.second, 8, 8);
  first.destination = bank + (encoding.second >> 24);
  Transfer second = first;
  second.data = bank + bits(encoding.second, 16, 8);
  second.destination += first.words();
  if (first.atomic == Atomic::kCompareSwap) first.compare = std::exchange(first.data, second.data);
  const uint32_t address = bits(encoding.second, 0, 8);
  const uint32_t first_offset =
      pair_stride ? pair_stride * bits(encoding.first, 0, 8) : bits(encoding.first, 0, 16);
  const uint32_t second_offset = pair_stride * bits(encoding.first, 8, 8);
  return [=](Wave& wave) {
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const uint32_t base = read_lane(wave, address, lane, false);
      move(wave, first, lane, local_place(wave, base + first_offset, first.size));
      if (pair_stride)
        move(wave, second, lane, local_place(wave, base + second_offset, first.size));
    });
  };
}

Execute decode_flat_memory(Encoding& encoding) {
  constexpr uint32_t kScratchSegment = 1;
  constexpr uint32_t kGlobalSegment = 2;
  const uint32_t segment = bits(encoding.first, 14, 2);
  const bool global = segment == kGlobalSegment;
  const bool cdna3 = encoding.cdna3;
  const bool scratch = cdna3 && segment == kScratchSegment;
  if (segment != 0 && !global && !scratch) encoding.unknown("FLAT segment", segment);
  const Transfer transfer =
      decode_global_transfer(encoding, "FLAT", bits(encoding.first, 16, 1),
                             bits(encoding.first, 25, 1), encoding.second >> 24);
  const int64_t offset =
      global ? signed_bits(encoding.first, 0, 13) : int64_t{bits(encoding.first, 0, 12)};
  const uint32_t base_code = bits(encoding.second, 16, 7);
  if (scratch) return decode_scratch(encoding, transfer, base_code);
  const bool has_base = global && base_code != kNoBase;
  const Operand base = encoding.operand(base_code, has_base ? Type::kLong : Type::kNone);
  const uint32_t address_register = bits(encoding.second, 0, 8);
  return [=](Wave& wave) {
    if (wave.exec() == 0) return;
    const uint64_t start = base.uniform(wave) + offset;
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const uint64_t address = start + read_lane(wave, address_register, lane, !has_base);
      const uint64_t aperture = global ? 0 : address >> 32 << 32;
      if (aperture == kScratchAperture) return move_scratch(wave, transfer, lane, address, cdna3);
      move(wave, transfer, lane,
           aperture == kLocalAperture
               ? local_place(wave, address, transfer.size)
               : Place{wave.global->access(address, transfer.size, transfer.access,
                                           transfer.coherent)});
    });
  };
}

// A buffer is either the scratch memory, or a plain range outside which a load gives zero.
Execute decode_buffer_memory(Encoding& encoding) {
  const uint32_t opcode = bits(encoding.first, 18, 7);
  if (opcode - 0x28 < 2 || opcode - 0x3e < 2) return [](Wave&) {};  // Cache control.
  if (bits(encoding.first, 13, 1) || bits(encoding.first, 16, 1)) {
    encoding.unknown("indexed MUBUF", opcode);
  }
  const Transfer transfer =
      decode_global_transfer(encoding, "MUBUF", bits(encoding.first, 14, 1),
                             bits(encoding.first, 15, 1), bits(encoding.second, 8, 8));
  const Operand resource = encoding.operand(4 * bits(encoding.second, 16, 5), Type::kLong);
  const Operand wave_offset = encoding.operand(encoding.second >> 24, Type::kWord);
  const bool has_lane_offset = bits(encoding.first, 12, 1);
  const uint32_t lane_offset = bits(encoding.second, 0, 8);
  const uint32_t offset = bits(encoding.first, 0, 12);
  return [=](Wave& wave) {
    const uint64_t base = (resource.uniform(wave) << 16 >> 16) + wave_offset.uniform(wave);
    const bool interleaved = resource.uniform(wave) >> 63;
    for_each_lane(wave.exec(), [&](uint32_t lane) {
      const uint32_t at =
          offset + (has_lane_offset ? read_lane(wave, lane_offset, lane, false) : 0);
      if (interleaved) {
        move(wave, transfer, lane, scratch_place(wave, base, at, lane, transfer.size));
      } else if (uint64_t{at} + transfer.size <= wave.scalars[resource.index + 2]) {
        move(wave, transfer, lane,
             {wave.global->access(base + at, transfer.size, transfer.access, transfer.coherent)});
      } else {
        alignas(8) std::array<std::byte, 16> nothing{};
        move(wave, transfer, lane, {nothing.data()});
      }
    });
  };
}

}  // namespace keel::amd_gpu::cdna
