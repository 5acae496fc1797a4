// The vector unit's encodings: VOP1, VOP2, VOPC, VOP3, VOP3P, and the SDWA and DPP extensions.
// Each is reduced to one form, in which an operation reads parts of operands and writes a part.
#include <algorithm>
#include <bit>
#include <optional>

#include "tests/support/amd_gpu/cdna/vector_operations.h"

namespace keel::amd_gpu::cdna {
namespace {

constexpr uint32_t kSdwaCode = 249;
constexpr uint32_t kDppCode = 250;
constexpr uint32_t kMove = 0x141;
constexpr uint32_t kReadFirstLane = 0x142;
constexpr uint32_t kSwap = 0x191;
constexpr uint32_t kMoveAccumulator = 0x192;
constexpr uint32_t kReadLane = 0x289;
constexpr uint32_t kWriteLane = 0x28a;

// Some bits of a word.
struct Part {
  static Part half(bool high) { return {high ? 16u : 0u, 16}; }
  static Part from_sdwa(uint32_t select) {
    return select < 4 ? Part{8 * select, 8} : select < 6 ? half(select == 5) : Part{};
  }
  bool whole() const { return width == 32; }

  uint32_t offset = 0;
  uint32_t width = 32;
};

struct Source {
  bool modified() const { return !part.whole() || absolute || negate; }

  Operand operand;
  Part part;
  bool sign_extend = false;
  bool widen_half = false;
  bool absolute = false;
  bool negate = false;
};

// What becomes of the bits outside the destination's part. The values are SDWA's.
enum class Rest : uint32_t { kZero, kSignExtend, kPreserve };

struct Form {
  const VectorOperation* operation = nullptr;
  uint32_t opcode = 0;
  std::array<Source, 3> sources;
  Operand mask_in = {Operand::Kind::kScalar, true, kVcc};
  uint32_t mask_out = kVcc;
  uint32_t destination = 0;
  Part part;
  Rest rest = Rest::kZero;
  bool clamp = false;
  std::optional<uint32_t> dpp;  // The DPP word.
};

// The lane from which DPP reads, if there is one.
std::optional<uint32_t> dpp_lane(uint32_t control, uint32_t lane) {
  const uint32_t row = lane & ~15u;
  const uint32_t column = lane & 15;
  const uint32_t count = control & 15;
  const auto only_if = [](bool exists, uint32_t from) {
    return exists ? std::optional(from) : std::nullopt;
  };
  if (control < 0x100) return (lane & ~3u) | bits(control, 2 * (lane & 3), 2);
  if (control < 0x110) return only_if(column + count < 16, lane + count);
  if (control < 0x120) return only_if(column >= count, lane - count);
  if (control < 0x130) return row | ((column - count) & 15);
  if (control < 0x138) return only_if(lane < 63 || control == 0x134, (lane + 1) % kLanes);
  if (control < 0x140) return only_if(lane > 0 || control == 0x13c, (lane - 1) % kLanes);
  if (control == 0x140) return lane ^ 15;
  if (control == 0x141) return lane ^ 7;
  if (control == 0x142) return only_if(lane >= 16, row - 1);
  if (control == 0x143) return only_if(lane >= 32, 31);
  return row | count;
}

// One run of a Form. Everything is read before anything is written.
class Evaluation {
 public:
  Evaluation(const Wave& wave, const Form& form) : form_(form), active_(wave.exec()) {
    const VectorOperation& operation = *form.operation;
    for (uint32_t position = 0; position < 3; ++position) {
      if (operation.sources[position] != Type::kNone) fetch(wave, position);
    }
    if (operation.reads_mask) frame_.mask_in = form.mask_in.uniform(wave);
    frame_.opcode = form.opcode;
    frame_.mask_out = 0;
    operation.compute(frame_);
    if (form.clamp) clamp();
  }

  void write(Wave& wave) {
    const VectorOperation& operation = *form_.operation;
    if (operation.writes_mask) wave.set_pair(form_.mask_out, frame_.mask_out & active_);
    if (operation.result == Type::kNone) return;
    const uint32_t destination = indexed(wave, form_.destination, 3);
    if (!form_.part.whole()) place_part(wave.vectors[destination]);
    for (uint32_t word = 0; word <= uint32_t{is_wide(operation.result)}; ++word) {
      Lanes& target = wave.vectors[destination + word];
      if (active_ == ~uint64_t{0}) {
        target = frame_.result[word];
      } else {
        for_each_lane(active_, [&](uint32_t lane) { target[lane] = frame_.result[word][lane]; });
      }
      (wave.poisoned_lanes[destination + word] &= ~active_) |=
          operation.moves ? moved_poison(word) : 0;
    }
  }

