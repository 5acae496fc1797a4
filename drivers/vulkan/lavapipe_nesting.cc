#include "drivers/vulkan/lavapipe_nesting.h"

#include <algorithm>
#include <set>
#include <utility>

#include "codeobj/spirv_grammar.h"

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
        block_ = 0;
        break;
      case SpvOpSelectionMerge:
        open_.push_back({.end = instruction[1], .depth = open_.back().depth + 1});
        break;
      case SpvOpLoopMerge:
        open_.push_back({instruction[1], instruction[2], open_.back().depth});
        break;
      case SpvOpSwitch:
        note_choice(instruction[1]);
        open_.back().is_switch = true;
        // With a 64-bit selector this misses some cases, which only makes the count higher.
        for (size_t word = 2; word < instruction.size(); word += 2)
          open_.back().cases.insert(instruction[word]);
        if (is_reached_) reached_.insert(open_.back().cases.begin(), open_.back().cases.end());
        break;
      case SpvOpBranchConditional:
        branch(instruction[1], instruction[2], instruction[3]);
        break;
      case SpvOpBranch:
        jump_to(instruction[1], true);
        break;
      case SpvOpReturn:
      case SpvOpReturnValue:
        ending_in_jumps_.insert(open_.back().end);
        count_exit();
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

  // The conditions and selectors that Mesa must not see through, by their blocks. There are none
  // unless the exits of loops would be too deep if they all nested.
  std::map<uint32_t, uint32_t> choices_to_hide() const {
    size_t deepest = 0;
    size_t exits = 0;
    for (const auto& [id, function] : functions_) {
      deepest = std::max(deepest, function.depth);
      exits += function.most_exits;
    }
    return deepest + exits > kDeepestCondition ? choices_ : std::map<uint32_t, uint32_t>();
  }

  // By the loop's merge block.
  bool has_early_exit(uint32_t loop) const { return loops_with_exits_.contains(loop); }

 private:
  struct Function {
    size_t depth = 0;
    size_t most_exits = 0;  // Of one loop, with those of the loops inside it.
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
    bool has_continue = false;
    size_t exits = 0;  // Of an outermost loop.
  };

  enum class Jump { kFromLoop, kFromSwitch, kOther };

  void note_choice(uint32_t value) {
    const auto has_exit = [&](const Construct& loop) { return has_early_exit(loop.end); };
    if (std::ranges::any_of(open_, has_exit)) choices_[block_] = value;
  }

  void count_exit() {
    const auto is_loop = [](const Construct& construct) { return construct.continue_target != 0; };
    if (const auto loop = std::ranges::find_if(open_, is_loop); loop != open_.end())
      function_->most_exits = std::max(function_->most_exits, ++loop->exits);
  }

  void branch(uint32_t condition, uint32_t if_true, uint32_t if_false) {
    const Instruction* constant = module_.global(condition);
    const uint32_t known = constant ? constant->opcode() : 0;
    if (known != SpvOpConstantFalse && known != SpvOpConstantTrue) note_choice(condition);
    if (known != SpvOpConstantFalse) jump_to(if_true, known == SpvOpConstantTrue);
    if (known != SpvOpConstantTrue) jump_to(if_false, known == SpvOpConstantFalse);
  }

  void jump_to(uint32_t label, bool is_sure) {
    if (is_reached_) reached_.insert(label);
    for (size_t level = open_.size() - 1; level > 0; --level) {
      const Construct& target = open_[level];
      if (label == target.continue_target) {
        for (size_t inner = level; inner < open_.size(); ++inner) open_[inner].has_continue = true;
        return jump_out(level, Jump::kOther);
      }
      if (label != target.end) continue;
      if (target.is_switch) jump_out(level, Jump::kFromSwitch);
      if (target.continue_target == 0) return;
      if (is_sure) ending_in_jumps_.insert(open_.back().end);
      count_exit();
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
    is_reached_ = block_ == 0 || reached_.contains(label);
    block_ = label;
    while (std::ranges::count(open_, label, &Construct::end) > 0) {
      const Construct ended = std::move(open_.back());
      open_.pop_back();
      open_.back().depth += ended.guards_the_rest || ended.guards_the_case;
      open_.back().breaks += ended.guards_the_case && !ended.guards_the_rest;
      // Every way through it leaves the loop or the function.
      if (!is_reached_ && !ended.has_continue) ending_in_jumps_.insert(open_.back().end);
    }
    if (open_.back().cases.contains(label))
      open_.back().depth -= std::exchange(open_.back().breaks, 0);
  }

  const codeobj::SpirvModule& module_;
  std::map<uint32_t, Function> functions_;
  Function* function_ = nullptr;
  std::vector<Construct> open_;
  uint32_t block_ = 0;
  bool is_reached_ = true;                // Whether control can come to `block_`.
  std::set<uint32_t> reached_;            // The blocks that it is known to come to.
  std::map<uint32_t, uint32_t> choices_;  // What each block in a loop with early exits branches on.
  // These two name constructs by their merge blocks.
  std::set<uint32_t> loops_with_exits_;
  std::set<uint32_t> ending_in_jumps_;  // With a `return`, or a `break` from a loop.
};

