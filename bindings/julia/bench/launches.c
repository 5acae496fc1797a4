// Launches from C, for kernels.jl to compare with. Each has a new `a`.
#include <keel/keel.h>

keel_status_t launch_many(keel_queue_t* queue, keel_kernel_t* kernel, keel_buffer_t* y,
                          keel_buffer_t* x, int count) {
  keel_status_t status = KEEL_OK;
  for (int index = 0; index < count && status == KEEL_OK; ++index) {
    const float a = (float)index;
    const int32_t length = 1;
    const keel_argument_t arguments[] = {
        {.kind = KEEL_ARGUMENT_BUFFER, .buffer = y},
        {.kind = KEEL_ARGUMENT_VALUE, .value = &a, .size = sizeof a},
        {.kind = KEEL_ARGUMENT_BUFFER, .buffer = x},
        {.kind = KEEL_ARGUMENT_VALUE, .value = &length, .size = sizeof length}};
    const keel_launch_t launch = {.struct_size = sizeof launch,
                                  .kernel = kernel,
                                  .grid = {1},
                                  .workgroup_size = {32},
                                  .arguments = arguments,
                                  .argument_count = 4,
                                  .argument_size = sizeof arguments[0]};
    status = keel_queue_launch(queue, &launch, 0);
  }
  return status;
}
