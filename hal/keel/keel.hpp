// Keel for C++20: handles that count their references, and statuses as exceptions. The C headers
// have the rules. For what is not wrapped here, pass `handle.get()` to them, and the result to
// `keel::check`.
//
//   keel::Device device = keel::Instance::create().device();
//   keel::Queue queue = device.create_queue();
//   keel::Buffer x = device.allocate(bytes), y = device.allocate(bytes);
//   queue.write(x, host_x);
//   queue.launch(device.load_file("saxpy.ptx").kernel(), {n / 256}, {256}, {2.5f, x, y, n});
//   queue.read(y, host_y);
#ifndef KEEL_KEEL_HPP_
#define KEEL_KEEL_HPP_

#include <bit>
#include <concepts>
#include <initializer_list>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "keel/keel.h"

namespace keel {

class Error : public std::runtime_error {
 public:
  explicit Error(keel_status_t status)
      : std::runtime_error(keel_error_message()), status_(status) {}
  Error(keel_status_t status, const char* message) : std::runtime_error(message), status_(status) {}
  keel_status_t status() const { return status_; }

 private:
  keel_status_t status_;
};

inline void check(keel_status_t status) {
  if (status != KEEL_OK) throw Error(status);
}

// Tags for wrapping a C handle: taking over the caller's reference, or adding one.
inline constexpr struct Adopt {
} kAdopt;
inline constexpr struct Retain {
} kRetain;

template <typename T, void (*retain)(T*), void (*release)(T*)>
class Handle {
 public:
  Handle() = default;
  Handle(Adopt, T* handle) : handle_(handle) {}
  Handle(Retain, T* handle) : handle_(handle) { retain(handle); }
  Handle(const Handle& other) : Handle(kRetain, other.handle_) {}
  Handle(Handle&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Handle() { release(handle_); }

  T* get() const { return handle_; }
  explicit operator bool() const { return handle_ != nullptr; }

 private:
  T* handle_ = nullptr;
};

// Calls a C function whose last parameter is its result.
template <typename T, typename... Arguments>
T result_of(auto function, Arguments... arguments) {
  if constexpr (requires(T handle) { T(kAdopt, handle.get()); }) {
    return T(kAdopt, result_of<decltype(T().get())>(function, arguments...));
  } else {
    T result{};
    if constexpr (requires { result.struct_size; }) result.struct_size = sizeof(T);
    check(function(arguments..., &result));
    return result;
  }
}

class Signal : public Handle<keel_signal_t, keel_signal_retain, keel_signal_release> {
 public:
  using Handle::Handle;

  static Signal create(uint64_t value = 0) { return result_of<Signal>(keel_signal_create, value); }
  uint64_t value() const { return result_of<uint64_t>(keel_signal_read, get()); }
  void raise(uint64_t value) const { check(keel_signal_raise(get(), value)); }
  void fail(keel_status_t status, const char* message) const {
    check(keel_signal_fail(get(), status, message));
  }
  void wait(uint64_t value, uint64_t timeout_ns = KEEL_FOREVER) const {
    check(keel_signal_wait(get(), value, timeout_ns));
  }
};

class Waiter : public Handle<keel_waiter_t, keel_waiter_retain, keel_waiter_release> {
 public:
  using Handle::Handle;

  static Waiter create() { return result_of<Waiter>(keel_waiter_create); }
  int descriptor() const { return keel_waiter_descriptor(get()); }
  void arm(const Signal& signal, uint64_t value, uint64_t tag) const {
    check(keel_waiter_arm(get(), signal.get(), value, tag));
  }
  void cancel(uint64_t tag) const { check(keel_waiter_cancel(get(), tag)); }
  std::span<uint64_t> take(std::span<uint64_t> tags) const {
    return tags.first(result_of<uint32_t>(keel_waiter_take, get(), tags.data(), tags.size()));
  }
};

class Buffer : public Handle<keel_buffer_t, keel_buffer_retain, keel_buffer_release> {
 public:
  using Handle::Handle;