 private:
  // `slot` is a source's position, or 3 for the destination.
  static uint32_t indexed(const Wave& wave, uint32_t index, uint32_t slot) {
    const uint32_t control = wave.scalars[kM0];
    return wave.indexing && bits(control, 12 + slot, 1) ? (index + control) & 0xff : index;
  }

  void fetch(const Wave& wave, uint32_t position) {
    const Source& source = form_.sources[position];
    const Operand& operand = source.operand;
    const bool vector = operand.kind == Operand::Kind::kVector;
    const bool shuffled = form_.dpp && position == 0;
    const uint32_t index = vector ? indexed(wave, operand.index, position) : operand.index;
    for (uint32_t word = 0; word <= uint32_t{operand.wide}; ++word) {
      Lanes& copy = copies_[position][word];
      frame_.sources[position][word] = copy.data();
      if (vector) {
        poisoned_[position] |= wave.poisoned_lanes[index + word] & active_;
        if (shuffled) {
          shuffle(wave.vectors[index + word], wave.exec(), copy);
        } else if (source.modified()) {
          copy = wave.vectors[index + word];
        } else {
          frame_.sources[position][word] = wave.vectors[index + word].data();
        }
      } else {
        if (operand.kind == Operand::Kind::kScalar && wave.poisoned_scalars[index + word]) {
          poisoned_[position] = active_;
        }
        copy.fill(operand.unchecked(wave) >> 32 * word);
      }
    }
    if (poisoned_[position] != 0 && !form_.operation->moves) {
      report_poison(wave, vector ? 'v' : 's', index);
    }
    if (source.modified()) {
      modify(source, form_.operation->sources[position], copies_[position][operand.wide]);
    }
  }

  void shuffle(const Lanes& from, uint64_t exec, Lanes& to) {
    const uint32_t word = *form_.dpp;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const std::optional<uint32_t> other = dpp_lane(bits(word, 8, 9), lane);
      const bool valid = other && (exec >> *other & 1);
      to[lane] = valid ? from[*other] : 0;
      const bool selected = bits(word, 28 + lane / 16, 1) && bits(word, 24 + lane / 4 % 4, 1);
      if (!selected || (!valid && !bits(word, 19, 1))) active_ &= ~(uint64_t{1} << lane);
    }
  }

  // `words` are the ones that hold the sign.
  static void modify(const Source& source, Type type, Lanes& words) {
    const uint32_t sign = type == Type::kHalf || type == Type::kShort ? 1u << 15 : 1u << 31;
    const Part part = source.part;
    for (uint32_t& word : words) {
      if (!part.whole()) {
        word = source.sign_extend ? signed_bits(word, part.offset, part.width)
                                  : bits(word, part.offset, part.width);
      }
      if (source.widen_half) {
        word = std::bit_cast<uint32_t>(float(std::bit_cast<Half>(static_cast<uint16_t>(word))));
      }
      if (source.absolute) word &= ~sign;
      if (source.negate) word ^= sign;
    }
  }

  // To [0, 1], with NaN becoming 0. Positive floats are ordered as their bits are.
  void clamp() {
    const Type type = form_.operation->result;
    const bool wide = is_wide(type);
    const uint64_t one = wide ? 0x3ffULL << 52 : type == Type::kHalf ? 0x3c00 : 0x3f800000;
    const uint64_t infinity = wide ? 0x7ffULL << 52 : type == Type::kHalf ? 0x7c00 : 0x7f800000;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      uint64_t value = frame_.result[0][lane] | (wide ? uint64_t{frame_.result[1][lane]} << 32 : 0);
      value = value > infinity ? 0 : std::min(value, one);
      frame_.result[0][lane] = value;
      frame_.result[1][lane] = value >> 32;
    }
  }

