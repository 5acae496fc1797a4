#include "drivers/opencl/pocl_barriers.h"

#include "base/text.h"

namespace keel::opencl {

using namespace driver::llvm_api;

// What work_group_reduce_add and its kin start with.
constexpr std::string_view kScratchMemory = "__pocl_work_group_alloca";

BarrierLoop::BarrierLoop(const driver::llvm_api::Api& llvm, driver::llvm_api::Context context,
                         driver::llvm_api::Module module, Builder builder, Value kernel)
    : llvm_(llvm), context_(context), module_(module), builder_(builder), kernel_(kernel) {
  std::vector<Value> collectives;
  for (Value instruction : llvm.instructions(kernel)) {
    Value callee = llvm.callee(instruction);
    const std::string_view name = callee ? llvm.name(callee) : "";
    if (name == kPoclBarrier) barriers_.push_back(instruction);
    if (name == kScratchMemory) collectives.push_back(instruction);
  }
  // Called in a loop, these would overwrite a result that other work-items have yet to read.
  for (Value collective : collectives) {
    llvm.PositionBuilderBefore(builder, collective);
    llvm.InsertIntoBuilder(builder, barriers_.emplace_back(llvm.InstructionClone(barriers_.at(0))));
  }
}

void BarrierLoop::append_to(Block block) {
  llvm_.PositionBuilderAtEnd(builder_, block);
  llvm_.SetCurrentDebugLocation2(builder_, nullptr);
}

void BarrierLoop::move(Value instruction) {
  llvm_.InstructionRemoveFromParent(instruction);
  llvm_.InsertIntoBuilder(builder_, instruction);
}

void BarrierLoop::split_blocks() {
  for (Value barrier : barriers_) {
    Block rest = llvm_.AppendBasicBlockInContext(context_, kernel_, "");
    append_to(rest);
    while (Value next = llvm_.GetNextInstruction(barrier)) move(next);
    append_to(llvm_.GetInstructionParent(barrier));
    llvm_.BuildBr(builder_, rest);
  }
}

// Its name makes it a `local` variable of the kernel.
Value BarrierLoop::add_round_variable() {
  Type word = llvm_.Int64TypeInContext(context_);
  const std::string name = base::concat(llvm_.name(kernel_), kRoundVariable);
  Value variable = llvm_.AddGlobal(module_, word, name.c_str());
  llvm_.SetInitializer(variable, llvm_.GetUndef(word));
  llvm_.SetLinkage(variable, kInternal);
  return variable;
}

void BarrierLoop::join_blocks() {
  Block start = llvm_.GetFirstBasicBlock(kernel_);
  std::vector<Block> ends;
  for (Block block : llvm_.blocks(kernel_)) {
    if (llvm_.GetNumSuccessors(llvm_.GetBasicBlockTerminator(block)) == 0) ends.push_back(block);
  }
  Block entry = llvm_.InsertBasicBlockInContext(context_, start, "");
  Block dispatch = llvm_.InsertBasicBlockInContext(context_, start, "");
  Block unfinished = llvm_.AppendBasicBlockInContext(context_, kernel_, "");
  Block meeting = llvm_.AppendBasicBlockInContext(context_, kernel_, "");
  Block exit = llvm_.AppendBasicBlockInContext(context_, kernel_, "");

  // Variables now live for as long as the loop.
  append_to(entry);
  for (Value instruction : llvm_.instructions(kernel_)) {
    Value callee = llvm_.callee(instruction);
    if (callee && llvm_.name(callee).starts_with("llvm.lifetime.")) {
      llvm_.InstructionEraseFromParent(instruction);
    } else if (llvm_.GetInstructionOpcode(instruction) == kAlloca &&
               llvm_.IsAConstantInt(llvm_.GetOperand(instruction, 0))) {
      move(instruction);
    }
  }

  // The step is volatile, or else the optimiser would bring the first shape back. It is atomic, or
  // else PoCL would take it to be the same for all work-items, and add barriers to inner loops.
  constexpr unsigned kFinished = 0;
  constexpr unsigned kStart = 1;
  Type word = llvm_.Int64TypeInContext(context_);
  Value step = llvm_.BuildAlloca(builder_, word, "");
  const auto number = [&](unsigned value) { return llvm_.ConstInt(word, value, 0); };
  const auto read = [&](Value variable) {
    Value value = llvm_.BuildLoad2(builder_, word, variable, "");
    llvm_.SetVolatile(value, 1);
    llvm_.SetOrdering(value, kMonotonic);
    return value;
  };
  const auto end_block = [&](Block block, unsigned next_step, Block target) {
    if (Value old = llvm_.GetBasicBlockTerminator(block)) llvm_.InstructionEraseFromParent(old);
    append_to(block);
    llvm_.SetVolatile(llvm_.BuildStore(builder_, number(next_step), step), 1);
    llvm_.BuildBr(builder_, target);
  };

  // Work-items count the loop's rounds, and one that stops at a barrier says in which. Thus the
  // loop goes on if some have returned early, as it does on a GPU.
  Value rounds = llvm_.BuildAlloca(builder_, word, "");
  Value last_unfinished_round = add_round_variable();
  llvm_.BuildStore(builder_, number(0), rounds);
  llvm_.BuildStore(builder_, number(0), last_unfinished_round);
  llvm_.InsertIntoBuilder(builder_, llvm_.InstructionClone(barriers_[0]));
  end_block(entry, kStart, dispatch);

  append_to(dispatch);
  Value round =
      llvm_.BuildAdd(builder_, llvm_.BuildLoad2(builder_, word, rounds, ""), number(1), "");
  llvm_.BuildStore(builder_, round, rounds);
  Value cases = llvm_.BuildSwitch(builder_, read(step), meeting, barriers_.size() + 1);
  llvm_.AddCase(cases, number(kStart), start);
  for (Block block : ends) end_block(block, kFinished, meeting);
  unsigned next_step = kStart;
  for (Value barrier : barriers_) {
    Block block = llvm_.GetInstructionParent(barrier);
    llvm_.AddCase(cases, number(++next_step),
                  llvm_.GetSuccessor(llvm_.GetBasicBlockTerminator(block), 0));
    end_block(block, next_step, unfinished);
    if (barrier != barriers_[0]) llvm_.InstructionEraseFromParent(barrier);
  }

  append_to(unfinished);
  llvm_.BuildStore(builder_, round, last_unfinished_round);
  llvm_.BuildBr(builder_, meeting);

  append_to(meeting);
  move(barriers_[0]);
  Value goes_on =
      llvm_.BuildICmp(builder_, kUnsignedAtLeast, read(last_unfinished_round), round, "");
  llvm_.BuildCondBr(builder_, goes_on, dispatch, exit);
  append_to(exit);
  llvm_.BuildRetVoid(builder_);
}

}  // namespace keel::opencl
