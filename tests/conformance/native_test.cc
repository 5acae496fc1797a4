// Foreign work, written against each vendor's own API, between two of Keel's operations.
#include <array>
#include <atomic>
#include <cstring>
#include <thread>

#include "tests/conformance/suite.h"
#include "tests/conformance/vendor.h"

namespace keel::conformance {
namespace {

void write_barrier(hsa_queue_t* ring, hsa_signal_t dependency, hsa_signal_t completion) {
  const uint64_t index = HSA(hsa_queue_add_write_index_relaxed)(ring, 1);
  auto& slot = static_cast<hsa_barrier_and_packet_t*>(ring->base_address)[index % ring->size];
  const hsa_barrier_and_packet_t packet{.dep_signal = {dependency},
                                        .completion_signal = completion};
  std::memcpy(&slot.reserved0, &packet.reserved0, sizeof slot - sizeof slot.header);
  std::atomic_ref(slot.header) = HSA_PACKET_TYPE_BARRIER_AND;
  HSA(hsa_signal_store_screlease)(ring->doorbell_signal, static_cast<int64_t>(index));
}

// HSA has no queued fill. This is a DMA copy between two packets, whose source and signals it
// keeps. The source is pinned, since other tests expect the device's pool to be empty.
void fill_on_hsa(const Device& device, hsa_queue_t* ring, uint64_t address, uint64_t size,
                 uint32_t word) {
  static auto* const kSources = new std::vector<Buffer>;
  const Buffer& source = kSources->emplace_back(device.allocate(size, KEEL_MEMORY_PINNED));
  device.create_queue().write(source, Words(size / sizeof word, word));
  const hsa_agent_t gpu{result_of<keel_native_t>(keel_device_native, device.get()).handles[0]};
  hsa_signal_t started{};
  hsa_signal_t copied{};
  HSA(hsa_signal_create)(1, 0, nullptr, &started);
  HSA(hsa_signal_create)(1, 0, nullptr, &copied);
  write_barrier(ring, {}, started);
  EXPECT_EQ(HSA(hsa_amd_memory_async_copy)(as<void*>(address), gpu,
                                           as<void*>(source.info().device_address), gpu, size, 1,
                                           &started, copied),
            HSA_STATUS_SUCCESS);
  write_barrier(ring, copied, {});
}

PFN_vkCmdFillBuffer vulkan_fill(const Device& device) {
  const auto native = result_of<keel_native_t>(keel_device_native, device.get());
  const auto find = vendor<PFN_vkGetDeviceProcAddr>("libvulkan.so.1", "vkGetDeviceProcAddr");
  return reinterpret_cast<PFN_vkCmdFillBuffer>(
      find(as<VkDevice>(native.handles[0]), "vkCmdFillBuffer"));
}

void fill_natively(const Device& device, uint64_t stream, const Buffer& buffer, uint32_t word) {
  const auto memory = result_of<keel_native_t>(keel_buffer_native, buffer.get());
  if (device.text("driver") == "cuda") {
    CUcontext context =
        as<CUcontext>(result_of<keel_native_t>(keel_device_native, device.get()).handles[0]);
    CUDA(cuCtxPushCurrent_v2)(context);
    EXPECT_EQ(CUDA(cuMemsetD32Async)(memory.handles[0] + memory.offset, word, buffer.size() / 4,
                                     as<CUstream>(stream)),
              CUDA_SUCCESS);
    CUDA(cuCtxPopCurrent_v2)(&context);
  } else if (device.text("driver") == "hsa") {
    fill_on_hsa(device, as<hsa_queue_t*>(stream), memory.handles[0] + memory.offset, buffer.size(),
                word);
  } else if (device.text("driver") == "opencl") {
    const auto fill =
        vendor<decltype(&clEnqueueFillBuffer)>("libOpenCL.so.1", "clEnqueueFillBuffer");
    EXPECT_EQ(fill(as<cl_command_queue>(stream), as<cl_mem>(memory.handles[0]), &word, 4,
                   memory.offset, buffer.size(), 0, nullptr, nullptr),
              CL_SUCCESS);
  } else {
    vulkan_fill(device)(as<VkCommandBuffer>(stream), as<VkBuffer>(memory.handles[0]), memory.offset,
                        buffer.size(), word);
  }
}

TEST_P(Conformance, ForeignWorkRunsInItsPlace) {
  REQUIRE("native_streams");
  const Buffer buffer = device.allocate(4000);
  const Kernel stirrer = kernel("stir");
  queue.fill(buffer, 1u);
  for (uint32_t value = 0; value < 3; ++value) stir(queue, stirrer, buffer, value);
  const auto stream = result_of<keel_native_t>(keel_queue_begin_native, queue.get(), kPatience);
  stir(queue, stirrer, buffer, 7);
  fill_natively(device, stream.handles[0], buffer.view(400, 800), 5);
  check(keel_queue_end_native(queue.get(), nullptr));
  Words expected = stirred(Words(1000, 1), {0, 1, 2});
  std::fill_n(expected.begin() + 100, 200, 5);
  EXPECT_TRUE(holds(buffer, stirred(expected, {7})));
}

TEST_P(Conformance, ValidationLayersCatchAPlantedHazard) {
  REQUIRE_DRIVER("vulkan");
  const Buffer buffer = device.allocate(64);
  const auto stream = result_of<keel_native_t>(keel_queue_begin_native, queue.get(), kPatience);
  for (int twice = 0; twice < 2; ++twice) fill_natively(device, stream.handles[0], buffer, 5);
  check(keel_queue_end_native(queue.get(), nullptr));
  queue.finish();
  EXPECT_NE(take_validation_messages().find("WRITE-AFTER-WRITE"), std::string::npos)
      << "Is vulkan-validationlayers installed?";
}

TEST_P(Conformance, CallersCudaContextIsLeftAsItWas) {
  REQUIRE_DRIVER("cuda");
  constexpr uint64_t kSize = 8 << 20;
  std::array buffers = {device.allocate(kSize, KEEL_MEMORY_DEVICE, KEEL_BUFFER_UNPOOLED),
                        device.allocate(kSize)};
  std::thread([&] {
    CUcontext foreign = nullptr;
    for (int round = 0; round < 2; ++round) {
      expect_usable();
      device.trim();
      const uint64_t held = device.pool_statistics().held_bytes;
      buffers[round] = {};
      device.trim();
      EXPECT_LE(device.pool_statistics().held_bytes + kSize, held);
      CUcontext current = nullptr;
      CUDA(cuCtxGetCurrent)(&current);
      EXPECT_EQ(current, foreign);
      if (!foreign) vendor<PFN_cuCtxCreate_v3020>("libcuda.so.1", "cuCtxCreate_v2")(&foreign, 0, 0);
    }
    EXPECT_EQ(CUDA(cuCtxDestroy_v2)(foreign), CUDA_SUCCESS);
  }).join();
}

}  // namespace
}  // namespace keel::conformance
