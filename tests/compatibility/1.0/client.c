// A program that was written for Keel 1.0, and passes each of its structs. Never edit it: every
// later 1.x must compile and run it. Usage: client BUNDLE
#define _POSIX_C_SOURCE 200809L
#include <keel/keel.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == KEEL_OK)
#define SIZED(type, name) type name = {.struct_size = sizeof(type)}
#define PATIENCE_NS 60000000000u
#define COUNT 64
#define BYTES (COUNT * sizeof(float))

static const char* bundle_path;
static keel_device_t* device;
static keel_queue_t* queue;
static keel_module_t* module;

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d, on \"%s\": not %s\nThe last error: %s\n", line, keel_device_id(device),
          condition, keel_error_message());
  exit(1);
}

static int same(const char* a, const char* b) { return strcmp(a, b) == 0; }
static int has(const char* key) { return keel_device_capability(device, key) != 0; }

// A buffer with 0, 1, 2 and so on.
static keel_buffer_t* ramp(uint32_t flags) {
  const keel_buffer_desc_t desc = {sizeof desc, .flags = flags, .size = BYTES};
  keel_buffer_t* buffer;
  float numbers[COUNT];
  for (int index = 0; index < COUNT; ++index) numbers[index] = (float)index;
  OK(keel_buffer_allocate(device, &desc, &buffer));
  OK(keel_queue_write(queue, buffer, 0, numbers, BYTES));
  return buffer;
}

static float at(keel_buffer_t* buffer, uint64_t index) {
  float number;
  OK(keel_queue_read(queue, buffer, index * sizeof number, &number, sizeof number));
  return number;
}

static keel_launch_t launch_of(const char* name, const keel_argument_t* arguments, uint32_t count) {
  keel_launch_t launch = {sizeof launch,           .grid = {1},
                          .workgroup_size = {1},   .arguments = arguments,
                          .argument_count = count, .argument_size = sizeof *arguments};
  OK(keel_module_kernel(module, name, &launch.kernel));
  return launch;
}

static void check_statuses(void) {
  const char* expected =
      "ok,invalid argument,out of memory,unsupported,not found,bad code object,wrong target,"
      "compile failed,timeout,queue full,cancelled,device lost,forked,unavailable,shut down,"
      "input or output error,aborted,internal error,assert failed,";
  for (keel_status_t status = KEEL_OK; status <= KEEL_ERROR_ASSERT_FAILED; ++status) {
    const char* name = keel_status_name(status);
    EXPECT(strncmp(expected, name, strlen(name)) == 0 && expected[strlen(name)] == ',');
    expected += strlen(name) + 1;
  }
  EXPECT(keel_version() / 1000000 == 1);
}

static void check_signals(void) {
  keel_signal_t* signals[2];
  keel_waiter_t* waiter;
  const uint64_t values[2] = {5, 5};
  uint64_t value;
  uint32_t number;
  OK(keel_signal_create(1, &signals[0]));
  OK(keel_signal_create(2, &signals[1]));
  OK(keel_waiter_create(&waiter));
  OK(keel_waiter_arm(waiter, signals[1], 5, 77));
  OK(keel_waiter_arm(waiter, signals[1], 4, 78));
  OK(keel_waiter_cancel(waiter, 78));
  OK(keel_signal_raise(signals[1], 6));
  EXPECT(keel_signal_read(signals[1], &value) == KEEL_OK && value == 6);
  EXPECT(keel_signal_wait_any(2, signals, values, KEEL_FOREVER, &number) == KEEL_OK && number == 1);
  EXPECT(keel_signal_wait_all(2, signals, values, 0) == KEEL_ERROR_TIMEOUT);
  struct pollfd ready = {keel_waiter_descriptor(waiter), POLLIN, 0};
  EXPECT(poll(&ready, 1, 0) == 1);
  EXPECT(keel_waiter_take(waiter, &value, 1, &number) == KEEL_OK && number == 1 && value == 77);
  OK(keel_signal_fail(signals[0], KEEL_ERROR_ABORTED, "on purpose"));
  EXPECT(keel_signal_wait(signals[0], 5, 0) == KEEL_ERROR_ABORTED);
  EXPECT(strstr(keel_error_message(), "on purpose") != NULL);
  keel_waiter_release(waiter);
  keel_signal_release(signals[0]);
  keel_signal_release(signals[1]);
}

