// The scalar unit: SOP1, SOP2, SOPC, SOPK and SOPP.
#include <algorithm>
#include <map>
#include <utility>

#include "tests/support/amd_gpu/cdna/arithmetic.h"
#include "tests/support/amd_gpu/cdna/instruction.h"
#include "tests/support/amd_gpu/machine.h"

namespace keel::amd_gpu::cdna {
namespace {

struct Operation {
  U64 (*compute)(Wave&, U64, U64);
  Type result;
  Type first;
  Type second;
  bool tests_result = false;  // SCC becomes whether the result is not zero.
  bool moves = false;         // Passes poison on.
};

// Makes an Operation from a function of the wave and two operands. One that gives a bool sets SCC.
template <typename Function, typename Result, typename A, typename B>
Operation describe(Result (Function::* /*signature*/)(Wave&, A, B) const) {
  const auto compute = [](Wave& wave, U64 a, U64 b) -> U64 {
    const Result result = Function{}(wave, static_cast<A>(a), static_cast<B>(b));
    if constexpr (std::same_as<Result, bool>) wave.scc = result;
    return result;
  };
  return {compute, type_of<Result>(), type_of<A>(), type_of<B>()};
}

template <typename Function>
Operation plain(Function /*function*/) {
  return describe(&Function::operator());
}

Operation tested(auto function) {
  Operation operation = plain(function);
  operation.tests_result = true;
  return operation;
}

Operation moving(auto function) {
  Operation operation = plain(function);
  operation.moves = true;
  return operation;
}

using Unused = bool;
using Table = std::map<U32, Operation>;

U32 with_carry(Wave& wave, U64 sum) {
  wave.scc = sum >> 32 != 0;
  return sum;
}

U32 with_overflow(Wave& wave, I64 sum) {
  wave.scc = sum != static_cast<I32>(sum);
  return sum;
}

U32 pick(Wave& wave, bool first, U32 a, U32 b) {
  wave.scc = first;
  return first ? a : b;
}

// and, or, xor, andn2, orn2, nand, nor, xnor: the order of their opcodes.
template <int kWhich, typename T>
T logic(T a, T b) {
  return std::array<T, 8>{
      a & b, a | b, a ^ b, a & ~b, a | ~b, ~(a & b), ~(a | b), ~(a ^ b)}[kWhich];
}

U64 swap_exec(Wave& wave, U64 mask) {
  const U64 old = wave.exec();
  wave.set_pair(kExec, mask);
  wave.scc = mask != 0;
  return old;
}

U64 jump(Wave& wave, U64 target) { return std::exchange(wave.program_counter, target); }

Table make_sop2() {
  Table table = {
      {0x00, plain([](Wave& w, U32 a, U32 b) { return with_carry(w, U64{a} + b); })},
      {0x01, plain([](Wave& w, U32 a, U32 b) { return with_carry(w, U64{a} - b); })},
      {0x02, plain([](Wave& w, I32 a, I32 b) { return with_overflow(w, I64{a} + b); })},
      {0x03, plain([](Wave& w, I32 a, I32 b) { return with_overflow(w, I64{a} - b); })},
      {0x04, plain([](Wave& w, U32 a, U32 b) { return with_carry(w, U64{a} + b + w.scc); })},
      {0x05, plain([](Wave& w, U32 a, U32 b) { return with_carry(w, U64{a} - b - w.scc); })},
      {0x06, plain([](Wave& w, I32 a, I32 b) { return pick(w, a < b, a, b); })},
      {0x07, plain([](Wave& w, U32 a, U32 b) { return pick(w, a < b, a, b); })},
      {0x08, plain([](Wave& w, I32 a, I32 b) { return pick(w, a > b, a, b); })},
      {0x09, plain([](Wave& w, U32 a, U32 b) { return pick(w, a > b, a, b); })},
      {0x0a, moving([](Wave& w, U32 a, U32 b) { return w.scc ? a : b; })},
      {0x0b, moving([](Wave& w, U64 a, U64 b) { return w.scc ? a : b; })},
      {0x1c, tested([](Wave&, U32 a, U32 b) { return shift_left(a, b); })},
      {0x1d, tested([](Wave&, U64 a, U32 b) { return shift_left(a, b); })},
      {0x1e, tested([](Wave&, U32 a, U32 b) { return shift_right(a, b); })},
      {0x1f, tested([](Wave&, U64 a, U32 b) { return shift_right(a, b); })},
      {0x20, tested([](Wave&, I32 a, U32 b) { return shift_right(a, b); })},
      {0x21, tested([](Wave&, I64 a, U32 b) { return shift_right(a, b); })},
      {0x22, plain([](Wave&, U32 a, U32 b) { return field_mask<U32>(a, b); })},
      {0x23, plain([](Wave&, U32 a, U32 b) { return field_mask<U64>(a, b); })},
      {0x24, plain([](Wave&, U32 a, U32 b) { return a * b; })},
      {0x25, tested([](Wave&, U32 a, U32 b) { return extract_field(a, b, bits(b, 16, 7)); })},
      {0x26, tested([](Wave&, I32 a, U32 b) { return extract_field(a, b, bits(b, 16, 7)); })},
      {0x27, tested([](Wave&, U64 a, U32 b) { return extract_field(a, b, bits(b, 16, 7)); })},
      {0x28, tested([](Wave&, I64 a, U32 b) { return extract_field(a, b, bits(b, 16, 7)); })},
      {0x2c, plain([](Wave&, U32 a, U32 b) { return multiply_high(a, b); })},
      {0x2d, plain([](Wave&, I32 a, I32 b) { return multiply_high(a, b); })},
      {0x2e, plain([](Wave& w, U32 a, U32 b) { return with_carry(w, U64{a} * 2 + b); })},
      {0x2f, plain([](Wave& w, U32 a, U32 b) { return with_carry(w, U64{a} * 4 + b); })},
      {0x30, plain([](Wave& w, U32 a, U32 b) { return with_carry(w, U64{a} * 8 + b); })},
      {0x31, plain([](Wave& w, U32 a, U32 b) { return with_carry(w, U64{a} * 16 + b); })},
      {0x32, plain([](Wave&, U32 a, U32 b) { return (a & 0xffff) | b << 16; })},
      {0x33, plain([](Wave&, U32 a, U32 b) { return (a & 0xffff) | (b & 0xffff0000); })},
      {0x34, plain([](Wave&, U32 a, U32 b) { return a >> 16 | (b & 0xffff0000); })},
  };
  [&]<int... kWhich>(std::integer_sequence<int, kWhich...>) {
    ((table[0x0c + 2 * kWhich] = tested([](Wave&, U32 a, U32 b) { return logic<kWhich>(a, b); })),
     ...);
    ((table[0x0d + 2 * kWhich] = tested([](Wave&, U64 a, U64 b) { return logic<kWhich>(a, b); })),
     ...);
  }(std::make_integer_sequence<int, 8>());
  return table;
}

// The second operand is the destination's old value.
Table make_sop1() {
  Table table = {
      {0x00, moving([](Wave&, U32 a, Unused) { return a; })},
      {0x01, moving([](Wave&, U64 a, Unused) { return a; })},
      {0x02, moving([](Wave& w, U32 a, U32 old) { return w.scc ? a : old; })},
      {0x03, moving([](Wave& w, U64 a, U64 old) { return w.scc ? a : old; })},
      {0x04, tested([](Wave&, U32 a, Unused) { return ~a; })},
      {0x05, tested([](Wave&, U64 a, Unused) { return ~a; })},
      {0x08, plain([](Wave&, U32 a, Unused) { return reverse_bits(a); })},
      {0x09, plain([](Wave&, U64 a, Unused) { return reverse_bits(a); })},
      {0x0a, tested([](Wave&, U32 a, Unused) { return std::popcount(~a); })},
      {0x0b, tested([](Wave&, U64 a, Unused) { return std::popcount(~a); })},
      {0x0c, tested([](Wave&, U32 a, Unused) { return std::popcount(a); })},
      {0x0d, tested([](Wave&, U64 a, Unused) { return std::popcount(a); })},
      {0x0e, plain([](Wave&, U32 a, Unused) { return lowest_one(~a); })},
      {0x0f, plain([](Wave&, U64 a, Unused) { return lowest_one(~a); })},
      {0x10, plain([](Wave&, U32 a, Unused) { return lowest_one(a); })},
      {0x11, plain([](Wave&, U64 a, Unused) { return lowest_one(a); })},
      {0x12, plain([](Wave&, U32 a, Unused) { return leading_zeros(a); })},
      {0x13, plain([](Wave&, U64 a, Unused) { return leading_zeros(a); })},
      {0x14, plain([](Wave&, I32 a, Unused) { return leading_sign_bits(a); })},
      {0x15, plain([](Wave&, I64 a, Unused) { return leading_sign_bits(a); })},
      {0x16, plain([](Wave&, U32 a, Unused) { return signed_bits(a, 0, 8); })},
      {0x17, plain([](Wave&, U32 a, Unused) { return signed_bits(a, 0, 16); })},
      {0x18, plain([](Wave&, U32 a, U32 old) { return old & ~shift_left<U32>(1, a); })},
      {0x19, plain([](Wave&, U32 a, U64 old) { return old & ~shift_left<U64>(1, a); })},
      {0x1a, plain([](Wave&, U32 a, U32 old) { return old | shift_left<U32>(1, a); })},
      {0x1b, plain([](Wave&, U32 a, U64 old) { return old | shift_left<U64>(1, a); })},
      {0x1c, plain([](Wave& w, Unused, Unused) { return w.program_counter; })},
      {0x1d, plain([](Wave& w, U64 a, Unused) { return jump(w, a), w.scc; })},
      {0x1e, plain([](Wave& w, U64 a, Unused) { return jump(w, a); })},
      {0x30, tested([](Wave&, I32 a, Unused) { return static_cast<U32>(std::abs(I64{a})); })},
      {0x33, plain([](Wave& w, U64 a, Unused) { return swap_exec(w, ~a & w.exec()); })},
      {0x34, plain([](Wave& w, U64 a, Unused) { return swap_exec(w, ~a | w.exec()); })},
  };
  [&]<int... kWhich>(std::integer_sequence<int, kWhich...>) {
    ((table[0x20 + kWhich] =
          plain([](Wave& w, U64 a, Unused) { return swap_exec(w, logic<kWhich>(a, w.exec())); })),
     ...);
  }(std::make_integer_sequence<int, 8>());
  return table;
}

bool start_indexing(Wave& wave, U32 index, U32 mode) {
  wave.indexing = true;
  wave.set_scalar(kM0, (wave.scalars[kM0] & ~0xf0ffu) | (index & 0xff) | (mode & 0xf) << 12);
  return wave.scc;
}

constexpr U32 kSetIndexOn = 0x11;

Table make_sopc() {
  return {
      {0x00, plain([](Wave&, I32 a, I32 b) { return a == b; })},
      {0x01, plain([](Wave&, I32 a, I32 b) { return a != b; })},
      {0x02, plain([](Wave&, I32 a, I32 b) { return a > b; })},
      {0x03, plain([](Wave&, I32 a, I32 b) { return a >= b; })},
      {0x04, plain([](Wave&, I32 a, I32 b) { return a < b; })},
      {0x05, plain([](Wave&, I32 a, I32 b) { return a <= b; })},
      {0x06, plain([](Wave&, U32 a, U32 b) { return a == b; })},
      {0x07, plain([](Wave&, U32 a, U32 b) { return a != b; })},
      {0x08, plain([](Wave&, U32 a, U32 b) { return a > b; })},
      {0x09, plain([](Wave&, U32 a, U32 b) { return a >= b; })},
      {0x0a, plain([](Wave&, U32 a, U32 b) { return a < b; })},
      {0x0b, plain([](Wave&, U32 a, U32 b) { return a <= b; })},
      {0x0c, plain([](Wave&, U32 a, U32 b) { return (shift_right(a, b) & 1) == 0; })},
      {0x0d, plain([](Wave&, U32 a, U32 b) { return (shift_right(a, b) & 1) == 1; })},
      {0x0e, plain([](Wave&, U64 a, U32 b) { return (shift_right(a, b) & 1) == 0; })},
      {0x0f, plain([](Wave&, U64 a, U32 b) { return (shift_right(a, b) & 1) == 1; })},
      {kSetIndexOn, plain([](Wave& w, U32 a, U32 b) { return start_indexing(w, a, b); })},
      {0x12, plain([](Wave&, U64 a, U64 b) { return a == b; })},
      {0x13, plain([](Wave&, U64 a, U64 b) { return a != b; })},
  };
}

// Never destroyed: kernels may still run while the process exits.
const Table& sop1() {
  static const Table& table = *new Table(make_sop1());
  return table;
}

const Table& sop2() {
  static const Table& table = *new Table(make_sop2());
  return table;
}

const Table& sopc() {
  static const Table& table = *new Table(make_sopc());
  return table;
}

bool carries_poison(const Wave& wave, const Operand& operand, U32 word, U32 value) {
  return operand.kind == Operand::Kind::kScalar && wave.poisoned_scalars[operand.index + word] &&
         wave.scalars[operand.index + word] == value;
}

Execute bind(const Operation& operation, U32 destination, const Operand& a, const Operand& b) {
  return [=](Wave& wave) {
    const U64 result = operation.moves
                           ? operation.compute(wave, a.unchecked(wave), b.unchecked(wave))
                           : operation.compute(wave, a.uniform(wave), b.uniform(wave));
    if (operation.tests_result) wave.scc = result != 0;
    if (operation.result == Type::kNone) return;
    for (U32 word = 0; word <= U32{is_wide(operation.result)}; ++word) {
      const U32 value = result >> 32 * word;
      wave.set_scalar(destination + word, value,
                      operation.moves && (carries_poison(wave, a, word, value) ||
                                          carries_poison(wave, b, word, value)));
    }
  };
}

Execute decode_from(const Table& table, std::string_view family, U32 opcode, Encoding& encoding,
                    U32 second_code) {
  const auto found = table.find(opcode);
  if (found == table.end()) encoding.unknown(family, opcode);
  const Operation& operation = found->second;
  return bind(operation, bits(encoding.first, 16, 7),
              encoding.operand(bits(encoding.first, 0, 8), operation.first),
              encoding.operand(second_code, operation.second));
}

// Each is another family's operation with a 16-bit constant.
Execute decode_sopk(Encoding& encoding) {
  const U32 opcode = bits(encoding.first, 23, 5);
  const U32 destination = bits(encoding.first, 16, 7);
  const Operand old = encoding.operand(destination, Type::kWord);
  const Operand extended{.constant = static_cast<U32>(signed_bits(encoding.first, 0, 16))};
  if (opcode == 0x00) return bind(sop1().at(0x00), destination, extended, {});
  if (opcode == 0x01) return bind(sop1().at(0x02), destination, extended, old);
  if (opcode <= 0x07) return bind(sopc().at(opcode - 2), 0, old, extended);
  if (opcode <= 0x0d) {
    return bind(sopc().at(opcode - 2), 0, old, {.constant = bits(encoding.first, 0, 16)});
  }
  if (opcode == 0x0e) return bind(sop2().at(0x02), destination, old, extended);
  if (opcode == 0x0f) return bind(sop2().at(0x24), destination, old, extended);
  encoding.unknown("SOPK", opcode);
}

Execute decode_sopp(const Encoding& encoding) {
  const I64 distance = I64{4} * signed_bits(encoding.first, 0, 16);
  const auto branch = [&](auto taken) {
    return [=](Wave& wave) { wave.program_counter += taken(wave) ? distance : 0; };
  };
  const auto become = [](Wave::State state) { return [=](Wave& wave) { wave.state = state; }; };
  switch (const U32 opcode = bits(encoding.first, 16, 7)) {
    case 0x00:  // s_nop
    case 0x0c:  // s_waitcnt
    case 0x0f:  // s_setprio
    case 0x13:  // s_icache_inv
      return [](Wave&) {};
    case 0x01:
      return become(Wave::State::kEnded);
    case 0x02:
      return branch([](const Wave&) { return true; });
    case 0x04:
    case 0x05:
      return branch([=](const Wave& wave) { return wave.scc == (opcode == 0x05); });
    case 0x06:
    case 0x07:
      return branch([=](const Wave& wave) { return (wave.pair(kVcc) != 0) == (opcode == 0x07); });
    case 0x08:
    case 0x09:
      return branch([=](const Wave& wave) { return (wave.exec() != 0) == (opcode == 0x09); });
    case 0x0a:
      return become(Wave::State::kAtBarrier);
    case 0x0e:
      return become(Wave::State::kSleeping);
    case 0x10:  // s_sendmsg
      if (bits(encoding.first, 0, 16) != 1)
        encoding.unknown("message", bits(encoding.first, 0, 16));
      return [](Wave&) { Machine::get().events.set_from_mailboxes(); };
    case 0x12:
      return [](Wave&) { throw QueueError::kTrap; };
    case 0x1c:
      return [](Wave& wave) { wave.indexing = false; };
    default:
      encoding.unknown("SOPP", opcode);
  }
}

}  // namespace

Execute decode_scalar(Encoding& encoding) {
  const U32 word = encoding.first;
  switch (word >> 23) {
    case 0x17d:
      return decode_from(sop1(), "SOP1", bits(word, 8, 8), encoding, bits(word, 16, 7));
    case 0x17e: {
      const U32 opcode = bits(word, 16, 7);
      // Its second field is a number, which operand codes from 128 up stand for.
      const U32 second_code = bits(word, 8, 8) + (opcode == kSetIndexOn ? 128 : 0);
      return decode_from(sopc(), "SOPC", opcode, encoding, second_code);
    }
    case 0x17f:
      return decode_sopp(encoding);
    default:
      if (word >> 28 == 0xb) return decode_sopk(encoding);
      return decode_from(sop2(), "SOP2", bits(word, 23, 7), encoding, bits(word, 8, 8));
  }
}

}  // namespace keel::amd_gpu::cdna
