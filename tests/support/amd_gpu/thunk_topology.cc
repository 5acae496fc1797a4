// libhsakmt's account of the machine: a CPU, and small GPUs on PCI Express.
#include <algorithm>
#include <cstring>
#include <string_view>

#pragma GCC visibility push(default)
#include <libdrm/amdgpu.h>
#pragma GCC visibility pop

#include "tests/support/amd_gpu/machine.h"
#include "tests/support/amd_gpu/thunk.h"

using keel::amd_gpu::kComputeUnits;
using keel::amd_gpu::kHostNode;
using keel::amd_gpu::kWavesPerUnit;
using keel::amd_gpu::Machine;

namespace {

constexpr uint64_t kClockHertz = 1'000'000'000;

std::atomic<HSAint32> xnack_mode = 0;

// The nodes whose memory this one reaches.
std::vector<uint32_t> neighbours(uint32_t node) {
  const keel::amd_gpu::Settings& settings = Machine::get().settings;
  std::vector<uint32_t> nodes;
  for (uint32_t other = 0; other <= settings.gpus; ++other) {
    const bool linked =
        node == kHostNode ? settings.large_bar : other == kHostNode || settings.peers;
    if (other != node && linked) nodes.push_back(other);
  }
  return nodes;
}

void describe_gpu(uint32_t node, HsaNodeProperties& gpu) {
  const keel::amd_gpu::Settings& settings = Machine::get().settings;
  const keel::amd_gpu::Chip& chip = settings.chip;
  gpu.NumSIMDPerCU = chip.is_cdna() ? 4 : 2;
  gpu.NumFComputeCores = kComputeUnits * gpu.NumSIMDPerCU;
  gpu.NumCUPerArray = kComputeUnits;
  gpu.NumShaderBanks = 1;
  gpu.NumArrays = 1;
  gpu.MaxWavesPerSIMD = kWavesPerUnit / gpu.NumSIMDPerCU;
  gpu.MaxSlotsScratchCU = kWavesPerUnit;
  gpu.WaveFrontSize = chip.is_cdna() ? 64 : 32;
  gpu.LDSSizeInKB = keel::amd_gpu::kLocalMemorySize >> 10;
  gpu.NumMemoryBanks = 4;
  gpu.NumGws = settings.cooperative ? 64 : 0;
  gpu.NumCaches = 2;
  gpu.NumSdmaEngines = 2;
  gpu.MaxEngineClockMhzFCompute = 1000;
  // With newer microcode, ROCr would expect a gfx942 to have two areas of scratch memory.
  gpu.EngineId.ui32 = {
      .uCode = 999, .Major = chip.major, .Minor = chip.minor, .Stepping = chip.stepping};
  gpu.Capability.ui32.DoorbellType = 2;
  gpu.Capability.ui32.SRAM_EDCSupport = chip.is_cdna();
  gpu.Capability.ui32.SVMAPISupported = settings.svm;
  gpu.VendorId = 0x1002;
  gpu.DeviceId = chip.pci_device;
  gpu.LocationId = (0x40 + node) << 8;
  gpu.UniqueID = 0x5100 + node;
  // ROCr 6 reads its count of compute dies, NumXcc, from what Debian's header calls reserved.
  const uint32_t dies = 1;
  std::memcpy(reinterpret_cast<char*>(&gpu) + offsetof(HsaNodeProperties, SGPRSizePerCU) + 4, &dies,
              sizeof dies);
}

HsaMemoryProperties heap(HSA_HEAPTYPE type, uint64_t size, uint64_t base = 0) {
  HsaMemoryProperties properties = {.HeapType = type};
  properties.SizeInBytes = size;
  properties.VirtualBaseAddress = base;
  properties.Width = 64;
  properties.MemoryClockMax = 1000;
  return properties;
}

}  // namespace