static void check_stored_image(keel_code_object_t* object, const char* target, const char* format) {
  SIZED(keel_image_info_t, image);
  SIZED(keel_code_info_t, contents);
  SIZED(keel_kernel_info_t, kernel);
  SIZED(keel_kernel_details_t, details);
  SIZED(keel_parameter_info_t, parameter);
  keel_code_t* code;
  uint32_t index;
  OK(keel_code_object_choose_for_target(object, target, 0, 0, &index));
  EXPECT(index < keel_code_object_image_count(object));
  EXPECT(keel_code_object_image(object, index, &image) == KEEL_OK && same(image.format, format));
  OK(keel_code_object_read(object, index, &code));
  EXPECT(keel_code_info(code, &contents) == KEEL_OK && contents.kernel_count == 4);
  for (index = 0; !kernel.name || !same(kernel.name, "saxpy"); ++index)
    OK(keel_code_kernel(code, index, &kernel, &details));
  EXPECT(kernel.parameter_count == 4 && details.flags == 0);
  OK(keel_code_parameter(code, index - 1, 0, &parameter));
  EXPECT(same(parameter.name, "a") && parameter.type == KEEL_VALUE_FLOAT && parameter.size == 4);
  keel_code_release(code);
}

static void check_stored_bundle(void) {
  const keel_code_object_desc_t desc = {sizeof desc, .path = bundle_path};
  keel_code_object_t* object;
  OK(keel_code_object_open(&desc, &object));
  EXPECT(same(keel_code_object_format(object), "offload-bundle"));
  check_stored_image(object, "sm_90", "ptx");
  check_stored_image(object, "gfx1100", "amdgpu");
  check_stored_image(object, "opencl", "opencl-c");
  keel_code_object_release(object);
}

static keel_code_t* read_only_image(const void* bytes, uint64_t size) {
  const keel_code_object_desc_t desc = {sizeof desc, .bytes = bytes, .size = size};
  keel_code_object_t* object;
  keel_code_t* code;
  OK(keel_code_object_open(&desc, &object));
  OK(keel_code_object_read(object, 0, &code));
  keel_code_object_release(object);
  return code;
}

static void check_globals(void) {
  const char* ptx = ".version 7.0\n.target sm_75\n.visible .global .b8 table[12];\n";
  SIZED(keel_variable_info_t, variable);
  keel_code_t* code = read_only_image(ptx, strlen(ptx));
  OK(keel_code_variable(code, 0, &variable));
  EXPECT(same(variable.name, "table") && variable.size == 12);
  keel_code_release(code);
}

static void check_compiler(void) {
  const char* glsl =
      "#version 450\nlayout(constant_id = 5) const uint k = K;\n"
      "layout(binding = 0) buffer B { uint b; };\nvoid main() { b = k; }\n";
  const char* target = "vulkan";
  const keel_compile_desc_t desc = {sizeof desc,        .bytes = glsl,      .size = strlen(glsl),
                                    .options = "-DK=9", .targets = &target, .target_count = 1};
  SIZED(keel_bundle_info_t, compiled);
  SIZED(keel_constant_info_t, constant);
  keel_bundle_t* bundle;
  const keel_status_t status = keel_compile(&desc, &bundle);
  if (status == KEEL_ERROR_UNAVAILABLE) {
    printf("skipping the compiler: %s\n", keel_error_message());
    return;
  }
  OK(status);
  OK(keel_bundle_info(bundle, &compiled));
  keel_code_t* code = read_only_image(compiled.bytes, compiled.size);
  OK(keel_code_constant(code, 0, &constant));
  EXPECT(constant.id == 5 && constant.default_bits == 9);
  keel_code_release(code);
  keel_bundle_release(bundle);
}

static void check_properties(void) {
  SIZED(keel_property_t, property);
  OK(keel_device_property_at(device, keel_device_property_count(device) - 1, &property));
  OK(keel_device_property(device, "id", &property));
  EXPECT(property.type == KEEL_PROPERTY_TEXT && same(property.text, keel_device_id(device)));
  OK(keel_device_property(device, "total_memory", &property));
  EXPECT(property.type == KEEL_PROPERTY_BYTES && property.number > 0);
  EXPECT(has("graphs") && !has("none such"));
}

