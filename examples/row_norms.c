// The length of each row of a matrix, as one reduction of the array primitives.
#include <keel/keel.h>
#include <keel/primitives.h>
#include <stdio.h>
#include <stdlib.h>

static void check(keel_status_t status, const char* (*message)(void)) {
  if (status == KEEL_OK) return;
  fprintf(stderr, "row_norms: %s\n", message());
  exit(1);
}
#define CHECK(call) check(call, keel_error_message)
#define CHECK_PRIMITIVE(call) check(call, keel_primitives_error_message)

int main(void) {
  const float matrix[2][3] = {{3, 0, 4}, {0, 12, 5}};
  float lengths[2];
  keel_instance_t* instance;
  keel_device_t* device;
  keel_queue_t* queue;
  keel_buffer_t* buffer;
  const keel_buffer_desc_t memory = {sizeof memory, .size = sizeof matrix + sizeof lengths};
  CHECK(keel_instance_create(NULL, &instance));
  CHECK(keel_instance_find_device(instance, NULL, &device));
  CHECK(keel_queue_create(device, NULL, &queue));
  CHECK(keel_buffer_allocate(device, &memory, &buffer));
  CHECK(keel_queue_write(queue, buffer, 0, matrix, sizeof matrix));

  const keel_variable_t variables[] = {
      {sizeof(keel_variable_t), KEEL_ACCESS_READ, "x", "float", .size = 4},
      {sizeof(keel_variable_t), KEEL_ACCESS_WRITE, "norm", "float", .size = 4}};
  const keel_formula_desc_t text = {
      sizeof text,          .variables = variables, .variable_count = 2,
      .item_type = "float", .item_size = 4,         .body = "item = x * x",
      .combine = "a + b",   .identity = "0",        .store = "norm = sqrt(item)"};
  keel_primitives_t* primitives;
  keel_formula_t* formula;
  CHECK_PRIMITIVE(keel_primitives_create(device, &primitives));
  CHECK_PRIMITIVE(keel_formula_create(primitives, &text, &formula));

  const uint64_t whole[] = {2, 3}, reduced[] = {2, 1};
  const keel_array_t operands[] = {
      {sizeof(keel_array_t), 2, buffer, .element_size = 4, .shape = whole},
      {sizeof(keel_array_t), 2, buffer, .element_size = 4, .offset = 6, .shape = reduced}};
  CHECK_PRIMITIVE(keel_array_reduce(queue, formula, operands, 2, 1 << 1));  // Along axis 1.

  CHECK(keel_queue_read(queue, buffer, sizeof matrix, lengths, sizeof lengths));
  printf("%s: the rows have the lengths %g and %g\n", keel_device_id(device), lengths[0],
         lengths[1]);
  keel_formula_release(formula);
  keel_primitives_release(primitives);
  keel_buffer_release(buffer);
  keel_queue_release(queue);
  keel_device_release(device);
  keel_instance_release(instance);
  return (int)(lengths[0] + 0.5F) == 5 && (int)(lengths[1] + 0.5F) == 13 ? 0 : 1;
}
