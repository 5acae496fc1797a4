// Calls the vendors' libraries that Keel has opened, as another library in the process would.
#pragma once

#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>

#include "drivers/cuda/api.h"
#include "drivers/opencl/api.h"
#include "drivers/vulkan/api.h"

namespace keel::conformance {

template <typename Function>
Function vendor(const char* library, const char* name) {
  return reinterpret_cast<Function>(dlsym(dlopen(library, RTLD_NOW | RTLD_NOLOAD), name));
}

template <typename T>
T as(uint64_t handle) {
  return reinterpret_cast<T>(handle);
}

#define CUDA(name) vendor<decltype(&(name))>("libcuda.so.1", #name)
#define HSA(name) vendor<decltype(&(name))>("libhsa-runtime64.so.1", #name)
#define OPENCL(name) vendor<decltype(&(name))>("libOpenCL.so.1", #name)
#define VULKAN(name) vendor<PFN_##name>("libvulkan.so.1", #name)

}  // namespace keel::conformance
