// NVIDIA's management library. Its header comes only with the whole toolkit, so the few types that
// are needed stand here.
#include "base/failure.h"
#include "base/shared_library.h"
#include "sensors/source.h"

namespace keel::sensors {
namespace {

constexpr int kNvmlSuccess = 0;
constexpr int kNvmlInsufficientSize = 7;
constexpr int kGpuSensor = 0;
constexpr int kMultiprocessorClock = 1;
constexpr int kMemoryClock = 2;

struct NvmlUtilization {
  unsigned gpu, memory;
};

// In this version, `used` leaves out what the driver reserves, as nvidia-smi does.
struct NvmlMemory {
  unsigned version = sizeof(NvmlMemory) | 2 << 24;
  uint64_t total, reserved, free, used;
};

struct NvmlProcess {
  unsigned id;
  uint64_t bytes;  // All ones if it is not known.
  unsigned gpu_instance, compute_instance;
};

class Nvml final : public Source {
 public:
  // False if it does not know the GPU.
  bool find(const std::string& address) {
    return call("nvmlInit_v2") == kNvmlSuccess &&
           call("nvmlDeviceGetHandleByPciBusId_v2", address.c_str(), &gpu_) == kNvmlSuccess;
  }

  std::optional<uint64_t> read(Reading reading) const override {
    switch (reading) {
      case Reading::kLoadPercent:
        return field("nvmlDeviceGetUtilizationRates", &NvmlUtilization::gpu);
      case Reading::kInstalledBytes:
        return field("nvmlDeviceGetMemoryInfo_v2", &NvmlMemory::total);
      case Reading::kUsedBytes:
        return field("nvmlDeviceGetMemoryInfo_v2", &NvmlMemory::used);
      case Reading::kCelsius:
        return number("nvmlDeviceGetTemperature", kGpuSensor);
      case Reading::kMilliwatts:
        return number("nvmlDeviceGetPowerUsage");
      case Reading::kMilliwattLimit:
        return number("nvmlDeviceGetEnforcedPowerLimit");
      case Reading::kClockMegahertz:
        return number("nvmlDeviceGetClockInfo", kMultiprocessorClock);
      case Reading::kMemoryClockMegahertz:
        return number("nvmlDeviceGetClockInfo", kMemoryClock);
      case Reading::kLinkGeneration:
        return number("nvmlDeviceGetMaxPcieLinkGeneration");
      case Reading::kLinkLanes:
        return number("nvmlDeviceGetMaxPcieLinkWidth");
      default:
        return std::nullopt;
    }
  }

  std::optional<std::vector<Process>> processes() const override {
    std::vector<Process> all;
    const bool computes = add_processes("nvmlDeviceGetComputeRunningProcesses_v3", all);
    const bool draws = add_processes("nvmlDeviceGetGraphicsRunningProcesses_v3", all);
    return computes || draws ? std::optional(std::move(all)) : std::nullopt;
  }

 private:
  // A function that this version lacks fails, and so takes away only its own reading.
  template <typename... Arguments>
  int call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(library_.find(name));
    return function ? function(arguments...) : -1;
  }

  std::optional<uint64_t> number(const char* name, auto... which) const {
    unsigned value = 0;
    if (call(name, gpu_, which..., &value) != kNvmlSuccess) return std::nullopt;
    return value;
  }

  template <typename Struct, typename Field>
  std::optional<uint64_t> field(const char* name, Field Struct::* member) const {
    Struct value{};
    if (call(name, gpu_, &value) != kNvmlSuccess) return std::nullopt;
    return value.*member;
  }

  bool add_processes(const char* name, std::vector<Process>& all) const {
    std::vector<NvmlProcess> found;
    unsigned count = 0;
    int result = kNvmlInsufficientSize;
    // More may start between two calls.
    while (result == kNvmlInsufficientSize && count >= found.size()) {
      found.resize(count += 16);
      result = call(name, gpu_, &count, found.data());
    }
    if (result != kNvmlSuccess) return false;
    found.resize(count);
    for (const NvmlProcess& it : found)
      all.push_back({it.id, it.bytes == UINT64_MAX ? std::nullopt : std::optional(it.bytes)});
    return true;
  }

  const base::SharedLibrary library_{"libnvidia-ml.so.1", ""};
  void* gpu_ = nullptr;
};

}  // namespace

std::unique_ptr<Source> open_nvml(const std::string& address) try {
  auto nvml = std::make_unique<Nvml>();
  return nvml->find(address) ? std::move(nvml) : nullptr;
} catch (const base::Failure&) {
  return nullptr;  // The library is not installed.
}

}  // namespace keel::sensors
