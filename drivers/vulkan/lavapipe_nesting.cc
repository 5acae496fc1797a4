#include "drivers/vulkan/lavapipe_nesting.h"

#include <algorithm>
#include <set>
#include <utility>

namespace keel::vulkan {
namespace {

using codeobj::Instruction;

constexpr size_t kDeepestCondition = 79;

// Follows a module's instructions in order, and counts the conditions that Mesa will put round
// each. It has to see them twice, since the last jump of a construct decides what the earlier ones
// become.
class Nesting {
 public:
  explicit Nesting(const codeobj::SpirvModule& module) : module_(module) {}

  void add(const Instruction& instruction) {
    switch (instruction.opcode()) {
      case SpvOpFunction:
        function_ = &(functions_[instruction[2]] = {});
        open_ = {{}};
        break;
      case SpvOpSelectionMerge:
        open_.push_back({.end = instruction[1], .depth = open_.back().depth + 1});
        break;
      case SpvOpLoopMerge:
        open_.push_back({instruction[1], instruction[2], open_.back().depth});
        break;
      case SpvOpSwitch:
        open_.back().is_switch = true;
        // With a 64-bit selector this misses some cases, which only makes the count higher.
        for (size_t word = 2; word < instruction.size(); word += 2)
          open_.back().cases.insert(instruction[word]);
        break;
      case SpvOpBranchConditional:
        branch(module_.global(instruction[1]), instruction[2], instruction[3]);
        break;
      case SpvOpBranch:
        jump_to(instruction[1], true);
        break;
      case SpvOpReturn:
      case SpvOpReturnValue:
        ending_in_jumps_.insert(open_.back().end);
        jump_out(0, Jump::kOther);
        break;
      case SpvOpFunctionCall:
        function_->calls.emplace_back(open_.back().depth, instruction[3]);
        break;
      case SpvOpLabel:
        begin_block(instruction[1]);
        break;
      default:
        return;
    }
    function_->depth = std::max(function_->depth, open_.back().depth);
  }

  // Calls are inlined.
  void check() {
    for (bool grows = true; std::exchange(grows, false);) {
      for (auto& [id, caller] : functions_) {
        for (const auto& [depth, callee] : caller.calls) {
          const auto called = functions_.find(callee);
          if (called == functions_.end() || depth + called->second.depth <= caller.depth) continue;
          caller.depth = depth + called->second.depth;
          grows = true;
        }
        if (caller.depth > kDeepestCondition) {
          base::fail(KEEL_ERROR_UNSUPPORTED, "the shader nests conditions ", caller.depth,
                     " deep, and lavapipe runs only ", kDeepestCondition,
                     " rightly. Each `else if` adds a level, and so does each early `return`, "
                     "`continue` or `break`, except from a loop that can go round again. Use a "
                     "`switch` whose cases end in `break`.");
        }
      }
    }
  }

  // By the loop's merge block.
  bool has_early_exit(uint32_t loop) const { return loops_with_exits_.contains(loop); }

 private:
  struct Function {
    size_t depth = 0;
    std::vector<std::pair<size_t, uint32_t>> calls;  // How deep each is, and its callee.
  };

  // The function's body, a loop, a switch or an `if`.
  struct Construct {
    uint32_t end = 0;
    uint32_t continue_target = 0;  // Only a loop has one.
    size_t depth = 0;              // Of the code at this point of it.
    bool is_switch = false;
    std::set<uint32_t> cases;
    size_t breaks = 0;  // The part of `depth` that ends with the present case.
    // Whether a jump out of it makes a condition of what follows it, up to the end of the enclosing
    // construct or only of its case.
    bool guards_the_rest = false;
    bool guards_the_case = false;
  };

  enum class Jump { kFromLoop, kFromSwitch, kOther };

  void branch(const Instruction* condition, uint32_t if_true, uint32_t if_false) {
    const uint32_t known = condition ? condition->opcode() : 0;
    if (known != SpvOpConstantFalse) jump_to(if_true, known == SpvOpConstantTrue);
    if (known != SpvOpConstantTrue) jump_to(if_false, known == SpvOpConstantFalse);
  }

  void jump_to(uint32_t label, bool is_sure) {
    for (size_t level = open_.size() - 1; level > 0; --level) {
      const Construct& target = open_[level];
      if (label == target.continue_target) return jump_out(level, Jump::kOther);
      if (label != target.end) continue;
      if (target.is_switch) jump_out(level, Jump::kFromSwitch);
      if (target.continue_target == 0) return;
      if (is_sure) ending_in_jumps_.insert(open_.back().end);
      return jump_out(level, Jump::kFromLoop);
    }
  }

  // Out of all constructs inside the one at `level`. A `return` in a loop is a `break` there, and a
  // `break` from a loop only makes a condition if a later one is sure to come.
  void jump_out(size_t level, Jump jump) {
    bool guards = jump != Jump::kFromLoop;
    for (size_t inner = level + 1; inner < open_.size(); ++inner) {
      const Construct& parent = open_[inner - 1];
      if (parent.continue_target != 0 && (inner - 1 > level || jump == Jump::kFromLoop)) {
        loops_with_exits_.insert(parent.end);
        guards = false;
      }
      guards |= !parent.is_switch && ending_in_jumps_.contains(parent.end);
      Construct& left = open_[inner];
      (jump == Jump::kFromSwitch && inner == level + 1 ? left.guards_the_case
                                                       : left.guards_the_rest) |= guards;
      // Mesa runs the cases as a series of conditions, so the later ones follow this jump.
      left.depth += guards && left.is_switch && inner + 1 == open_.size();
    }
  }

  void begin_block(uint32_t label) {
    while (std::ranges::count(open_, label, &Construct::end) > 0) {
      const Construct ended = std::move(open_.back());
      open_.pop_back();
      open_.back().depth += ended.guards_the_rest || ended.guards_the_case;
      open_.back().breaks += ended.guards_the_case && !ended.guards_the_rest;
    }
    if (open_.back().cases.contains(label))
      open_.back().depth -= std::exchange(open_.back().breaks, 0);
  }

  const codeobj::SpirvModule& module_;
  std::map<uint32_t, Function> functions_;
  Function* function_ = nullptr;
  std::vector<Construct> open_;
  // These two name constructs by their merge blocks.
  std::set<uint32_t> loops_with_exits_;
  std::set<uint32_t> ending_in_jumps_;  // With a `return`, or a `break` from a loop.
};

}  // namespace

void limit_nesting(codeobj::SpirvEditor& editor) {
  Nesting nesting(editor.module);
  for (int pass = 0; pass < 2; ++pass)
    editor.for_each_instruction([&](const Instruction& instruction) { nesting.add(instruction); });
  nesting.check();
  editor.for_each_instruction([&](const Instruction& loop) {
    if (loop.opcode() == SpvOpLoopMerge && nesting.has_early_exit(loop[1]))
      editor.change_word(3, (loop[3] & ~SpvLoopControlUnrollMask) | SpvLoopControlDontUnrollMask);
  });
}

}  // namespace keel::vulkan
