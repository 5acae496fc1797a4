// Every exported function refuses each of its arguments when that one alone is bad.
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "tests/conformance/bad_arguments.h"

namespace keel::conformance {
namespace {

// From the loaded library's table of dynamic symbols.
std::set<std::string> exported_functions() {
  Dl_info library{};
  dladdr(dlsym(RTLD_NEXT, "keel_version"), &library);
  std::ifstream stream(library.dli_fname);
  const std::string file(std::istreambuf_iterator<char>(stream), {});
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(file.data());
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(&file.at(header.e_shoff)),
                           header.e_shnum);
  const Elf64_Shdr& table = *std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
  std::set<std::string> names;
  for (const Elf64_Sym& symbol :
       std::span(reinterpret_cast<const Elf64_Sym*>(&file.at(table.sh_offset)),
                 table.sh_size / sizeof(Elf64_Sym))) {
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
      names.emplace(&file.at(sections[table.sh_link].sh_offset + symbol.st_name));
  }
  return names;
}

constexpr std::string_view kPtx = ".version 7.0\n.target sm_75\n.visible .global .b8 table[4];\n";

// One handle of each type.
struct Objects {
  Objects(const Device& device, const Queue& queue) : device(device), queue(queue) {}

  static Handle<keel_code_object_t, keel_code_object_retain, keel_code_object_release> open(
      std::string_view bytes) {
    const keel_code_object_desc_t desc{sizeof(desc), 0, nullptr, bytes.data(), bytes.size()};
    return {kAdopt, result_of<keel_code_object_t*>(keel_code_object_open, &desc)};
  }

  static Handle<keel_code_t, keel_code_retain, keel_code_release> read(std::string_view bytes) {
    return {kAdopt, result_of<keel_code_t*>(keel_code_object_read, open(bytes).get(), 0)};
  }