static void check_memory(void) {
  const keel_buffer_desc_t desc = {sizeof desc, .size = BYTES, .kind = KEEL_MEMORY_PINNED};
  SIZED(keel_buffer_info_t, info);
  SIZED(keel_pool_statistics_t, pool);
  keel_buffer_t *source = ramp(0), *pinned, *view;
  const float seven = 7;
  uint64_t point;
  OK(keel_queue_allocate(queue, &desc, &pinned, NULL));
  OK(keel_buffer_view(pinned, 16, 32, &view));
  const keel_fill_t fill = {sizeof fill, sizeof seven, &seven, pinned, 0, BYTES};
  const keel_copy_t box = {sizeof box,       .source = source, .source_offset = 4,  .target = view,
                           .extent = {8, 4}, .dimensions = 2,  .source_pitch = {40}};
  OK(keel_queue_fill(queue, &fill, NULL));
  OK(keel_queue_copy(queue, &box, &point));
  OK(keel_buffer_retain_until(source, keel_queue_timeline(queue), point));
  keel_buffer_release(source);
  OK(keel_signal_wait(keel_queue_timeline(queue), point, PATIENCE_NS));
  EXPECT(keel_buffer_info(view, &info) == KEEL_OK && info.size == 32 && info.device == device);
  const float* seen = info.host_pointer;
  EXPECT(seen[-1] == 7 && seen[0] == 1 && seen[2] == 11 && seen[7] == 32 && seen[8] == 7);
  OK(keel_pool_statistics(device, KEEL_MEMORY_PINNED, &pool));
  EXPECT(pool.used_bytes >= BYTES && pool.held_bytes >= pool.used_bytes);
  keel_buffer_release(view);
  keel_buffer_release(pinned);
  OK(keel_pool_set_limit(device, KEEL_MEMORY_PINNED, UINT64_MAX));
  OK(keel_pool_trim(device, KEEL_MEMORY_PINNED, 0));
}

static void check_launches_and_graphs(void) {
  keel_buffer_t *x = ramp(0), *y = ramp(0), *grid = ramp(0);
  float a = 2;
  const uint32_t count = COUNT - 1, one_group[3] = {1, 1, 1};
  const keel_argument_t arguments[] = {{KEEL_ARGUMENT_VALUE, .value = &a, .size = sizeof a},
                                       {KEEL_ARGUMENT_BUFFER, .buffer = x},
                                       {KEEL_ARGUMENT_BUFFER, .buffer = y},
                                       {KEEL_ARGUMENT_VALUE, .value = &count, .size = 4}};
  keel_launch_t saxpy = launch_of("saxpy", arguments, 4);
  saxpy.grid[0] = 2, saxpy.workgroup_size[0] = 32;
  OK(keel_kernel_prepare(saxpy.kernel, saxpy.workgroup_size));
  OK(keel_queue_launch(queue, &saxpy, NULL));
  EXPECT(at(y, 62) == 3 * 62 && at(y, 63) == 63);

  SIZED(keel_parameter_info_t, parameter);
  OK(keel_kernel_parameter(saxpy.kernel, 3, &parameter));
  EXPECT(parameter.kind == KEEL_PARAMETER_VALUE && parameter.type == KEEL_VALUE_UNSIGNED);

  keel_graph_t* graph;
  const keel_graph_node_t node = {sizeof node, .launch = &saxpy};
  uint32_t index;
  OK(keel_graph_create(device, &graph));
  OK(keel_graph_add(graph, &node, &index));
  OK(keel_queue_replay(queue, graph, NULL));
  a = 10;
  OK(keel_graph_update(graph, index, &node));
  OK(keel_queue_replay(queue, graph, NULL));
  keel_graph_release(graph);
  EXPECT(at(y, 5) == 15 * 5);

  const keel_launch_cluster_t cluster = {{sizeof cluster, KEEL_LAUNCH_EXTENSION_CLUSTER, NULL},
                                         .size = {2, 1, 1}};
  saxpy.extensions = &cluster.header;
  EXPECT(keel_queue_launch(queue, &saxpy, NULL) ==
         (has("clusters") ? KEEL_OK : KEEL_ERROR_UNSUPPORTED));

  const keel_argument_t mirrored[] = {{KEEL_ARGUMENT_BUFFER, .buffer = x},
                                      {KEEL_ARGUMENT_LOCAL, .size = 32 * sizeof(float)}};
  const keel_launch_indirect_t indirect = {
      {sizeof indirect, KEEL_LAUNCH_EXTENSION_INDIRECT, NULL}, grid, 0};
  keel_launch_t reverse = launch_of("reverse", mirrored, 2);
  reverse.workgroup_size[0] = 0, reverse.extensions = &indirect.header;
  OK(keel_queue_write(queue, grid, 0, one_group, sizeof one_group));
  OK(keel_queue_launch(queue, &reverse, NULL));
  EXPECT(at(x, 0) == 31 && at(x, 32) == 32);

  SIZED(keel_kernel_info_t, info);
  OK(keel_kernel_info(reverse.kernel, &info));
  EXPECT(same(info.name, "reverse") && info.parameter_count == 2 && info.workgroup_size[0] == 32);
  keel_kernel_release(saxpy.kernel);
  keel_kernel_release(reverse.kernel);
  keel_buffer_release(x);
  keel_buffer_release(y);
  keel_buffer_release(grid);
}