  keel_buffer_info_t info() const { return result_of<keel_buffer_info_t>(keel_buffer_info, get()); }
  uint64_t size() const { return info().size; }
  Buffer view(uint64_t offset, uint64_t size) const {
    return result_of<Buffer>(keel_buffer_view, get(), offset, size);
  }
  void commit(uint64_t offset, uint64_t size) const {
    check(keel_buffer_commit(get(), offset, size));
  }
  void decommit(uint64_t offset, uint64_t size) const {
    check(keel_buffer_decommit(get(), offset, size));
  }
  void retain_until(const Signal& signal, uint64_t value) const {
    check(keel_buffer_retain_until(get(), signal.get(), value));
  }

  // Empty for device memory.
  template <typename T = uint8_t>
  std::span<T> host() const {
    const keel_buffer_info_t facts = info();
    return {static_cast<T*>(facts.host_pointer), facts.host_pointer ? facts.size / sizeof(T) : 0};
  }
};

class Kernel : public Handle<keel_kernel_t, keel_kernel_retain, keel_kernel_release> {
 public:
  using Handle::Handle;

  keel_kernel_info_t info() const { return result_of<keel_kernel_info_t>(keel_kernel_info, get()); }
  keel_parameter_info_t parameter(uint32_t index) const {
    return result_of<keel_parameter_info_t>(keel_kernel_parameter, get(), index);
  }
  uint32_t occupancy(uint32_t workgroup_size, uint64_t local_bytes = 0) const {
    return result_of<uint32_t>(keel_kernel_occupancy, get(), workgroup_size, local_bytes);
  }
  Kernel specialize(uint32_t id, uint64_t bits) const {
    return result_of<Kernel>(keel_kernel_specialize, get(), 1, &id, &bits);
  }
};

// What `compile` and `compile_file` give.
class Bundle : public Handle<keel_bundle_t, keel_bundle_retain, keel_bundle_release> {
 public:
  using Handle::Handle;

  std::string_view bytes() const {
    const auto info = result_of<keel_bundle_info_t>(keel_bundle_info, get());
    return {static_cast<const char*>(info.bytes), info.size};
  }
  const char* log() const { return result_of<keel_bundle_info_t>(keel_bundle_info, get()).log; }
};

inline Bundle compile(std::string_view source, const std::vector<const char*>& targets = {},
                      const char* options = nullptr) {
  const auto count = static_cast<uint32_t>(targets.size());
  const keel_compile_desc_t desc{
      sizeof(desc), 0, nullptr, source.data(), source.size(), options, targets.data(), count, 0};
  return result_of<Bundle>(keel_compile, &desc);
}

inline Bundle compile_file(const char* path, const std::vector<const char*>& targets = {},
                           const char* options = nullptr) {
  const auto count = static_cast<uint32_t>(targets.size());
  const keel_compile_desc_t desc{sizeof(desc),   0,     path, nullptr, 0, options,
                                 targets.data(), count, 0};
  return result_of<Bundle>(keel_compile, &desc);
}

class Module : public Handle<keel_module_t, keel_module_retain, keel_module_release> {
 public:
  using Handle::Handle;