  void place_part(const Lanes& old) {
    const auto [offset, width] = form_.part;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      uint32_t& word = frame_.result[0][lane];
      word = form_.rest == Rest::kSignExtend ? signed_bits(word, 0, width) : bits(word, 0, width);
      word <<= offset;
      if (form_.rest == Rest::kPreserve) word |= old[lane] & ~(bits(~0u, 0, width) << offset);
    }
  }

  uint64_t moved_poison(uint32_t word) const {
    uint64_t moved = 0;
    for_each_lane((poisoned_[0] | poisoned_[1]) & active_, [&](uint32_t lane) {
      moved |= uint64_t{frame_.result[word][lane] == kPoison} << lane;
    });
    return moved;
  }

  const Form& form_;
  uint64_t active_;
  std::array<uint64_t, 3> poisoned_ = {};
  VectorFrame frame_;
  std::array<std::array<Lanes, 2>, 3> copies_;
};

Execute bind(const Form& form) {
  return [form](Wave& wave) {
    Evaluation evaluation(wave, form);
    evaluation.write(wave);
  };
}

// For instructions that do two things at once.
Execute bind(const Form& first, const Form& second) {
  return [first, second](Wave& wave) {
    Evaluation one(wave, first);
    Evaluation other(wave, second);
    one.write(wave);
    other.write(wave);
  };
}

Form make_form(Encoding& encoding, uint32_t opcode, uint32_t destination,
               const std::array<uint32_t, 3>& codes, bool clamp = false) {
  Form form{.operation = find_vector_operation(opcode, encoding.cdna3), .opcode = opcode};
  if (clamp && form.operation) {
    const Type result = form.operation->result;
    form.clamp = result == Type::kHalf || result == Type::kFloat || result == Type::kDouble;
    if (!form.clamp) form.operation = find_vector_operation(opcode + kSaturating, encoding.cdna3);
  }
  if (!form.operation) encoding.unknown(clamp ? "clamped VOP3" : "VOP3", opcode);
  form.destination = destination;
  for (uint32_t position = 0; position < 3; ++position) {
    form.sources[position].operand =
        encoding.operand(codes[position], form.operation->sources[position]);
  }
  return form;
}

// A code can also name an accumulation register: they follow the vector registers' codes.
Form make_move(Encoding& encoding, uint32_t destination, uint32_t code) {
  return make_form(encoding, kMove, destination, {code});
}

// The instructions that move a word between a lane and a scalar register, whatever EXEC holds.
Execute decode_lane_transfer(Encoding& encoding, uint32_t opcode, uint32_t destination,
                             uint32_t source_code, uint32_t lane_code) {
  const Operand source = encoding.operand(source_code, Type::kWord);
  const Operand select =
      encoding.operand(lane_code, opcode == kReadFirstLane ? Type::kNone : Type::kWord);
  return [=](Wave& wave) {
    const uint32_t lane =
        (opcode == kReadFirstLane ? std::countr_zero(wave.exec()) : select.uniform(wave)) % kLanes;
    if (opcode == kWriteLane) {
      const uint64_t poisoned =
          source.kind == Operand::Kind::kScalar && wave.poisoned_scalars[source.index];
      wave.vectors[destination][lane] = source.unchecked(wave);
      (wave.poisoned_lanes[destination] &= ~(uint64_t{1} << lane)) |= poisoned << lane;
    } else {
      wave.set_scalar(destination, wave.vectors[source.index][lane],
                      wave.poisoned_lanes[source.index] >> lane & 1);
    }
  };
}

// VOP2 has no field for a third source. Those that need one use a literal or the destination.
uint32_t implied_third_code(uint32_t opcode, uint32_t destination) {
  return opcode == 0x117 || opcode == 0x118 ? kLiteralCode : kFirstVectorCode + destination;
}

