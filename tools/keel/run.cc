// `keel run`.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <deque>
#include <map>
#include <memory>
#include <tuple>

#include "base/arithmetic.h"
#include "base/text.h"
#include "keel/keel.hpp"
#include "tools/keel/command.h"
#include "tools/keel/npy.h"
#include "tools/keel/open_device.h"
#include "tools/keel/output.h"
#include "tools/keel/pending_file.h"
#include "tools/keel/run_argument.h"
#include "tools/keel/run_guards.h"

namespace keel::tool {
namespace {

// Every Vulkan device binds a storage buffer of this size.
constexpr uint64_t kLeastBindingLimit = 1 << 27;

struct RunOptions {
  std::string file;
  std::vector<std::string> arguments;
  std::string device;
  std::string kernel;
  std::string grid;
  std::string block;
  std::string compiler_options;
  uint64_t local_bytes = 0;
  bool json = false;
};

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

std::string describe_parameter(const Kernel& kernel, uint32_t index) {
  const char* name = kernel.parameter(index).name;
  return base::concat("parameter ", index, *name ? base::concat(" (", name, ")") : "", " of ",
                      kernel.info().name);
}

struct Output {
  Output(const std::string& path, Array array, Buffer buffer)
      : file(path), array(std::move(array)), buffer(std::move(buffer)) {}

  PendingFile file;
  Array array;
  Buffer buffer;
};

class Run {
 public:
  Run(const Device& device, Kernel kernel, std::string code_path, uint64_t work_items)
      : device_(device),
        queue_(device.create_queue()),
        kernel_(std::move(kernel)),
        code_path_(std::move(code_path)),
        work_items_(work_items) {}

  void add(const RunArgument& given) {
    if (given.kind != KEEL_ARGUMENT_BUFFER) {
      arguments.emplace_back(
          keel_argument_t{.kind = given.kind, .value = &given.bits, .size = given.size});
      return;
    }
    Array array = given.input.empty() ? make_array(given.type, given.size, given.count)
                                      : read_npy(given.input);
    const uint32_t index = arguments.size();
    const Buffer& buffer =
        buffers_.try_emplace(index, device_, queue_, array.size, index, work_items_)
            .first->second.buffer();
    if (array.file) {
      queue_.copy_from_file(fileno(array.file.get()), buffer, array.header.size());
    } else if (given.input.empty()) {
      queue_.fill(buffer, uint8_t{0});
    } else {
      queue_.write(buffer, array.data);
    }
    queue_.finish();  // So that the kernel's time does not include it.
    arguments.emplace_back(buffer).flags = array.type << KEEL_ARGUMENT_TYPE_SHIFT;
    if (given.output.empty()) return;
    for (const Output& output : outputs_) {
      if (output.file.replaces(given.output))
        throw UsageError(given.output + " is the output of two arguments");
    }
    if (outputs_.emplace_back(given.output, std::move(array), buffer).file.replaces(code_path_))
      throw UsageError("an output would replace the code, " + code_path_);
  }

  // A Vulkan device may drop a write past a binding's range, which would hide it. So the range
  // takes in the guard, unless the shader would see that in the length of its array.
  void widen_bindings(keel_launch_t desc, const char* compiler_options) {
    if (buffers_.empty() || kernel_.info().parameter_count == 0 ||
        kernel_.parameter(0).binding == KEEL_UNKNOWN ||
        asks_for_array_length(code_path_, compiler_options)) {
      return;
    }
    desc.grid[0] = 0;
    queue_.enqueue(desc);  // Runs nothing, and refuses a buffer that is too small for its block.
    for (const auto& [index, guarded] : buffers_) {
      if (std::string_view(kernel_.parameter(index).detail) != "storage") continue;
      const Buffer& wide = widened_.emplace_back(guarded.with_upper_guard());
      if (wide.size() <= kLeastBindingLimit) arguments[index].buffer = wide.get();
    }
  }

