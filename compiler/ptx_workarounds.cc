#include "compiler/ptx_workarounds.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/llvm_text.h"
#include "compiler/source.h"

namespace keel::compiler {
namespace {

// NVIDIA's driver 580 gets a comparison wrong that follows a 16-bit min and max with constants.
std::string widen_min_or_max(std::string_view line) {
  if (!line.starts_with("\tmin.s16 ") && !line.starts_with("\tmax.s16 ")) return std::string(line);
  const size_t first = line.find(',');
  const size_t second = line.rfind(',');
  return base::concat(
      "\t{ .reg .b16 %half; .reg .b32 %wide<2>; mov.b16 %half", line.substr(first, second - first),
      "; cvt.s32.s16 %wide0, %half; mov.b16 %half", line.substr(second),
      " cvt.s32.s16 %wide1, %half;", line.substr(0, 4), ".s32 %wide0, %wide0, %wide1; cvt.u16.u32",
      line.substr(8, first - 8), ", %wide0; }");
}

// The width of a register such as %rd7, by the names that compilers give. 0 for any other operand.
uint32_t register_bits(std::string_view operand) {
  const std::string_view kind = operand.substr(0, operand.find_last_not_of("0123456789") + 1);
  if (kind == operand) return 0;
  return kind == "%rs" ? 16 : kind == "%r" ? 32 : kind == "%rd" ? 64 : 0;
}

// When it stores part of a register that holds a floating-point number, NVIDIA's assembler 13.0
// converts the number to an integer, where it should take the low bits. It does not if they are
// copied first, which costs no instruction. A line of inline assembly may go on after the store.
std::string copy_before_narrow_store(std::string_view line) {
  const std::string_view store = before(line, ";");
  if (!line.starts_with("\tst.") || store == line) return std::string(line);
  const std::string_view instruction = before(store.substr(1), " \t");
  const std::string_view type = instruction.substr(instruction.rfind('.'));
  const uint32_t stored_bits = number_at(type.substr(std::min<size_t>(2, type.size())));
  const std::string_view rest = after(after(store, "]"), ",");
  const std::string_view values = before(rest, rest.find('{') == rest.npos ? "," : "}");

  std::string copies;
  std::string changed;
  const char* done = line.data();
  for (size_t at = 0, count = 0; (at = values.find('%', at)) != values.npos; ++at) {
    const std::string_view value = before(values.substr(at), ", ");
    const uint32_t bits = register_bits(value);
    if (stored_bits == 0 || stored_bits >= bits) continue;
    const std::string copy = base::concat("%low", count++);
    const std::string move = bits == 32 ? "mov.b32" : base::concat("cvt.u32.u", bits);
    copies += base::concat(" .reg .b32 ", copy, "; ", move, ' ', copy, ", ", value, ';');
    changed.append(done, value.begin()) += copy;
    done = value.end();
  }
  if (copies.empty()) return std::string(line);
  return base::concat("\t{", copies, changed.append(done, store.end()), "; }", after(line, ";"));
}

}  // namespace

std::string avoid_assembler_bugs(std::string_view ptx) {
  std::string changed;
  while (!ptx.empty()) changed += copy_before_narrow_store(widen_min_or_max(take_line(ptx))) + '\n';
  return changed;
}

}  // namespace keel::compiler
