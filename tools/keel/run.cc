// `keel run`.
#include <algorithm>
#include <chrono>
#include <deque>
#include <memory>

#include "base/arithmetic.h"
#include "base/text.h"
#include "keel/keel.hpp"
#include "tools/keel/command.h"
#include "tools/keel/npy.h"
#include "tools/keel/open_device.h"
#include "tools/keel/output.h"
#include "tools/keel/pending_file.h"
#include "tools/keel/run_argument.h"

namespace keel::tool {
namespace {

struct Options {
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

struct Output {
  Output(const std::string& path, Array array, Buffer buffer)
      : file(path), array(std::move(array)), buffer(std::move(buffer)) {}

  PendingFile file;
  Array array;
  Buffer buffer;
};

class Run {
 public:
  explicit Run(const Device& device) : device_(device), queue_(device.create_queue()) {}

  void add(const RunArgument& given) {
    if (given.kind != KEEL_ARGUMENT_BUFFER) {
      arguments.emplace_back(
          keel_argument_t{.kind = given.kind, .value = &given.bits, .size = given.size});
      return;
    }
    Array array = given.input.empty() ? Array() : read_npy(given.input);
    const Buffer& buffer = buffers_.emplace_back(
        device_.allocate(given.input.empty() ? base::saturating_multiply(given.size, given.count)
                                             : array.data.size()));
    if (given.input.empty()) array = make_array(given.type, given.size, given.count);
    queue_.write(buffer, array.data);
    arguments.emplace_back(buffer);
    if (given.output.empty()) return;
    const Output& added = outputs_.emplace_back(given.output, std::move(array), buffer);
    if (std::ranges::count(outputs_, added.file.path(),
                           [](const Output& output) { return output.file.path(); }) > 1) {
      throw UsageError(given.output + " is the output of two arguments");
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

  // No file is replaced until all are written.
  void write_outputs() {
    for (Output& output : outputs_) {
      queue_.read(output.buffer, output.array.data);
      output.file.write(output.array.header.data(), output.array.header.size());
      output.file.write(output.array.data.data(), output.array.data.size());
    }
    for (Output& output : outputs_) output.file.commit();
  }

  std::vector<Argument> arguments;

 private:
  const Device device_;
  const Queue queue_;
  std::array<uint64_t, 2> times_{};
  std::vector<Buffer> buffers_;
  std::deque<Output> outputs_;
};

// A launch checks only sizes, and the bits of 2 are not those of 2.0.
void check_types(const Kernel& kernel, const std::vector<RunArgument>& given) {
  for (uint32_t index = 0; index < given.size() && index < kernel.info().parameter_count; ++index) {
    const keel_parameter_info_t parameter = kernel.parameter(index);
    const bool real = parameter.type == KEEL_VALUE_FLOAT;
    // Where a device has no halves, kernels take their bits as a short.
    const bool whole = parameter.size != 2 && (parameter.type == KEEL_VALUE_SIGNED ||
                                               parameter.type == KEEL_VALUE_UNSIGNED ||
                                               parameter.type == KEEL_VALUE_INTEGER);
    if (given[index].kind != KEEL_ARGUMENT_VALUE || !(given[index].type == 'f' ? whole : real))
      continue;
    throw std::runtime_error(base::concat(
        "parameter ", index, *parameter.name ? base::concat(" (", parameter.name, ")") : "", " of ",
        kernel.info().name, " takes ", real ? "a floating-point number" : "an integer", ", not ",
        given[index].type, 8 * given[index].size));
  }
}

void run(const Options& options) {
  const std::vector<uint32_t> grid = parse_dimensions(options.grid, "--grid");
  const auto block =
      options.block.empty() ? std::vector<uint32_t>() : parse_dimensions(options.block, "--block");
  if (std::ranges::count(block, 0) > 0) throw UsageError("--block cannot have a zero");
  if (options.local_bytes > UINT32_MAX) throw UsageError("--local is out of range");
  const std::vector<RunArgument> given(options.arguments.begin(), options.arguments.end());

  const Device device = open_device(options.device);
  const Kernel kernel = device.load_file(options.file.c_str(), or_null(options.compiler_options))
                            .kernel(or_null(options.kernel));
  check_types(kernel, given);
  Run run(device);
  for (const RunArgument& argument : given) run.add(argument);
  keel_launch_t desc = launch(kernel, {}, {}, run.arguments);
  desc.dimensions = grid.size();
  desc.local_bytes = options.local_bytes;
  std::ranges::copy(grid, desc.grid);
  std::ranges::copy(block, desc.workgroup_size);
  const double seconds = run.launch(desc);
  run.write_outputs();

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
}

}  // namespace

Command run_command() {
  const auto options = std::make_shared<Options>();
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
       {"--options", "TEXT", "For the compiler, if the file is source", &options->compiler_options},
       {"--json", "", "Print JSON", &options->json}},
      [options] { run(*options); }};
}

}  // namespace keel::tool