// Gives blocks a copy of the value that they branch on, which Mesa cannot see through.
class ChoiceHider {
 public:
  // `choices` has that value for each such block.
  ChoiceHider(codeobj::SpirvEditor& editor, std::map<uint32_t, uint32_t> choices)
      : editor_(editor), choices_(std::move(choices)) {
    if (choices_.empty()) return;
    word_ = editor.type(SpvOpTypeInt, {32, 0});
    groups_ = editor.built_in(SpvBuiltInNumWorkgroups, editor.type(SpvOpTypeVector, {word_, 3}));
    const auto note_type = [&](const Instruction& instruction) {
      const char* operands = codeobj::spirv_operands(instruction.opcode());
      if (operands && std::string_view(operands).starts_with("TR"))
        types_[instruction[2]] = instruction[1];
    };
    editor.for_each_declaration(note_type);
    editor.for_each_instruction(note_type);
  }

  void begin_function() { counter_ = 0; }

  void begin_block(uint32_t label) {
    block_ = label;
    copy_ = 0;
    if (counter_ || choices_.empty()) return;
    editor_.change_word(1, label);
    counter_ = editor_.emit(SpvOpVariable,
                            editor_.type(SpvOpTypePointer, {SpvStorageClassFunction, word_}),
                            {SpvStorageClassFunction, number(0)});
  }

  // Gives the block's copy, or 0 if it needs none. The first call emits it.
  uint32_t copy() {
    const auto choice = choices_.find(block_);
    if (copy_ || choice == choices_.end() || !types_.contains(choice->second)) return copy_;
    const uint32_t value = choice->second;
    const uint32_t type = types_[value];
    const uint32_t never = emit_false();
    // Mesa could simplify a selection between this value and a constant.
    const uint32_t other = editor_.emit(
        type == editor_.type(SpvOpTypeBool, {}) ? SpvOpLogicalNot : SpvOpNot, type, {value});
    return copy_ = editor_.emit(SpvOpSelect, type, {never, other, value});
  }

 private:
  uint32_t number(uint32_t value) { return editor_.constant(SpvOpConstant, word_, {value}); }

  // Bit 1 of a square is never set. Its root differs each time, or Mesa would learn the answer from
  // an earlier branch on it.
  uint32_t emit_false() {
    // The shader may have declared the variable as signed.
    const Instruction* own = editor_.module.variable(groups_);
    const uint32_t triple =
        own ? (*editor_.module.global((*own)[1]))[3] : editor_.type(SpvOpTypeVector, {word_, 3});
    const uint32_t groups =
        editor_.emit(SpvOpCompositeExtract, own ? (*editor_.module.global(triple))[2] : word_,
                     {editor_.emit(SpvOpLoad, triple, {groups_}), 0});
    const uint32_t root =
        editor_.emit(SpvOpIAdd, word_, {editor_.emit(SpvOpLoad, word_, {counter_}), groups});
    // A store has its pointer and its value where other instructions have a type and a result.
    editor_.emit(SpvOpStore, counter_, {}, root);
    const uint32_t square = editor_.emit(SpvOpIMul, word_, {root, root});
    return editor_.emit(SpvOpINotEqual, editor_.type(SpvOpTypeBool, {}),
                        {editor_.emit(SpvOpBitwiseAnd, word_, {square, number(2)}), number(0)});
  }

  codeobj::SpirvEditor& editor_;
  const std::map<uint32_t, uint32_t> choices_;
  std::map<uint32_t, uint32_t> types_;  // Of all values.
  uint32_t word_ = 0;                   // The type.
  uint32_t groups_ = 0;                 // The variable with the number of workgroups.
  uint32_t counter_ = 0;                // The present function's variable with the last root.
  uint32_t block_ = 0;
  uint32_t copy_ = 0;
};

}  // namespace

void limit_nesting(codeobj::SpirvEditor& editor) {
  Nesting nesting(editor.module);
  for (int pass = 0; pass < 2; ++pass)
    editor.for_each_instruction([&](const Instruction& instruction) { nesting.add(instruction); });
  nesting.check();
  ChoiceHider hider(editor, nesting.choices_to_hide());
  editor.for_each_instruction([&](const Instruction& instruction) {
    switch (instruction.opcode()) {
      case SpvOpFunction:
        hider.begin_function();
        break;
      case SpvOpLabel:
        hider.begin_block(instruction[1]);
        break;
      // Nothing may stand between these two and their branch, so the copy comes first.
      case SpvOpSelectionMerge:
        if (hider.copy()) editor.change_word(1, instruction[1]);
        break;
      case SpvOpLoopMerge:
        if (hider.copy() || nesting.has_early_exit(instruction[1])) {
          editor.change_word(
              3, (instruction[3] & ~SpvLoopControlUnrollMask) | SpvLoopControlDontUnrollMask);
        }
        break;
      case SpvOpBranchConditional:
      case SpvOpSwitch:
        if (const uint32_t copy = hider.copy()) editor.change_word(1, copy);
        break;
      default:
        break;
    }
  });
}

}  // namespace keel::vulkan
