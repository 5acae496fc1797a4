#include "tests/conformance/modelled_queue.h"

#include "tests/conformance/real_gpu.h"

namespace keel::conformance {
namespace {

constexpr uint32_t kCellWords = ModelledQueue::kCellWords;
constexpr uint32_t kMostCopiedWords = 16;
// All launches have workgroups of one size, since PoCL compiles a kernel again for each.
const Dimensions kGroup(8, 2);
constexpr uint32_t kGroupItems = 16;

Dimensions grid_of(const Step& step, const Device& device) {
  const std::array<Dimensions, 6> grids = {{{1, 1}, {6, 1}, {7, 1}, {3, 2}, {1, 2, 3}, {2, 2, 2}}};
  return step.shape % 50 == 0 && is_real_gpu(device) ? Dimensions(3000, 3)
                                                     : grids[step.shape % grids.size()];
}

uint32_t items_in(const Dimensions& grid) {
  return grid.extent[0] * grid.extent[1] * grid.extent[2] * kGroupItems;
}

void mix_model(Words& to, const Words& from, uint32_t value, uint32_t items) {
  for (size_t i = 0; i < std::min<size_t>(items, to.size()); ++i)
    to[i] = to[i] * 5 + from[to.size() - 1 - i] + value;
}

}  // namespace

Step random_step(std::mt19937& random, Step::Kind kind) {
  constexpr uint32_t kCells = ModelledQueue::kCells;
  const auto next = [&] { return static_cast<uint32_t>(random()); };
  const uint32_t to = next() % kCells;
  return {kind, to, (to + 1 + next() % (kCells - 1)) % kCells, next(), next()};
}

Module load_steps(const Device& device) { return device.load(bundle_for(device, "steps")); }

ModelledQueue::ModelledQueue(const Device& on, Module module)
    : device(on),
      pinned_(device.allocate(4 * kMostCopiedWords, KEEL_MEMORY_PINNED)),
      relay_(kMostCopiedWords, 1) {
  use_module(std::move(module));
  model_.relay = model_.pinned = relay_;
  queue.write(pinned_, model_.pinned);
  for (uint32_t cell = 0; cell < kCells; ++cell) {
    model_.cells[cell].resize(kCellWords);
    std::ranges::generate(model_.cells[cell], std::ref(contents_));
    cells_[cell] = device.allocate(4 * kCellWords);
    queue.write(cells_[cell], model_.cells[cell]);
  }
}

ModelledQueue::~ModelledQueue() { wait_for_both_queues(); }

void ModelledQueue::run(const Step& step) {
  step.kind < Step::kFill ? launch_step(step) : transfer_step(step);
}

void ModelledQueue::launch_step(const Step& step) {
  const Buffer& to = cells_[step.to];
  const Dimensions groups = grid_of(step, device);
  const uint32_t value = step.value | (step.kind == Step::kAssert);
  const std::vector<Argument> arguments = {to, value, kCellWords};
  uint32_t items = items_in(groups);
  switch (step.kind) {
    case Step::kMix:
      queue.launch(mix_, groups, kGroup, {to, cells_[step.from], value, kCellWords});
      mix_model(model_.cells[step.to], model_.cells[step.from], value, items);
      return;
    case Step::kPrint: {
      const keel_launch_services_t services{
          .header = {sizeof(services), KEEL_LAUNCH_EXTENSION_SERVICES},
          .print = [](void* printed, const char* text,
                      uint64_t size) { static_cast<std::string*>(printed)->append(text, size); },
          .user_data = &printed_};
      keel_launch_t desc = launch(print_, groups, kGroup, arguments);
      desc.extensions = &services.header;
      queue.enqueue(desc);
      if (const uint32_t word = model_.cells[step.to][0]; word % 7 == 0)
        model_.printed += std::to_string(word) + '\n';
      break;
    }
    case Step::kIndirect: {
      queue.launch(choose_grid_, 1, 1, {grid, cells_[step.from]});
      launch_indirect(stir_, arguments);
      const uint32_t word = model_.cells[step.from][0];
      items = items_in({word % 5, 1 + word / 5 % 2, word / 10 % 3});
      break;
    }
    case Step::kOnOtherQueue:
      other_queue_.wait(queue.timeline(), queue.statistics().last_point);
      queue.wait(other_queue_.timeline(), other_queue_.launch(stir_, groups, kGroup, arguments));
      break;
    default:
      queue.launch(step.kind == Step::kAssert ? assert_ : stir_, groups, kGroup, arguments);
  }
  for (uint32_t& word : std::span(model_.cells[step.to]).first(std::min(items, kCellWords)))
    word = word * 3 + value;
}

// Only the first half of a cell is ever overwritten. Mixing carries a wrong word into the second
// half, where it stays until the check.
void ModelledQueue::transfer_step(const Step& step) {
  const uint32_t count = 1 + step.shape % kMostCopiedWords;
  const uint32_t start = step.shape / kMostCopiedWords % (kCellWords / 2 - count + 1);
  const uint64_t size = 4 * count;
  const Buffer target = cells_[step.to].view(4 * start, size);
  const Buffer& source = cells_[step.from];
  const Words& source_model = model_.cells[step.from];
  Words written(count, step.value);
  switch (step.kind) {
    case Step::kFill:
      queue.fill(target, step.value);
      break;
    case Step::kUploadAfterKernel:
      if (device.has("pinned_in_kernels")) {
        queue.launch(mix_, {1, 1}, kGroup, {pinned_, source, step.value, kMostCopiedWords});
        queue.copy(pinned_.host().data(), target, size);
        mix_model(model_.pinned, source_model, step.value, kGroupItems);
        written = model_.pinned;
        break;
      }
      [[fallthrough]];
    case Step::kCopy:
      queue.copy(source, target, size);
      written = source_model;
      break;
    case Step::kUpload: {
      if (uploads_in_use_ == uploads_.size()) uploads_.emplace_back(kMostCopiedWords);
      Words& memory = uploads_[uploads_in_use_++];
      std::ranges::generate(memory, std::ref(contents_));
      queue.copy(memory.data(), target, size);
      written = memory;
      break;
    }
    default:
      if (step.kind == Step::kUploadAfterDownload) {
        queue.copy(source, relay_.data(), size);
        std::copy_n(source_model.begin(), count, model_.relay.begin());
      } else {
        queue.call([this, value = step.value] {
          for (uint32_t& word : relay_) word = word * 3 + value;
        });
        model_.relay = stirred(model_.relay, {step.value});
      }
      queue.copy(relay_.data(), target, size);
      written = model_.relay;
  }
  std::copy_n(written.begin(), count, model_.cells[step.to].begin() + start);
}

uint64_t ModelledQueue::launch_indirect(const Kernel& kernel, List<Argument> arguments) const {
  const keel_launch_indirect_t indirect{
      {sizeof(indirect), KEEL_LAUNCH_EXTENSION_INDIRECT}, grid.get(), 0};
  keel_launch_t desc = launch(kernel, {}, kGroup, arguments);
  desc.extensions = &indirect.header;
  return queue.enqueue(desc);
}

void ModelledQueue::renew_cell(uint32_t cell, keel_memory_kind_t kind) {
  const Buffer old = std::exchange(cells_[cell], queue.allocate(4 * kCellWords, kind));
  queue.copy(old, cells_[cell], old.size());
}

void ModelledQueue::renew_module() {
  // The old one goes first, so that the vendor may give the same handles for the new one.
  stir_ = mix_ = assert_ = print_ = choose_grid_ = {};
  module_ = {};
  use_module(load_steps(device));
}

void ModelledQueue::use_module(Module module) {
  module_ = std::move(module);
  stir_ = module_.kernel("stir_items");
  mix_ = module_.kernel("mix_reversed");
  assert_ = module_.kernel("stir_and_assert");
  print_ = module_.kernel("stir_and_print");
  choose_grid_ = module_.kernel("choose_grid");
}

void ModelledQueue::finish() {
  queue.finish(kPatience);
  uploads_in_use_ = 0;
}

void ModelledQueue::wait_for_both_queues() const {
  for (const Queue& each : {queue, other_queue_})
    EXPECT_NE(keel_queue_finish(each.get(), kPatience), KEEL_ERROR_TIMEOUT);
}

testing::AssertionResult ModelledQueue::ends_in(const State& expected) const {
  wait_for_both_queues();
  const Queue reader = device.create_queue();
  for (uint32_t cell = 0; cell < kCells; ++cell) {
    if (auto result = same(reader.read<uint32_t>(cells_[cell]), expected.cells[cell]); !result)
      return result << " in cell " << cell;
  }
  if (auto result = same(relay_, expected.relay); !result) return result << " in plain memory";
  if (auto result = same(reader.read<uint32_t>(pinned_), expected.pinned); !result)
    return result << " in pinned memory";
  if (printed_ == expected.printed) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it printed\n"
                                     << printed_ << "and not\n"
                                     << expected.printed;
}

}  // namespace keel::conformance
