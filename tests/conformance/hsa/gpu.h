// What the tests of the HSA driver through the public API share.
#pragma once

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <hsa/hsa.h>

#include "base/embedded_files.h"
#include "keel/keel.hpp"
#include "tests/support/amd_gpu/chip.h"
#include "tests/support/amd_gpu/own_process.h"
#include "tests/support/amd_gpu/statistics.h"
#include "tests/support/fails_with.h"

#define ROCR(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), #name))

namespace keel::hsa {

using amd_gpu::chip_name;
using amd_gpu::code_file;
using amd_gpu::in_own_process;
using amd_gpu::read_statistics;
using amd_gpu::take_dispatches;
using testing::Each;
using testing::HasSubstr;

base::EmbeddedFiles test_code();

// Or later. Does not start ROCr.
inline bool is_rocr_6_3() {
  return dlsym(dlopen("libhsa-runtime64.so.1", RTLD_NOW), "hsa_amd_enable_logging") != nullptr;
}

inline Device gpu(const char* id = "hsa:0") { return Instance::create("hsa").device(id); }

// One of drivers/hsa/testdata/kernels.cl.
inline Kernel kernel(const Device& device, const char* name, const char* build = "v5") {
  return device.load(test_code().find(code_file(build))).kernel(name);
}

inline uint64_t address_of(keel_buffer_t* buffer) {
  return result_of<keel_buffer_info_t>(keel_buffer_info, buffer).device_address;
}

inline uint64_t launch_cooperatively(const Queue& queue, keel_launch_t launch) {
  launch.flags = KEEL_LAUNCH_COOPERATIVE;
  return queue.enqueue(launch);
}

inline uint32_t acquire_scope(const amd_gpu::DispatchRecord& record) {
  return record.packet.header >> HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE & 3;
}

}  // namespace keel::hsa