  Kernel kernel(const char* name = nullptr) const {
    return result_of<Kernel>(keel_module_kernel, get(), name);
  }
  Buffer variable(const char* name) const {
    return result_of<Buffer>(keel_module_variable, get(), name);
  }
  std::string_view binary() const {
    const void* bytes = nullptr;
    const auto size = result_of<uint64_t>(keel_module_binary, get(), &bytes);
    return {static_cast<const char*>(bytes), size};
  }
};

// KEEL_SCALAR_UNKNOWN for all but the built-in numbers and enumerations.
template <typename T>
constexpr keel_scalar_type_t scalar_type_of() {
  if constexpr (std::is_enum_v<T>) {
    return scalar_type_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return KEEL_SCALAR_BOOL;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    return KEEL_SCALAR_INT8 + 2 * std::countr_zero(sizeof(T)) + std::is_unsigned_v<T>;
  } else if constexpr (std::is_same_v<T, float>) {
    return KEEL_SCALAR_FLOAT32;
  } else {
    return std::is_same_v<T, double> ? KEEL_SCALAR_FLOAT64 : KEEL_SCALAR_UNKNOWN;
  }
}

// Points to its value, so use it in the expression that makes it. A number tells the launch its
// type, so that 2 for a float is refused. A plain Buffer is untyped.
struct Argument : keel_argument_t {
  Argument(const keel_argument_t& argument) : keel_argument_t(argument) {}
  Argument(const Buffer& range, uint64_t start = 0, uint64_t length = 0)
      : keel_argument_t{KEEL_ARGUMENT_BUFFER, 0, nullptr, range.get(), start, length, 0, 0} {}
  template <typename T>
    requires(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> &&
             !std::is_base_of_v<keel_argument_t, T>)
  Argument(const T& bytes)
      : keel_argument_t{KEEL_ARGUMENT_VALUE, kTypeFlags<T>, &bytes, nullptr, 0, sizeof(T), 0, 0} {}

  // A buffer that holds numbers of type T, which is refused for a pointer to another type.
  template <typename T>
  static Argument of(const Buffer& range, uint64_t start = 0, uint64_t length = 0) {
    Argument argument(range, start, length);
    argument.flags = kTypeFlags<T>;
    return argument;
  }
  static Argument local(uint64_t bytes) {
    return keel_argument_t{KEEL_ARGUMENT_LOCAL, 0, nullptr, nullptr, 0, bytes, 0, 0};
  }
  static Argument bound(const Buffer& buffer, uint32_t set, uint32_t binding) {
    return keel_argument_t{KEEL_ARGUMENT_BUFFER,
                           KEEL_ARGUMENT_NAMES_BINDING,
                           nullptr,
                           buffer.get(),
                           0,
                           0,
                           set,
                           binding};
  }

 private:
  template <typename T>
  static constexpr uint32_t kTypeFlags =
      scalar_type_of<std::remove_cv_t<T>>() << KEEL_ARGUMENT_TYPE_SHIFT;
};

// One to three numbers. As a workgroup size, none means the kernel's own.
struct Dimensions {
  Dimensions() = default;
  Dimensions(std::integral auto x) : count(1), extent{narrow(x), 1, 1} {}
  Dimensions(std::integral auto x, std::integral auto y)
      : count(2), extent{narrow(x), narrow(y), 1} {}
  Dimensions(std::integral auto x, std::integral auto y, std::integral auto z)
      : count(3), extent{narrow(x), narrow(y), narrow(z)} {}

  uint32_t count = 0;
  uint32_t extent[3] = {};

 private:
  static uint32_t narrow(std::integral auto number) {
    if (!std::in_range<uint32_t>(+number))
      throw Error(KEEL_ERROR_INVALID_ARGUMENT,
                  "a grid or a workgroup size takes numbers from 0 to 4294967295");
    return static_cast<uint32_t>(number);
  }
};

// A braced list or a vector of T, borrowed until the end of the expression.
template <typename T>
struct List : std::span<const T> {
  List() = default;
  List(const std::initializer_list<T>& items) : std::span<const T>(items.begin(), items.size()) {}
  List(const std::vector<T>& items) : std::span<const T>(items) {}
};

// These three make descriptors that borrow their arguments.
inline keel_launch_t launch(const Kernel& kernel, Dimensions grid, Dimensions workgroup_size,
                            List<Argument> arguments) {
  const auto& [x, y, z] = grid.extent;
  const auto& [width, height, depth] = workgroup_size.extent;
  const auto count = static_cast<uint32_t>(arguments.size());
  return {sizeof(keel_launch_t),
          0,
          kernel.get(),
          grid.count,
          {x, y, z},
          {width, height, depth},
          0,
          arguments.data(),
          count,
          sizeof(Argument),
          nullptr,
          0,
          0,
          nullptr,
          nullptr};
}

// Each side is a buffer or a pointer to host memory.
template <typename Source, typename Target>
keel_copy_t copy(const Source& source, const Target& target, uint64_t size) {
  keel_copy_t desc{};
  desc.struct_size = sizeof(desc);
  desc.extent[0] = size;
  if constexpr (std::is_same_v<Source, Buffer>) {
    desc.source = source.get();
  } else {
    desc.source_memory = source;
  }
  if constexpr (std::is_same_v<Target, Buffer>) {
    desc.target = target.get();
  } else {
    desc.target_memory = target;
  }
  return desc;
}

template <typename T>
keel_fill_t fill(const Buffer& buffer, const T& pattern) {
  return {sizeof(keel_fill_t), sizeof(T), &pattern, buffer.get(), 0, buffer.size()};
}

class Graph : public Handle<keel_graph_t, keel_graph_retain, keel_graph_release> {
 public:
  using Handle::Handle;

