// y = a * x + y. Usage, from the repository's root: saxpy [DEVICE]
#include <keel/keel.h>
#include <stdio.h>
#define CHECK(call) \
  if (call) return fprintf(stderr, "saxpy: %s\n", keel_error_message()), 1

int main(int argc, char** argv) {
  float a = 2.5f, x[4096], y[4096];
  uint32_t count = 4096, wrong = 0;
  for (uint32_t i = 0; i < count; ++i) x[i] = i, y[i] = count - i;
  keel_instance_t* keel;
  keel_device_t* device;
  keel_module_t* module;
  keel_queue_t* queue;
  keel_module_desc_t source = {sizeof source, .path = "examples/saxpy.cl"};
  keel_buffer_desc_t vector = {sizeof vector, .size = sizeof x};
  keel_argument_t args[] = {{KEEL_ARGUMENT_VALUE, .value = &a, .size = sizeof a},
                            {.kind = KEEL_ARGUMENT_BUFFER},
                            {.kind = KEEL_ARGUMENT_BUFFER},
                            {KEEL_ARGUMENT_VALUE, .value = &count, .size = sizeof count}};
  keel_launch_t launch = {sizeof launch,     .grid = {count / 64}, .workgroup_size = {64},
                          .arguments = args, .argument_count = 4,  .argument_size = sizeof *args};
  CHECK(keel_instance_create(NULL, &keel));
  CHECK(keel_instance_find_device(keel, argc > 1 ? argv[1] : NULL, &device));
  CHECK(keel_module_load(device, &source, &module));
  CHECK(keel_module_kernel(module, "saxpy", &launch.kernel));
  CHECK(keel_buffer_allocate(device, &vector, &args[1].buffer));
  CHECK(keel_buffer_allocate(device, &vector, &args[2].buffer));
  CHECK(keel_queue_create(device, NULL, &queue));
  CHECK(keel_queue_write(queue, args[1].buffer, 0, x, sizeof x));
  CHECK(keel_queue_write(queue, args[2].buffer, 0, y, sizeof y));
  CHECK(keel_queue_launch(queue, &launch, NULL));
  CHECK(keel_queue_read(queue, args[2].buffer, 0, y, sizeof y));
  for (uint32_t i = 0; i < count; ++i) wrong += y[i] != a * x[i] + (count - i);
  printf("%s: saxpy got %u of %u right\n", keel_device_id(device), count - wrong, count);
  return wrong != 0;  // It is safe to exit without releasing the handles.
}