  // Gives the kernel's seconds, by the device's clock if it has one.
  double launch(const keel_launch_t& desc) {
    const bool timed = device_.has("timestamps");
    const Signal gate = Signal::create();
    queue_.wait(gate, 1);  // So that the three go to the device together.
    if (timed) queue_.timestamp(&times_[0]);
    queue_.enqueue(desc);
    if (timed) queue_.timestamp(&times_[1]);
    const auto start = std::chrono::steady_clock::now();
    gate.raise(1);
    queue_.finish();
    return timed ? (times_[1] - times_[0]) / 1e9
                 : std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void check_guards() const {
    for (const auto& [index, guarded] : buffers_) {
      const std::string damage = guarded.damage(queue_);
      if (damage.empty()) continue;
      throw std::runtime_error(base::concat("the buffer for ", describe_parameter(kernel_, index),
                                            ' ', damage, ". Check the grid and the sizes"));
    }
  }

  // Also lets go of the buffers.
  void write_outputs() {
    for (Output& output : outputs_) {
      const std::string& header = output.array.header;
      if (output.file.is_regular()) {
        output.file.write({header}, [&](int descriptor) {
          queue_.copy_to_file(output.buffer, descriptor, header.size());
          queue_.finish();
        });
      } else {
        const std::vector<char> data = queue_.read<char>(output.buffer);
        output.file.write({header, {data.data(), data.size()}});
      }
      output.buffer = {};
    }
    buffers_.clear();
    widened_.clear();
  }

  void commit_outputs() {
    std::vector<PendingFile*> files;
    files.reserve(outputs_.size());
    for (Output& output : outputs_) files.push_back(&output.file);
    PendingFile::commit(files);
  }

  std::vector<Argument> arguments;

 private:
  const Device device_;
  const Queue queue_;
  const Kernel kernel_;
  const std::string code_path_;
  const uint64_t work_items_;
  std::array<uint64_t, 2> times_{};
  std::map<uint32_t, GuardedBuffer> buffers_;  // By parameter.
  std::vector<Buffer> widened_;
  std::deque<Output> outputs_;
};

// How `value` would be misread by `parameter`, or "". The bits of 2 are not those of 2.0, and those
// of -1 are a large unsigned number.
std::string mismatch(const keel_parameter_info_t& parameter, const RunArgument& value) {
  const std::string type = base::concat(value.type, 8 * value.size);
  if (parameter.kind == KEEL_PARAMETER_BUFFER) return "a buffer, but a value is given";
  if (parameter.type == KEEL_VALUE_FLOAT)
    return value.type == 'f' ? "" : "a floating-point number, not " + type;
  const bool is_signed = parameter.type == KEEL_VALUE_SIGNED;
  const bool is_unsigned = parameter.type == KEEL_VALUE_UNSIGNED;
  if (!is_signed && !is_unsigned && parameter.type != KEEL_VALUE_INTEGER) return "";
  // Where a device has no halves, kernels take their bits as a short.
  if (value.type == 'f') return parameter.size == 2 ? "" : "an integer, not " + type;
  if (parameter.size != value.size || value.bits >> (8 * value.size - 1) == 0) return "";
  if (is_unsigned && value.type == 'i')
    return base::concat("an unsigned integer, not ", static_cast<int64_t>(value.bits));
  if (is_signed && value.type == 'u')
    return base::concat("a signed integer, for which ", value.bits, " is too large");
  return "";
}

void check_types(const Kernel& kernel, const std::vector<RunArgument>& given) {
  for (uint32_t index = 0; index < given.size() && index < kernel.info().parameter_count; ++index) {
    if (given[index].kind != KEEL_ARGUMENT_VALUE) continue;
    const keel_parameter_info_t parameter = kernel.parameter(index);
    const std::string wanted = mismatch(parameter, given[index]);
    if (wanted.empty()) continue;
    throw std::runtime_error(base::concat(describe_parameter(kernel, index), " takes ", wanted));
  }
}

Kernel load_kernel(const Device& device, const RunOptions& options) {
  Module module;
  try {
    module = device.load_file(options.file.c_str(), or_null(options.compiler_options));
  } catch (const Error& error) {
    if (error.status() == KEEL_ERROR_INVALID_ARGUMENT) throw UsageError(error.what());
    throw;
  }
  Kernel kernel = module.kernel(or_null(options.kernel));
  if (options.block.empty() && kernel.info().workgroup_size[0] == 0) {
    throw std::runtime_error(
        base::concat(kernel.info().name, " has no workgroup size of its own: give --block"));
  }
  return kernel;
}

void fail_for_fault(int signal) {
  const std::string_view message =
      signal == SIGFPE ? "keel: the kernel divided an integer by zero, or the quotient overflowed\n"
                       : "keel: the kernel crashed. Check that the grid stays inside its buffers\n";
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
  _exit(1);
}

// On a CPU device a kernel's fault is this process's own, and would end it without a word.
class FaultsAreFailures {
 public:
  explicit FaultsAreFailures(const Device& device) {
    if (device.text("type") != "cpu") return;
    struct sigaction action{};
    action.sa_handler = fail_for_fault;
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE})
      sigaction(signal, &action, &earlier_[signal]);
  }
  FaultsAreFailures(const FaultsAreFailures&) = delete;
  ~FaultsAreFailures() {
    for (const auto& [signal, action] : earlier_) sigaction(signal, &action, nullptr);
  }