  // `operation` is a launch, a copy or a fill.
  uint32_t add(const auto& operation, List<uint32_t> dependencies = {}) const {
    keel_graph_node_t node = node_for(operation);
    node.dependency_count = static_cast<uint32_t>(dependencies.size());
    node.dependencies = dependencies.data();
    return result_of<uint32_t>(keel_graph_add, get(), &node);
  }

  void update(uint32_t index, const auto& operation) const {
    const keel_graph_node_t node = node_for(operation);
    check(keel_graph_update(get(), index, &node));
  }

 private:
  using Node = keel_graph_node_t;
  static Node node_for(const keel_launch_t& desc) {
    return {sizeof(Node), 0, nullptr, &desc, nullptr, nullptr};
  }
  static Node node_for(const keel_copy_t& desc) {
    return {sizeof(Node), 0, nullptr, nullptr, &desc, nullptr};
  }
  static Node node_for(const keel_fill_t& desc) {
    return {sizeof(Node), 0, nullptr, nullptr, nullptr, &desc};
  }
};

// The methods that enqueue give the operation's point.
class Queue : public Handle<keel_queue_t, keel_queue_retain, keel_queue_release> {
 public:
  using Handle::Handle;

  Signal timeline() const { return {kRetain, keel_queue_timeline(get())}; }
  keel_queue_statistics_t statistics() const {
    return result_of<keel_queue_statistics_t>(keel_queue_statistics, get());
  }

  uint64_t enqueue(const keel_launch_t& desc) const {
    return result_of<uint64_t>(keel_queue_launch, get(), &desc);
  }
  uint64_t enqueue(const keel_copy_t& desc) const {
    return result_of<uint64_t>(keel_queue_copy, get(), &desc);
  }
  uint64_t enqueue(const keel_fill_t& desc) const {
    return result_of<uint64_t>(keel_queue_fill, get(), &desc);
  }

  uint64_t launch(const Kernel& kernel, Dimensions grid, Dimensions workgroup_size,
                  List<Argument> arguments) const {
    return enqueue(keel::launch(kernel, grid, workgroup_size, arguments));
  }
  uint64_t copy(const auto& source, const auto& target, uint64_t size) const {
    return enqueue(keel::copy(source, target, size));
  }
  uint64_t fill(const Buffer& buffer, const auto& pattern) const {
    return enqueue(keel::fill(buffer, pattern));
  }
  // These move the whole buffer. For a part, give a view.
  uint64_t copy_from_file(int descriptor, const Buffer& buffer, uint64_t position = 0) const {
    return result_of<uint64_t>(keel_queue_copy_from_file, get(), descriptor, position, buffer.get(),
                               uint64_t{0}, buffer.size());
  }
  uint64_t copy_to_file(const Buffer& buffer, int descriptor, uint64_t position = 0) const {
    return result_of<uint64_t>(keel_queue_copy_to_file, get(), descriptor, position, buffer.get(),
                               uint64_t{0}, buffer.size());
  }
  uint64_t replay(const Graph& graph) const {
    return result_of<uint64_t>(keel_queue_replay, get(), graph.get());
  }
  uint64_t wait(const Signal& signal, uint64_t value) const {
    return result_of<uint64_t>(keel_queue_wait, get(), signal.get(), value);
  }
  uint64_t signal(const Signal& signal, uint64_t value) const {
    return result_of<uint64_t>(keel_queue_signal, get(), signal.get(), value);
  }
  uint64_t timestamp(uint64_t* nanoseconds) const {
    return result_of<uint64_t>(keel_queue_timestamp, get(), nanoseconds);
  }