static void print_into(void* line, const char* text, uint64_t size) {
  snprintf(line, 64, "%.*s", (int)size, text);
}

static keel_status_t add_up(void* unused, uint32_t function, const uint64_t arguments[3],
                            uint64_t* answer) {
  (void)unused;
  *answer = function + arguments[0] + arguments[1] + arguments[2];
  return KEEL_OK;
}

static void check_services(void) {
  char line[64] = "";
  int32_t whole = -3;
  const float real = 0.25f;
  const keel_argument_t arguments[] = {{KEEL_ARGUMENT_VALUE, .value = &whole, .size = 4},
                                       {KEEL_ARGUMENT_VALUE, .value = &real, .size = 4}};
  keel_launch_services_t services = {{sizeof services, KEEL_LAUNCH_EXTENSION_SERVICES, NULL},
                                     .print = print_into,
                                     .user_data = line};
  keel_launch_t report = launch_of("report", arguments, 2);
  report.extensions = &services.header;
  OK(keel_queue_launch(queue, &report, NULL));
  OK(keel_queue_finish(queue, PATIENCE_NS));
  EXPECT(same(line, "-3 and 0.25\n"));

  keel_queue_t* doomed;
  whole = 3, report.extensions = NULL;
  OK(keel_queue_create(device, NULL, &doomed));
  OK(keel_queue_launch(doomed, &report, NULL));
  EXPECT(keel_queue_finish(doomed, PATIENCE_NS) == KEEL_ERROR_ASSERT_FAILED);
  EXPECT(strstr(keel_error_message(), "kernels.cl:17") != NULL);
  keel_queue_release(doomed);
  keel_kernel_release(report.kernel);

  if (!has("host_calls")) return;
  const keel_argument_t out = {KEEL_ARGUMENT_BUFFER, .buffer = ramp(0)};
  keel_launch_t ask = launch_of("ask", &out, 1);
  uint64_t answer;
  services.call = add_up, ask.extensions = &services.header;
  OK(keel_queue_launch(queue, &ask, NULL));
  OK(keel_queue_read(queue, out.buffer, 0, &answer, sizeof answer));
  EXPECT(answer == 28 + ((uint64_t)1 << 40));
  keel_kernel_release(ask.kernel);
  keel_buffer_release(out.buffer);
}

static keel_status_t count_call(void* calls) { return ++*(int*)calls, KEEL_OK; }

