// A whole driver, whose device is the host. It has one kernel, and does all work as it is given.
//
//   cc -shared -fPIC examples/driver.c $(pkg-config --cflags keel) -o libhost.so
//   KEEL_DRIVERS=./libhost.so keel devices
#define _POSIX_C_SOURCE 200809L
#include <keel/driver.h>
#include <stdlib.h>
#include <string.h>

// Keel never looks inside a driver's objects.
struct keel_driver_device_t {
  keel_driver_device_info_t info;
};

struct keel_driver_queue_t {
  uint64_t reached;
};

static __thread const char* last_error = "";

static const char* error_message(void) { return last_error; }

static keel_status_t fail(keel_status_t status, const char* cause) {
  last_error = cause;
  return status;
}

// Devices. This one claims no feature, so the runtime emulates or refuses all that is optional.

static keel_driver_device_t host = {{
    .name = "The host",
    .vendor = "Example",
    .driver_version = "1",
    .physical_id = "cpu",
    .target = "host",
    .type = KEEL_DRIVER_CPU,
    .total_memory = 1 << 30,
    .max_allocation = 1 << 30,
    .max_workgroup_size = 1024,
    .max_workgroup_extent = {1024, 1, 1},
    .max_grid = {1 << 20, 1, 1},
    .max_work_items = 1 << 30,
    .binding_alignment = {4, 4},
    .batch_size = 1,
    .window = 1024,
}};

static keel_status_t start(keel_driver_device_t* const** devices, uint32_t* count,
                           const char** note) {
  static keel_driver_device_t* const all[] = {&host};
  *devices = all, *count = 1, *note = "";
  return KEEL_OK;
}

static const keel_driver_device_info_t* device_info(keel_driver_device_t* device) {
  return &device->info;
}

static keel_status_t device_open(keel_driver_device_t* device, uint64_t native[4]) {
  return KEEL_OK;
}

// Memory. A handle is the address of its bytes.

static uint8_t* bytes_of(keel_driver_memory_t* memory) { return (uint8_t*)memory; }

static keel_status_t memory_allocate(keel_driver_device_t* device, keel_memory_kind_t kind,
                                     uint64_t size, keel_driver_memory_t** out,
                                     keel_driver_memory_info_t* info) {
  void* bytes;
  if (posix_memalign(&bytes, 256, size) != 0) return fail(KEEL_ERROR_OUT_OF_MEMORY, "no memory");
  *out = bytes;
  *info = (keel_driver_memory_info_t){size, .host_pointer = kind == KEEL_MEMORY_DEVICE ? 0 : bytes};
  return KEEL_OK;
}

static void memory_destroy(keel_driver_memory_t* memory) { free(memory); }

// Code. The only program is the word "increment", whose kernel adds 1 to each work-item's word.

static char program[] = "increment";

static uint32_t takes_as_is(keel_driver_device_t* device, const void* code, uint64_t size) {
  return 1;
}

static keel_status_t module_load(keel_driver_device_t* device, const void* code, uint64_t size,
                                 const char* options, keel_driver_module_t** out) {
  if (strcmp(code, program) != 0) return fail(KEEL_ERROR_BAD_CODE_OBJECT, "no such program");
  *out = (keel_driver_module_t*)program;
  return KEEL_OK;
}

static void module_destroy(keel_driver_module_t* module) {}

static const char* module_kernel_name(keel_driver_module_t* module, uint32_t index) {
  return index == 0 ? program : NULL;
}

static keel_status_t kernel_create(keel_driver_module_t* module, const char* name,
                                   const keel_driver_constant_t* constants, uint32_t constant_count,
                                   keel_driver_kernel_t** out, keel_driver_kernel_info_t* info) {
  static const keel_parameter_info_t words = {sizeof words, KEEL_PARAMETER_BUFFER, "words",
                                              .size = KEEL_UNKNOWN, .offset = KEEL_UNKNOWN};
  *out = (keel_driver_kernel_t*)program;
  info->kernel = (keel_kernel_info_t){.parameter_count = 1,
                                      .max_workgroup_size = KEEL_UNKNOWN,
                                      .subgroup_size = 1,
                                      .packed_size = KEEL_UNKNOWN};
  info->parameters = &words;
  return KEEL_OK;
}

static void kernel_destroy(keel_driver_kernel_t* kernel) {}

// Queues. The runtime has checked each command against the device's info.

static void launch(const keel_driver_launch_t* launch) {
  const keel_driver_argument_t* words = &launch->arguments[0];
  const uint64_t work_items = (uint64_t)launch->grid[0] * launch->workgroup_size[0];
  for (uint64_t item = 0; item < work_items && item < words->size / 4; ++item)
    ++((uint32_t*)(bytes_of(words->memory) + words->offset))[item];
}

static uint8_t* row_of(const keel_driver_region_t* region, uint64_t row, uint64_t slice) {
  return bytes_of(region->memory) + region->offset + row * region->pitch[0] +
         slice * region->pitch[1];
}

static void copy(const keel_driver_copy_t* copy) {
  for (uint64_t slice = 0; slice < copy->extent[2]; ++slice) {
    for (uint64_t row = 0; row < copy->extent[1]; ++row)
      memcpy(row_of(&copy->target, row, slice), row_of(&copy->source, row, slice), copy->extent[0]);
  }
}

static void fill(const keel_driver_fill_t* fill) {
  for (uint64_t at = 0; at < fill->size; ++at)
    bytes_of(fill->memory)[fill->offset + at] = fill->pattern[at % 16];
}

static keel_status_t queue_create(keel_driver_device_t* device, int32_t priority,
                                  keel_driver_queue_t** out) {
  *out = calloc(1, sizeof **out);
  return *out ? KEEL_OK : fail(KEEL_ERROR_OUT_OF_MEMORY, "no memory for a queue");
}

static void queue_destroy(keel_driver_queue_t* queue) { free(queue); }

// A driver for a real device would only start the batch, and report it once it has run.
static keel_status_t queue_submit(keel_driver_queue_t* queue,
                                  const keel_driver_command_t* const* commands, uint32_t count,
                                  uint64_t value) {
  for (uint32_t index = 0; index < count; ++index) {
    if (commands[index]->type == KEEL_DRIVER_LAUNCH) launch(&commands[index]->launch);
    if (commands[index]->type == KEEL_DRIVER_COPY) copy(&commands[index]->copy);
    if (commands[index]->type == KEEL_DRIVER_FILL) fill(&commands[index]->fill);
  }
  queue->reached = value;
  return KEEL_OK;
}

static keel_status_t queue_poll(keel_driver_queue_t* queue, uint64_t* reached) {
  *reached = queue->reached;
  return KEEL_OK;
}

static keel_status_t queue_drain(keel_driver_queue_t* queue) { return KEEL_OK; }

KEEL_API const keel_driver_t* keel_driver_entry(void) {
  static const keel_driver_t table = {
      .struct_size = sizeof table,
      .version = KEEL_DRIVER_VERSION,
      .name = "host",
      .error_message = error_message,
      .start = start,
      .device_info = device_info,
      .device_open = device_open,
      .memory_allocate = memory_allocate,
      .memory_destroy = memory_destroy,
      .takes_as_is = takes_as_is,
      .module_load = module_load,
      .module_destroy = module_destroy,
      .module_kernel_name = module_kernel_name,
      .kernel_create = kernel_create,
      .kernel_destroy = kernel_destroy,
      .queue_create = queue_create,
      .queue_destroy = queue_destroy,
      .queue_submit = queue_submit,
      .queue_poll = queue_poll,
      .queue_drain = queue_drain,
  };
  return &table;
}