  // Gives what `function` enqueues as a graph, and runs none of it. An exception discards that.
  Graph capture(auto&& function) const {
    begin_capture();
    try {
      function();
    } catch (...) {
      keel_queue_end_capture(get(), nullptr);
      throw;
    }
    return end_capture();
  }
  void begin_capture() const { check(keel_queue_begin_capture(get())); }
  Graph end_capture() const { return result_of<Graph>(keel_queue_end_capture, get()); }
  keel_capture_info_t capture_info() const {
    return result_of<keel_capture_info_t>(keel_queue_capture_info, get());
  }

  // An exception fails the queue: with its status if it is an Error, and otherwise as aborted,
  // with its text.
  template <typename Function>
  uint64_t call(Function function) const {
    const keel_host_function_t run = [](void* held) -> keel_status_t {
      try {
        (*static_cast<Function*>(held))();
        return KEEL_OK;
      } catch (const Error& error) {
        if (error.status() == KEEL_OK) throw;
        return error.status();
      }
    };
    const keel_cleanup_t destroy = [](void* held) { delete static_cast<Function*>(held); };
    auto* held = new Function(std::move(function));
    try {
      return result_of<uint64_t>(keel_queue_call, get(), run, destroy, held);
    } catch (...) {
      delete held;
      throw;
    }
  }

  Buffer allocate(uint64_t size, keel_memory_kind_t kind = KEEL_MEMORY_DEVICE) const {
    const keel_buffer_desc_t desc{sizeof(desc), 0, size, kind, 0};
    keel_buffer_t* buffer = nullptr;
    check(keel_queue_allocate(get(), &desc, &buffer, nullptr));
    return {kAdopt, buffer};
  }

  // These block.
  void write(const Buffer& buffer, const std::ranges::contiguous_range auto& items,
             uint64_t offset = 0) const {
    check(keel_queue_write(get(), buffer.get(), offset, std::ranges::data(items),
                           std::span(items).size_bytes()));
  }
  void read(const Buffer& buffer, std::ranges::contiguous_range auto&& items,
            uint64_t offset = 0) const {
    check(keel_queue_read(get(), buffer.get(), offset, std::ranges::data(items),
                          std::span(items).size_bytes()));
  }
  template <typename T>
  std::vector<T> read(const Buffer& buffer) const {
    std::vector<T> items(buffer.size() / sizeof(T));
    read(buffer, items);
    return items;
  }
  void finish(uint64_t timeout_ns = KEEL_FOREVER) const {
    check(keel_queue_finish(get(), timeout_ns));
  }
  void wait_for_room(uint64_t timeout_ns) const {
    check(keel_queue_wait_for_room(get(), timeout_ns));
  }

  void cancel() const { check(keel_queue_cancel(get())); }
};

class Device : public Handle<keel_device_t, keel_device_retain, keel_device_release> {
 public:
  using Handle::Handle;

  const char* id() const { return keel_device_id(get()); }
  keel_property_t property(const char* key) const {
    return result_of<keel_property_t>(keel_device_property, get(), key);
  }
  std::string_view text(const char* key) const { return property(key).text; }
  uint64_t number(const char* key) const { return property(key).number; }
  bool has(const char* capability) const {
    return keel_device_capability(get(), capability) != KEEL_CAPABILITY_ABSENT;
  }
  bool reaches(const Device& peer) const {
    return result_of<uint32_t>(keel_device_reaches, get(), peer.get()) != 0;
  }