Execute decode_vop3(Encoding& encoding) {
  const uint32_t first = encoding.first;
  const uint32_t second = encoding.second;
  const uint32_t opcode = bits(first, 16, 10);
  const uint32_t destination = bits(first, 0, 8);
  std::array codes = {bits(second, 0, 9), bits(second, 9, 9), bits(second, 18, 9)};
  if (opcode == kReadLane || opcode == kWriteLane) {
    return decode_lane_transfer(encoding, opcode, destination, codes[0], codes[1]);
  }
  if (bits(second, 27, 2) != 0) encoding.unknown("scaled VOP3", opcode);
  if (opcode < kVop1) codes[2] = implied_third_code(opcode, destination);
  Form form = make_form(encoding, opcode, destination, codes, bits(first, 15, 1));
  const VectorOperation& operation = *form.operation;
  if (operation.reads_mask) form.mask_in = encoding.operand(bits(second, 18, 9), Type::kLong);
  // With two results, the second one's register takes the place of the modifiers.
  const bool two_results = operation.writes_mask && operation.result != Type::kNone;
  form.mask_out = two_results ? bits(first, 8, 7) : destination;
  for (uint32_t position = 0; position < 3; ++position) {
    Source& source = form.sources[position];
    source.negate = bits(second, 29 + position, 1);
    source.absolute = !two_results && bits(first, 8 + position, 1);
    if (!two_results && bits(first, 11 + position, 1)) source.part = Part::half(true);
  }
  // The 16-bit operations from before GFX9 clear the upper half. The newer ones keep the other
  // half.
  if (opcode > 0x1f0 && (operation.result == Type::kShort || operation.result == Type::kHalf)) {
    form.part = Part::half(bits(first, 14, 1));
    form.rest = Rest::kPreserve;
  }
  return bind(form);
}

Form decode_sdwa(Encoding& encoding, uint32_t opcode, uint32_t destination,
                 std::array<uint32_t, 3> codes) {
  const uint32_t word = encoding.second;
  const bool compares = opcode < kVop2;
  codes[0] = bits(word, 0, 8) + (bits(word, 23, 1) ? 0 : kFirstVectorCode);
  if (bits(word, 31, 1)) codes[1] -= kFirstVectorCode;
  if (!compares && bits(word, 14, 2) != 0) encoding.unknown("scaled SDWA", opcode);
  Form form = make_form(encoding, opcode, destination, codes, !compares && bits(word, 13, 1));
  for (uint32_t position = 0; position < 2; ++position) {
    const uint32_t fields = word >> (16 + 8 * position);
    Source& source = form.sources[position];
    source.part = Part::from_sdwa(bits(fields, 0, 3));
    source.sign_extend = bits(fields, 3, 1);
    source.negate = bits(fields, 4, 1);
    source.absolute = bits(fields, 5, 1);
  }
  if (!compares) {
    form.part = Part::from_sdwa(bits(word, 8, 3));
    form.rest = static_cast<Rest>(bits(word, 11, 2));
  } else if (bits(word, 15, 1)) {
    form.mask_out = bits(word, 8, 7);
  }
  return form;
}

Form decode_dpp(Encoding& encoding, uint32_t opcode, uint32_t destination,
                std::array<uint32_t, 3> codes) {
  const uint32_t word = encoding.second;
  codes[0] = kFirstVectorCode + bits(word, 0, 8);
  Form form = make_form(encoding, opcode, destination, codes);
  form.dpp = word;
  for (uint32_t position = 0; position < 2; ++position) {
    form.sources[position].negate = bits(word, 20 + 2 * position, 1);
    form.sources[position].absolute = bits(word, 21 + 2 * position, 1);
  }
  return form;
}

// VOP3P's two selectors and two signs for a source: one of each for each half of the result.
struct PackedFields {
  PackedFields(const Encoding& encoding, uint32_t position)
      : select{bits(encoding.first, 11 + position, 1),
               position == 2 ? bits(encoding.first, 14, 1)
                             : bits(encoding.second, 27 + position, 1)},
        negate{bits(encoding.second, 29 + position, 1), bits(encoding.first, 8 + position, 1)} {}

  std::array<uint32_t, 2> select;
  std::array<uint32_t, 2> negate;
};

void select_word(Operand& operand, uint32_t word) {
  operand.index += word;
  // Only a small negative integer has anything in its second word.
  if (word == 1) operand.constant = static_cast<int32_t>(operand.constant) >> 4 == -1 ? ~0u : 0;
}

// A fused multiply-add whose sources are each a float or a half.
Execute decode_mixed(Encoding& encoding, Form form, const std::array<uint32_t, 3>& codes) {
  for (uint32_t position = 0; position < 3; ++position) {
    const PackedFields fields(encoding, position);
    Source& source = form.sources[position];
    source.negate = fields.negate[0];
    source.absolute = fields.negate[1];
    if (!fields.select[1]) continue;
    source.operand = encoding.operand(codes[position], Type::kHalf);
    source.part = Part::half(fields.select[0]);
    source.widen_half = true;
  }
  if (form.operation->result == Type::kHalf) {
    form.part = Part::half(form.opcode == 0x3a2);
    form.rest = Rest::kPreserve;
  }
  return bind(form);
}

}  // namespace

