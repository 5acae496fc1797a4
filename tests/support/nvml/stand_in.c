// Stands in for NVIDIA's management library, with one GPU at 0000:3b:00.0. Its load rises with each
// reading, its power cannot be read, and it lacks the functions for the link.
#include <stdint.h>
#include <string.h>

enum { kSuccess = 0, kInvalid = 2, kNotSupported = 3, kNotFound = 6, kTooSmall = 7 };

typedef struct {
  unsigned id;
  uint64_t bytes;
  unsigned instances[2];
} Process;

int nvmlInit_v2(void) { return kSuccess; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** gpu) {
  *gpu = (void*)nvmlInit_v2;
  return strcmp(address, "0000:3b:00.0") == 0 ? kSuccess : kNotFound;
}

int nvmlDeviceGetUtilizationRates(void* gpu, unsigned rates[2]) {
  static unsigned readings = 0;
  rates[0] = readings++ % 5 * 25;
  rates[1] = 99;
  return gpu ? kSuccess : kInvalid;
}

int nvmlDeviceGetMemoryInfo_v2(void* gpu, uint64_t memory[5]) {
  if (!gpu || (uint32_t)memory[0] != 0x02000028) return kInvalid;
  memory[1] = 7 << 28;
  memory[4] = 5 << 20;
  return kSuccess;
}

int nvmlDeviceGetTemperature(void* gpu, int sensor, unsigned* celsius) {
  *celsius = 41;
  return gpu && sensor == 0 ? kSuccess : kInvalid;
}

int nvmlDeviceGetPowerUsage(void* gpu, unsigned* milliwatts) {
  return gpu && milliwatts ? kNotSupported : kInvalid;
}

int nvmlDeviceGetClockInfo(void* gpu, int clock, unsigned* megahertz) {
  *megahertz = 1000 + clock;
  return gpu ? kSuccess : kInvalid;
}

// 100 processes, with ids that no real one has, and a MiB each.
int nvmlDeviceGetComputeRunningProcesses_v3(void* gpu, unsigned* count, Process* list) {
  const unsigned room = *count;
  *count = 100;
  if (!gpu || room < *count) return kTooSmall;
  for (unsigned index = 0; index < *count; ++index)
    list[index] = (Process){5000000 + index, 1 << 20, {0, 0}};
  return kSuccess;
}

// One of those also draws, and one more does whose memory is not known.
int nvmlDeviceGetGraphicsRunningProcesses_v3(void* gpu, unsigned* count, Process* list) {
  if (!gpu || *count < 2) return kTooSmall;
  *count = 2;
  list[0] = (Process){5000007, 1 << 20, {0, 0}};
  list[1] = (Process){6000000, UINT64_MAX, {0, 0}};
  return kSuccess;
}