HSAKMT_STATUS hsaKmtOpenKFD() {
  Machine::get().start();
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtCloseKFD() {
  Machine::get().stop();
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetVersion(HsaVersionInfo* version) {
  *version = {1, Machine::get().settings.virtual_memory ? 15u : 11u};
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtAcquireSystemProperties(HsaSystemProperties* system) {
  *system = {.NumNodes = static_cast<HSAuint32>(1 + Machine::get().settings.gpus)};
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeProperties(HSAuint32 node, HsaNodeProperties* properties) {
  *properties = {};
  properties->NumIOLinks = neighbours(node).size();
  const std::string_view name = node == kHostNode ? "CPU" : Machine::get().settings.chip.name;
  std::ranges::copy(keel::base::concat("Simulated ", name), properties->MarketingName);
  if (node == kHostNode) {
    properties->NumCPUCores = 2;
    properties->NumMemoryBanks = 1;
  } else {
    describe_gpu(node, *properties);
  }
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeMemoryProperties(HSAuint32 node, HSAuint32 /*count*/,
                                            HsaMemoryProperties* heaps) {
  if (node == kHostNode) {
    heaps[0] = heap(HSA_HEAPTYPE_SYSTEM, uint64_t{4} << 30);
    return HSAKMT_STATUS_SUCCESS;
  }
  Machine& machine = Machine::get();
  heaps[0] = heap(machine.settings.large_bar ? HSA_HEAPTYPE_FRAME_BUFFER_PUBLIC
                                             : HSA_HEAPTYPE_FRAME_BUFFER_PRIVATE,
                  machine.settings.memory_mib << 20);
  heaps[1] =
      heap(HSA_HEAPTYPE_GPU_LDS, keel::amd_gpu::kLocalMemorySize, keel::amd_gpu::kLocalAperture);
  heaps[2] = heap(HSA_HEAPTYPE_GPU_SCRATCH, uint64_t{4} << 30, keel::amd_gpu::kScratchAperture);
  heaps[3] = heap(HSA_HEAPTYPE_MMIO_REMAP, keel::amd_gpu::kPageSize,
                  machine.host_paths.at(node).registers());
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeCacheProperties(HSAuint32 /*node*/, HSAuint32 /*processor*/,
                                           HSAuint32 count, HsaCacheProperties* caches) {
  for (uint32_t level = 1; level <= count; ++level) {
    HsaCacheProperties& cache = caches[level - 1] = {};
    cache.CacheLevel = level;
    cache.CacheSize = level == 1 ? 16 : 8192;  // KiB.
    cache.CacheLineSize = 64;
    cache.CacheType.ui32.Data = 1;
    cache.CacheType.ui32.HSACU = 1;
  }
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetNodeIoLinkProperties(HSAuint32 node, HSAuint32 /*count*/,
                                            HsaIoLinkProperties* links) {
  for (const uint32_t other : neighbours(node)) {
    HsaIoLinkProperties& link = *links++ = {
        .IoLinkType = HSA_IOLINKTYPE_PCIEXPRESS, .NodeFrom = node, .NodeTo = other, .Weight = 20};
    auto& flags = link.Flags.ui32;
    flags.Override = flags.NoAtomics32bit = flags.NoAtomics64bit = !Machine::get().settings.atomics;
  }
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetClockCounters(HSAuint32 /*node*/, HsaClockCounters* counters) {
  const uint64_t now = keel::amd_gpu::timestamp();
  *counters = {now, now, now, kClockHertz};
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetXNACKMode(HSAint32* mode) {
  *mode = xnack_mode;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtSetXNACKMode(HSAint32 mode) {
  xnack_mode = mode;
  return HSAKMT_STATUS_SUCCESS;
}

HSAKMT_STATUS hsaKmtGetTileConfig(HSAuint32 /*node*/, HsaGpuTileConfig* tiles) {
  tiles->NumTileConfigs = tiles->NumMacroTileConfigs = tiles->GbAddrConfig = 0;
  return HSAKMT_STATUS_SUCCESS;
}

KEEL_THUNK_EXPORT HSAKMT_STATUS hsaKmtGetRuntimeCapabilities(HSAuint32* capabilities) {
  *capabilities = 0;
  return HSAKMT_STATUS_SUCCESS;
}

// ROCr 6 passes this handle to libdrm. Here it is the node's number.
KEEL_THUNK_EXPORT HSAKMT_STATUS hsaKmtGetAMDGPUDeviceHandle(HSAuint32 node, void** handle) {
  *handle = reinterpret_cast<void*>(uintptr_t{node});
  return HSAKMT_STATUS_SUCCESS;
}

int amdgpu_query_gpu_info(amdgpu_device_handle /*device*/, amdgpu_gpu_info* info) {
  *info = {};
  info->gpu_counter_freq = kClockHertz / 1000;
  return 0;
}