Execute decode_vector(Encoding& encoding) {
  const uint32_t word = encoding.first;
  if (word >> 31) return decode_vop3(encoding);
  const uint32_t family = word >> 25;
  const uint32_t destination = bits(word, 17, 8);
  const uint32_t opcode = family == 0x3e   ? bits(word, 17, 8)
                          : family == 0x3f ? kVop1 + bits(word, 9, 8)
                                           : kVop2 + family;
  const std::array codes = {bits(word, 0, 9), kFirstVectorCode + bits(word, 9, 8),
                            implied_third_code(opcode, destination)};
  if (codes[0] == kSdwaCode || codes[0] == kDppCode) {
    encoding.size = 8;
    return bind(
        (codes[0] == kSdwaCode ? decode_sdwa : decode_dpp)(encoding, opcode, destination, codes));
  }
  switch (opcode) {
    case kReadFirstLane:
      return decode_lane_transfer(encoding, opcode, destination, codes[0], 0);
    case kSwap:
      return bind(make_move(encoding, destination, codes[0]),
                  make_move(encoding, codes[0] % kFirstVectorCode, kFirstVectorCode + destination));
    case kMoveAccumulator:
      return bind(
          make_move(encoding, kFirstAccumulator + destination, kFirstAccumulator + codes[0]));
    default:
      return bind(make_form(encoding, opcode, destination, codes));
  }
}

Execute decode_packed(Encoding& encoding) {
  // For each packed operation, the one that it does twice.
  static constexpr std::array<uint32_t, 0x13> kOnHalves = {
      0x205, 0x129, 0x29e, 0x29f, 0x12a, 0x12b, 0x12c, 0x130, 0x132, 0x204,
      0x126, 0x127, 0x12f, 0x131, 0x206, 0x11f, 0x122, 0x12e, 0x12d};
  static constexpr std::array<uint32_t, 4> kOnWords = {0x1cb, 0x105, 0x101, kMove};
  const uint32_t opcode = bits(encoding.first, 16, 7);
  const uint32_t destination = bits(encoding.first, 0, 8);
  const bool clamp = bits(encoding.first, 15, 1);
  const std::array codes = {bits(encoding.second, 0, 9), bits(encoding.second, 9, 9),
                            bits(encoding.second, 18, 9)};
  if (opcode == 0x58) return bind(make_move(encoding, destination, kFirstAccumulator + codes[0]));
  if (opcode == 0x59) return bind(make_move(encoding, kFirstAccumulator + destination, codes[0]));
  if (Execute matrix = decode_matrix(encoding)) return matrix;
  const bool on_words = opcode - 0x30 < kOnWords.size();
  if (!on_words && opcode >= kOnHalves.size()) {
    const Form form = make_form(encoding, bits(encoding.first, 16, 10), destination, codes, clamp);
    return opcode <= 0x22 ? decode_mixed(encoding, form, codes) : bind(form);
  }

  const uint32_t single = on_words ? kOnWords[opcode - 0x30] : kOnHalves[opcode];
  std::array<Form, 2> forms;
  for (uint32_t half = 0; half < 2; ++half) {
    Form& form = forms[half];
    if (single == kMove) {
      form = make_move(encoding, destination + half, codes[half]);
      select_word(form.sources[0].operand, PackedFields(encoding, half).select[0]);
      continue;
    }
    form = make_form(encoding, single, destination + (on_words ? half : 0), codes, clamp);
    for (uint32_t position = 0; position < 3; ++position) {
      const PackedFields fields(encoding, position);
      Source& source = form.sources[position];
      source.negate = fields.negate[half];
      if (on_words) {
        select_word(source.operand, fields.select[half]);
      } else {
        source.part = Part::half(fields.select[half]);
      }
    }
    if (!on_words) {
      form.part = Part::half(half);
      form.rest = Rest::kPreserve;
    }
  }
  return bind(forms[0], forms[1]);
}

}  // namespace keel::amd_gpu::cdna
