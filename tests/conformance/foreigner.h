// Another library in the process, which works with the vendors' own calls.
#pragma once

#include "keel/keel.hpp"
#include "tests/conformance/vendor.h"

namespace keel::conformance {

template <typename T>
uint64_t bits(T handle) {
  return reinterpret_cast<uint64_t>(handle);
}

// Makes vendor objects in a device's context. Those that it does not destroy are left to the exit.
class Foreigner {
 public:
  explicit Foreigner(const Device& device)
      : device_(device),
        driver_(device.text("driver")),
        own_(result_of<keel_native_t>(keel_device_native, device.get())) {
    if (driver_ == "cuda") CUDA(cuCtxPushCurrent_v2)(as<CUcontext>(own_.handles[0]));
  }

  ~Foreigner() {
    CUcontext popped = nullptr;
    if (driver_ == "cuda") CUDA(cuCtxPopCurrent_v2)(&popped);
  }

  keel_native_t context() const {
    keel_native_t native = own_;
    if (driver_ == "cuda") {
      CUcontext context = nullptr;
      vendor<PFN_cuCtxCreate_v3020>("libcuda.so.1", "cuCtxCreate_v2")(&context, 0, own_.handles[1]);
      CUDA(cuCtxPopCurrent_v2)(&context);
      native.handles[0] = bits(context);
    } else if (driver_ == "opencl") {
      auto* id = as<cl_device_id>(own_.handles[1]);
      native.handles[0] = bits(OPENCL(clCreateContext)(nullptr, 1, &id, nullptr, nullptr, nullptr));
    } else if (driver_ == "vulkan") {
      const float priority = 1;
      const VkDeviceQueueCreateInfo queue{
          VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
      const VkPhysicalDeviceVulkan12Features features{
          .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
          .timelineSemaphore = 1,
          .bufferDeviceAddress = 1};
      const VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &queue};
      VULKAN(vkCreateDevice)(as<VkPhysicalDevice>(own_.handles[1]), &info, nullptr,
                             reinterpret_cast<VkDevice*>(native.handles));
      native.handles[3] = 0;
    }
    return native;
  }

  // One that is not signalled, and becomes so with the value 1.
  uint64_t event() const {
    uint64_t event = 0;
    if (driver_ == "cuda") {
      CUDA(cuEventCreate)(reinterpret_cast<CUevent*>(&event), CU_EVENT_DISABLE_TIMING);
    } else if (driver_ == "hsa") {
      HSA(hsa_signal_create)(1, 0, nullptr, reinterpret_cast<hsa_signal_t*>(&event));
    } else {
      const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                           VK_SEMAPHORE_TYPE_TIMELINE};
      const VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
      VULKAN(vkCreateSemaphore)(as<VkDevice>(own_.handles[0]), &info, nullptr,
                                reinterpret_cast<VkSemaphore*>(&event));
    }
    return event;
  }

  // For Vulkan's event.
  void signal_semaphore(uint64_t event) const {
    const VkSemaphoreSignalInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr,
                                     as<VkSemaphore>(event), 1};
    VULKAN(vkSignalSemaphore)(as<VkDevice>(own_.handles[0]), &info);
  }

  bool is_signalled(uint64_t event) const {
    if (driver_ == "cuda") return CUDA(cuEventQuery)(as<CUevent>(event)) == CUDA_SUCCESS;
    if (driver_ == "hsa") return HSA(hsa_signal_load_scacquire)({event}) == 0;
    uint64_t value = 0;
    VULKAN(vkGetSemaphoreCounterValue)(as<VkDevice>(own_.handles[0]), as<VkSemaphore>(event),
                                       &value);
    return value == 1;
  }

 protected:
  const Device device_;
  const std::string_view driver_;
  const keel_native_t own_;
};

}  // namespace keel::conformance