static void check_queues(void) {
  const keel_queue_desc_t desc = {sizeof desc, KEEL_QUEUE_NONBLOCKING, .max_pending = 2};
  SIZED(keel_queue_statistics_t, statistics);
  keel_queue_t* small;
  keel_signal_t* gate;
  uint64_t point, times[2];
  int calls = 0;
  OK(keel_queue_create(device, &desc, &small));
  OK(keel_set_label(small, "small"));
  OK(keel_signal_create(0, &gate));
  OK(keel_queue_wait(small, gate, 1, NULL));
  EXPECT(keel_queue_call(small, count_call, NULL, &calls, &point) == KEEL_OK && point == 2);
  EXPECT(keel_queue_call(small, count_call, NULL, &calls, NULL) == KEEL_ERROR_QUEUE_FULL);
  EXPECT(keel_queue_statistics(small, &statistics) == KEEL_OK && statistics.pending == 2);
  OK(keel_queue_signal(queue, gate, 1, NULL));
  EXPECT(keel_queue_finish(small, PATIENCE_NS) == KEEL_OK && calls == 1);
  OK(keel_queue_wait(small, gate, 2, NULL));
  OK(keel_queue_cancel(small));
  EXPECT(keel_queue_finish(small, PATIENCE_NS) == KEEL_ERROR_CANCELLED);
  EXPECT(keel_queue_device(small) == device);
  keel_queue_release(small);
  keel_signal_release(gate);

  if (!has("timestamps")) return;
  OK(keel_queue_timestamp(queue, &times[0], NULL));
  OK(keel_queue_timestamp(queue, &times[1], NULL));
  EXPECT(keel_queue_finish(queue, PATIENCE_NS) == KEEL_OK && times[0] <= times[1]);
}

static void check_native_handles(void) {
  SIZED(keel_native_t, native);
  SIZED(keel_shared_memory_t, shared);
  keel_buffer_t *owner, *other;
  EXPECT(keel_device_native(device, &native) == KEEL_OK && native.handles[0] != 0);
  if (has("native_streams")) {
    OK(keel_queue_begin_native(queue, PATIENCE_NS, &native));
    OK(keel_queue_end_native(queue, NULL));
  }
  if (has("imported_memory")) {
    OK(keel_buffer_native(owner = ramp(KEEL_BUFFER_UNPOOLED), &native));
    OK(keel_buffer_import(device, &native, BYTES, NULL, NULL, &other));
    EXPECT(at(other, 9) == 9);
    keel_buffer_release(other);
    keel_buffer_release(owner);
  }
  if (has("exportable_memory")) {
    OK(keel_buffer_export(owner = ramp(KEEL_BUFFER_EXPORTABLE), &shared));
    OK(keel_buffer_open_shared(device, &shared, &other));
    close(shared.descriptor);
    EXPECT(at(other, 9) == 9);
    keel_buffer_release(other);
    keel_buffer_release(owner);
  }
}

static void check_device(void) {
  const keel_module_desc_t stored = {sizeof stored, .path = bundle_path};
  OK(keel_queue_create(device, NULL, &queue));
  OK(keel_module_load(device, &stored, &module));
  EXPECT(keel_module_kernel_count(module) == 4 && keel_module_kernel_name(module, 3) != NULL);
  check_properties();
  check_memory();
  check_launches_and_graphs();
  check_services();
  check_queues();
  check_native_handles();
  keel_module_release(module);
  keel_queue_release(queue);
  printf("%s passes\n", keel_device_id(device));
}

int main(int count, char** arguments) {
  SIZED(keel_instance_desc_t, desc);
  SIZED(keel_driver_info_t, driver);
  keel_instance_t* instance;
  EXPECT(count == 2);
  bundle_path = arguments[1];
  check_statuses();
  check_signals();
  check_stored_bundle();
  check_globals();
  check_compiler();
  OK(keel_instance_create(&desc, &instance));
  OK(keel_instance_find_device(instance, NULL, &device));
  keel_device_release(device);
  for (uint32_t index = 0; index < keel_instance_driver_count(instance); ++index) {
    OK(keel_instance_driver(instance, index, &driver));
    EXPECT(driver.status == KEEL_OK || (*driver.reason && !getenv("KEEL_DRIVERS")));
  }
  for (uint32_t index = 0; index < keel_instance_device_count(instance); ++index) {
    OK(keel_instance_device(instance, index, &device));
    check_device();
    keel_device_release(device);
  }
  OK(keel_instance_shutdown(instance, PATIENCE_NS));
  keel_instance_release(instance);
  return 0;
}