 private:
  std::map<int, struct sigaction> earlier_;
};

void run(const RunOptions& options) {
  const std::vector<uint32_t> grid = parse_dimensions(options.grid, "--grid");
  const auto block =
      options.block.empty() ? std::vector<uint32_t>() : parse_dimensions(options.block, "--block");
  if (std::ranges::count(block, 0) > 0) throw UsageError("--block cannot have a zero");
  if (options.local_bytes > UINT32_MAX) throw UsageError("--local is out of range");
  const std::vector<RunArgument> given(options.arguments.begin(), options.arguments.end());

  const Instance instance = instance_for(options.device);
  const Device device = instance.device(or_null(options.device));
  const Kernel kernel = load_kernel(device, options);
  check_types(kernel, given);
  uint64_t work_items = 1;
  const auto own = std::to_array(kernel.info().workgroup_size);
  for (const auto sizes :
       {std::span(grid), block.empty() ? std::span<const uint32_t>(own) : block}) {
    for (const uint32_t size : sizes) work_items = base::saturating_multiply(work_items, size);
  }
  Run run(device, kernel, options.file, work_items);
  for (const RunArgument& argument : given) run.add(argument);
  keel_launch_t desc = launch(kernel, {}, {}, run.arguments);
  desc.dimensions = grid.size();
  desc.local_bytes = options.local_bytes;
  std::ranges::copy(grid, desc.grid);
  std::ranges::copy(block, desc.workgroup_size);
  run.widen_bindings(desc, or_null(options.compiler_options));
  const double seconds = [&] {
    const FaultsAreFailures faults(device);
    const double taken = run.launch(desc);
    run.check_guards();
    return taken;
  }();
  run.write_outputs();
  instance.shutdown();  // Waits for the buffers to be freed, which is when KEEL_DEBUG checks them.

  if (options.json) {
    JsonWriter()
        .begin_object()
        .field("device", device.id())
        .field("kernel", kernel.info().name)
        .field("seconds", seconds)
        .end();
  } else {
    print_line(base::concat(kernel.info().name, " ran on ", device.id(), " (", device.text("name"),
                            ") in ", significant(seconds * 1e3), " ms"));
  }
  finish_output();
  run.commit_outputs();  // Last, so that no failure comes after a file is replaced.
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  return {
      "run",
      "Run one kernel on NumPy files",
      "Arguments are TYPE:VALUE, in:FILE, inout:FILE:OUT, out:FILE:TYPE:COUNT and local:BYTES.\n"
      "The types are i8 to i64, u8 to u64, f16, f32 and f64. For example:\n"
      "  keel run saxpy.cl --grid 4096 --block 256 f32:2.5 in:x.npy inout:y.npy:result.npy "
      "u32:1048576",
      {{"file", "FILE", "The code", &options->file, true},
       {"arguments", "ARGUMENT", "One for each of the kernel's parameters", &options->arguments},
       {"--device", "ID", "By default KEEL_DEVICE, or else the best one", &options->device},
       {"--kernel", "NAME", "Needed if the file has several", &options->kernel},
       {"--grid", "X[,Y[,Z]]", "Workgroups", &options->grid, true},
       {"--block", "X[,Y[,Z]]", "The workgroup size. By default the kernel's own", &options->block},
       {"--local", "BYTES", "Dynamic local memory", &options->local_bytes},
       {"--options", "TEXT", "For the compiler, if the file is source", &options->compiler_options,
        false, true},
       {"--json", "", "Print JSON", &options->json}},
      [options] { run(*options); }};
}

}  // namespace keel::tool