  const Device& device;
  const Queue& queue;
  const Instance own = Instance::create(std::string(device.text("driver")).c_str());
  const Buffer buffer = device.allocate(256, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED);
  const Signal signal = Signal::create(1);
  const Waiter waiter = Waiter::create();
  const Module module = device.load(code_for(device, "stir"));
  const Kernel kernel = module.kernel("stir");
  const Graph graph = device.create_graph();
  const Bundle bundle = compile("kernel void k() {}", {"opencl"});
  const decltype(open("")) object = open(code().find("kernels.bundle"));
  const decltype(read("")) shader = read(code().find("stir.spv"));
};

#define TRY(name, ...) tries.status(#name, name, __VA_ARGS__)
#define TRY_ASKING(name, answer, ...) tries.question(#name, name, answer, __VA_ARGS__)
#define TRY_COUNTING(type, handle) \
  tries.counting("keel_" #type, keel_##type##_retain, keel_##type##_release, (handle).get())

void try_handles(BadArguments& tries, const Objects& it) {
  TRY_COUNTING(instance, it.own);
  TRY_COUNTING(device, it.device);
  TRY_COUNTING(buffer, it.buffer);
  TRY_COUNTING(signal, it.signal);
  TRY_COUNTING(waiter, it.waiter);
  TRY_COUNTING(module, it.module);
  TRY_COUNTING(kernel, it.kernel);
  TRY_COUNTING(queue, it.queue);
  TRY_COUNTING(graph, it.graph);
  TRY_COUNTING(bundle, it.bundle);
  TRY_COUNTING(code_object, it.object);
  TRY_COUNTING(code, it.shader);
  TRY(keel_set_label, it.buffer.get(), "label");
  for (void* handle : tries.handles()) EXPECT_EQ(keel_set_label(handle, "label"), KEEL_OK);
  for (const keel_status_t status : {INT32_MIN, -1, INT32_MAX})
    EXPECT_STREQ(keel_status_name(status), "unknown status");
  tries.tried.insert({"keel_status_name", "keel_error_message", "keel_version"});
}

void try_devices(BadArguments& tries, const Objects& it) {
  keel_instance_t* const own = it.own.get();
  keel_device_t* const device = it.device.get();
  const keel_instance_desc_t no_drivers{sizeof(no_drivers), 0, ""};
  TRY(keel_instance_create, Any(&no_drivers), kOut);
  TRY_ASKING(keel_instance_driver_count, "0", own);
  TRY(keel_instance_driver, own, 0, kOut);
  TRY_ASKING(keel_instance_device_count, "0", own);
  TRY(keel_instance_device, own, 0, kOut);
  TRY(keel_instance_find_device, own, Any(it.device.id()), kOut);
  TRY(keel_instance_shutdown, own, Any(kPatience));
  TRY(keel_prepare_exit, kOut);
  TRY_ASKING(keel_device_id, "\"\"", device);
  TRY_ASKING(keel_device_property_count, "0", device);
  TRY(keel_device_property_at, device, 0, kOut);
  TRY(keel_device_property, device, "name", kOut);
  TRY_ASKING(keel_device_capability, "0", device, "graphs");
  TRY(keel_device_reaches, device, device, kOut);
  uint32_t count = 0;
  tries.expect(keel_device_processes(device, nullptr, nullptr, 0, &count) == KEEL_OK);
  TRY(keel_device_processes, device, Any(nullptr), Any(nullptr), 0, kOut);
}

void try_buffers(BadArguments& tries, const Objects& it) {
  keel_device_t* const device = it.device.get();
  keel_buffer_t* const buffer = it.buffer.get();
  const keel_buffer_desc_t desc{sizeof(desc), 0, 64};
  alignas(4096) static uint8_t page[4096];
  TRY(keel_buffer_allocate, device, &desc, kOut);
  TRY(keel_buffer_register, device, page, sizeof(page), Any(nullptr), Any(nullptr), kOut);
  TRY(keel_buffer_view, buffer, 4, 4, kOut);
  TRY(keel_buffer_retain_until, buffer, it.signal.get(), Any(1));
  TRY(keel_buffer_info, buffer, kOut);
  TRY(keel_pool_statistics, device, KEEL_MEMORY_DEVICE, kOut);
  TRY(keel_pool_set_limit, device, KEEL_MEMORY_DEVICE, Any(UINT64_MAX));
  TRY(keel_pool_trim, device, KEEL_MEMORY_DEVICE, Any(UINT64_MAX));
  TRY(keel_queue_allocate, it.queue.get(), &desc, kOut, Any(nullptr));
}

void try_signals(BadArguments& tries, const Objects& it) {
  keel_signal_t* const signal = it.signal.get();
  keel_waiter_t* const waiter = it.waiter.get();
  // A count that is too high finds the null.
  const std::array<keel_signal_t*, 2> signals = {signal, nullptr};
  const std::array<uint64_t, 2> values = {1, 1};
  const Signal doomed = Signal::create();
  TRY(keel_signal_create, Any(UINT64_MAX), kOut);
  TRY(keel_signal_read, signal, kOut);
  TRY(keel_signal_raise, signal, Any(UINT64_MAX));
  TRY(keel_signal_fail, doomed.get(), Any(INT32_MIN), Any(nullptr));
  TRY(keel_signal_wait, signal, Any(UINT64_MAX), Any(UINT64_MAX - 1));
  TRY(keel_signal_wait_all, 1, signals.data(), values.data(), Any(UINT64_MAX - 1));
  TRY(keel_signal_wait_any, 1, signals.data(), values.data(), Any(UINT64_MAX - 1), Any(nullptr));
  TRY(keel_waiter_create, kOut);
  TRY_ASKING(keel_waiter_descriptor, "-1", waiter);
  TRY(keel_waiter_arm, waiter, signal, Any(UINT64_MAX), Any(7));
  TRY(keel_waiter_cancel, waiter, 7);
  TRY(keel_waiter_take, waiter, kOut, Any(UINT32_MAX), kOut);
}

void try_modules(BadArguments& tries, const Objects& it) {
  keel_module_t* const module = it.module.get();
  keel_kernel_t* const kernel = it.kernel.get();
  const std::string_view bytes = code_for(it.device, "stir");
  const keel_module_desc_t desc{sizeof(desc), 0, nullptr, bytes.data(), bytes.size()};
  const std::array<uint32_t, 3> size = {64, 1, 1};
  const uint32_t unknown_id = 999;
  const uint64_t bits = 1;
  TRY(keel_module_load, it.device.get(), &desc, kOut);
  TRY_ASKING(keel_module_kernel_count, "0", module);
  TRY_ASKING(keel_module_kernel_name, "null", module, 0);
  TRY(keel_module_kernel, module, Any("stir"), kOut);
  tries.expect(it.device.has("global_variables"), KEEL_ERROR_NOT_FOUND);
  TRY(keel_module_variable, module, "absent", kOut);
  tries.expect(it.device.has("module_binaries"));
  TRY(keel_module_binary, module, kOut, kOut);
  TRY(keel_kernel_info, kernel, kOut);
  TRY(keel_kernel_parameter, kernel, 0, kOut);
  tries.expect(it.device.has("occupancy"));
  TRY(keel_kernel_occupancy, kernel, 64, 0, kOut);
  tries.expect(true, KEEL_ERROR_NOT_FOUND);
  TRY(keel_kernel_specialize, kernel, 1, &unknown_id, &bits, kOut);
  TRY(keel_kernel_prepare, kernel, size.data());
}

void try_queues(BadArguments& tries, const Objects& it) {
  const Queue own = it.device.create_queue();
  keel_queue_t* const queue = own.get();
  keel_buffer_t* const buffer = it.buffer.get();
  const keel_queue_desc_t desc{sizeof(desc), 0, 0, UINT32_MAX};
  uint32_t word = 1;
  uint64_t nanoseconds = 0;
  const std::vector<Argument> arguments = {it.buffer, word, word};
  const keel_launch_t stirring = launch(it.kernel, 1, 64, arguments);
  const keel_copy_t copying = copy(it.buffer, &word, 0);
  const keel_fill_t filling = fill(it.buffer, word);
  const keel_graph_node_t node{.struct_size = sizeof(node), .fill = &filling};
  const keel_host_function_t succeed = [](void*) -> keel_status_t { return KEEL_OK; };
  TRY(keel_queue_create, it.device.get(), Any(&desc), kOut);
  TRY_ASKING(keel_queue_timeline, "null", queue);
  TRY_ASKING(keel_queue_device, "null", queue);
  TRY(keel_queue_fill, queue, &filling, Any(nullptr));
  TRY(keel_queue_launch, queue, &stirring, Any(nullptr));
  TRY(keel_queue_copy, queue, &copying, Any(nullptr));
  TRY(keel_queue_wait, queue, it.signal.get(), Any(1), Any(nullptr));
  TRY(keel_queue_signal, queue, it.signal.get(), Any(UINT64_MAX), Any(nullptr));
  TRY(keel_queue_call, queue, succeed, Any(nullptr), Any(nullptr), Any(nullptr));
  tries.expect(it.device.has("timestamps"));
  TRY(keel_queue_timestamp, queue, &nanoseconds, Any(nullptr));
  const int zeros = open("/dev/zero", O_RDWR);
  TRY(keel_queue_copy_from_file, queue, Any(zeros), 0, buffer, 4, 4, Any(nullptr));
  TRY(keel_queue_copy_to_file, queue, Any(zeros), 0, buffer, 4, 4, Any(nullptr));
  close(zeros);
  TRY(keel_queue_write, queue, buffer, 4, &word, 4);
  TRY(keel_queue_read, queue, buffer, 4, &word, 4);
  TRY(keel_graph_create, it.device.get(), kOut);
  TRY(keel_graph_add, it.graph.get(), &node, Any(nullptr));
  TRY(keel_graph_update, it.graph.get(), 0, &node);
  TRY(keel_queue_replay, queue, it.graph.get(), Any(nullptr));
  TRY(keel_queue_begin_capture, queue);
  TRY(keel_queue_capture_info, queue, kOut);
  TRY(keel_queue_end_capture, queue, Any(nullptr));
  TRY(keel_queue_finish, queue, Any(UINT64_MAX - 1));
  TRY(keel_queue_wait_for_room, queue, Any(UINT64_MAX - 1));
  TRY(keel_queue_statistics, queue, kOut);
  // Of all those calls, only the good ones have enqueued something.
  EXPECT_EQ(own.statistics().last_point, 11 + it.device.has("timestamps"));
  TRY(keel_queue_cancel, queue);
}

void try_native_handles(BadArguments& tries, const Objects& it) {
  keel_device_t* const device = it.device.get();
  keel_queue_t* const queue = it.queue.get();
  const auto context = result_of<keel_native_t>(keel_device_native, device);
  const auto memory = result_of<keel_native_t>(keel_buffer_native, it.buffer.get());
  TRY(keel_device_native, device, kOut);
  TRY(keel_buffer_native, it.buffer.get(), kOut);
  TRY(keel_instance_import, it.device.text("driver").data(), &context, kOut);
  tries.expect(it.device.has("imported_memory"));
  TRY(keel_buffer_import, device, &memory, 16, Any(nullptr), Any(nullptr), kOut);

  keel_native_t stream{sizeof(stream)};
  if (it.device.has("native_streams")) {
    check(keel_queue_begin_native(queue, kPatience, &stream));
    check(keel_queue_end_native(queue, nullptr));
  }
  tries.expect(it.device.has("imported_queues"));
  TRY(keel_queue_import, device, &stream, kOut);
  tries.expect(it.device.has("native_streams"));
  TRY(keel_queue_begin_native, queue, Any(kPatience), kOut);
  tries.expect(true, it.device.has("native_streams") ? KEEL_OK : KEEL_ERROR_INVALID_ARGUMENT);
  TRY(keel_queue_end_native, queue, Any(nullptr));
  // No one can tell a vendor's handle from another number, but for zero.
  tries.expect(it.device.has("native_waits"), KEEL_ERROR_INVALID_ARGUMENT);
  TRY(keel_queue_wait_native, queue, Any(0), Any(0), Any(nullptr));
  tries.expect(it.device.has("native_signals"), KEEL_ERROR_INVALID_ARGUMENT);
  TRY(keel_queue_signal_native, queue, Any(0), Any(0), Any(nullptr));

  const bool shares = it.device.has("exportable_memory");
  const Buffer exportable =
      it.device.allocate(64, KEEL_MEMORY_DEVICE, shares ? KEEL_BUFFER_EXPORTABLE : 0);
  keel_shared_memory_t shared{sizeof(shared)};
  const keel_status_t status = shares ? KEEL_OK : KEEL_ERROR_INVALID_ARGUMENT;
  EXPECT_EQ(keel_buffer_export(exportable.get(), &shared), status);
  tries.expect(true, status);
  TRY(keel_buffer_open_shared, device, &shared, kOut);
  close(shared.descriptor);
  tries.expect(true, KEEL_ERROR_INVALID_ARGUMENT);
  TRY(keel_buffer_export, it.buffer.get(), kOut);

  const bool grows = it.device.has("growable_memory");
  const Buffer growable =
      it.device.allocate(64, KEEL_MEMORY_DEVICE, grows ? KEEL_BUFFER_GROWABLE : 0);
  tries.expect(true, grows ? KEEL_OK : KEEL_ERROR_INVALID_ARGUMENT);
  TRY(keel_buffer_commit, growable.get(), 4, 4);
  tries.expect(true, grows ? KEEL_OK : KEEL_ERROR_INVALID_ARGUMENT);
  TRY(keel_buffer_decommit, growable.get(), 4, 4);
}

void try_code(BadArguments& tries, const Objects& it) {
  keel_code_object_t* const object = it.object.get();
  keel_code_t* const shader = it.shader.get();
  const char* const target = "opencl";
  const keel_compile_desc_t source{sizeof(source), 0,       nullptr, "kernel void k() {}", 18,
                                   nullptr,        &target, 1};
  const keel_code_object_desc_t desc{sizeof(desc), 0, nullptr, kPtx.data(), kPtx.size()};
  const auto ptx = Objects::read(kPtx);
  keel_kernel_details_t details{sizeof(details)};
  TRY(keel_compile, &source, kOut);
  TRY(keel_bundle_info, it.bundle.get(), kOut);
  TRY(keel_code_object_open, &desc, kOut);
  TRY_ASKING(keel_code_object_format, "\"\"", object);
  TRY_ASKING(keel_code_object_image_count, "0", object);
  TRY(keel_code_object_image, object, 0, kOut);
  const bool has_image = !it.device.text("target").starts_with("gfx") ||
                         it.device.text("target").starts_with("gfx90a");
  tries.expect(true, has_image ? KEEL_OK : KEEL_ERROR_WRONG_TARGET);
  TRY(keel_code_object_choose, object, it.device.get(), kOut);
  TRY(keel_code_object_choose_for_target, object, "sm_90", Any(UINT32_MAX), Any(UINT32_MAX), kOut);
  TRY(keel_code_object_read, object, 0, kOut);
  TRY(keel_code_info, shader, kOut);
  TRY(keel_code_kernel, shader, 0, kOut, Any(&details));
  TRY(keel_code_parameter, shader, 0, 0, kOut);
  TRY(keel_code_variable, ptx.get(), 0, kOut);
  TRY(keel_code_constant, shader, 0, kOut);
}

TEST_P(Conformance, EveryFunctionRefusesEachBadArgument) {
  const Objects it(device, queue);
  BadArguments tries(it.own, device, it.buffer, it.signal, it.waiter, it.module, it.kernel, queue,
                     it.graph, it.bundle, it.object, it.shader);
  for (const auto part : {try_handles, try_devices, try_buffers, try_signals, try_modules,
                          try_queues, try_native_handles, try_code}) {
    part(tries, it);
  }
  for (const std::string& name : exported_functions())
    EXPECT_EQ(tries.tried.erase(name), 1) << name << " is exported, and is not tried here";
  EXPECT_EQ(tries.tried, std::set<std::string>());
  expect_usable();
}

}  // namespace
}  // namespace keel::conformance