  struct Process {
    uint32_t id;
    uint64_t bytes;  // Or KEEL_UNKNOWN.
  };
  std::vector<Process> processes() const {
    std::vector<uint32_t> ids;
    std::vector<uint64_t> bytes;
    uint32_t count = 64;
    do {
      ids.resize(count);
      bytes.resize(count);
      count = result_of<uint32_t>(keel_device_processes, get(), ids.data(), bytes.data(), count);
    } while (count > ids.size());
    std::vector<Process> all(count);
    for (uint32_t index = 0; index < count; ++index) all[index] = {ids[index], bytes[index]};
    return all;
  }

  Buffer allocate(uint64_t size, keel_memory_kind_t kind = KEEL_MEMORY_DEVICE,
                  uint32_t flags = 0) const {
    const keel_buffer_desc_t desc{sizeof(desc), flags, size, kind, 0};
    return result_of<Buffer>(keel_buffer_allocate, get(), &desc);
  }
  Buffer register_memory(void* memory, uint64_t size, keel_cleanup_t released = nullptr,
                         void* user_data = nullptr) const {
    return result_of<Buffer>(keel_buffer_register, get(), memory, size, released, user_data);
  }
  keel_pool_statistics_t pool_statistics(keel_memory_kind_t kind = KEEL_MEMORY_DEVICE) const {
    return result_of<keel_pool_statistics_t>(keel_pool_statistics, get(), kind);
  }
  void trim(keel_memory_kind_t kind = KEEL_MEMORY_DEVICE, uint64_t keep_bytes = 0) const {
    check(keel_pool_trim(get(), kind, keep_bytes));
  }

  Module load(std::string_view code, const char* options = nullptr) const {
    const keel_module_desc_t desc{sizeof(desc), 0, nullptr, code.data(), code.size(), options};
    return result_of<Module>(keel_module_load, get(), &desc);
  }
  Module load_file(const char* path, const char* options = nullptr) const {
    const keel_module_desc_t desc{sizeof(desc), 0, path, nullptr, 0, options};
    return result_of<Module>(keel_module_load, get(), &desc);
  }

  Queue create_queue(uint32_t flags = 0, int32_t priority = 0, uint32_t max_pending = 0) const {
    const keel_queue_desc_t desc{sizeof(desc), flags, priority, max_pending};
    return result_of<Queue>(keel_queue_create, get(), &desc);
  }
  Graph create_graph() const { return result_of<Graph>(keel_graph_create, get()); }
};

class Instance : public Handle<keel_instance_t, keel_instance_retain, keel_instance_release> {
 public:
  using Handle::Handle;

  static Instance create(const char* drivers = nullptr) {
    const keel_instance_desc_t desc{sizeof(desc), 0, drivers};
    return result_of<Instance>(keel_instance_create, &desc);
  }

  Device device(const char* id = nullptr) const {
    return result_of<Device>(keel_instance_find_device, get(), id);
  }

  std::vector<Device> devices() const {
    std::vector<Device> all(keel_instance_device_count(get()));
    for (uint32_t index = 0; index < all.size(); ++index)
      all[index] = result_of<Device>(keel_instance_device, get(), index);
    return all;
  }

  std::vector<keel_driver_info_t> drivers() const {
    std::vector<keel_driver_info_t> all(keel_instance_driver_count(get()));
    for (uint32_t index = 0; index < all.size(); ++index)
      all[index] = result_of<keel_driver_info_t>(keel_instance_driver, get(), index);
    return all;
  }

  void shutdown(uint64_t timeout_ns = KEEL_FOREVER) const {
    check(keel_instance_shutdown(get(), timeout_ns));
  }
};

inline Signal prepare_exit() { return result_of<Signal>(keel_prepare_exit); }

}  // namespace keel

#endif  // KEEL_KEEL_HPP_
