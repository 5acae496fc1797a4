#include "drivers/cuda/module.h"

#include <unistd.h>

#include "base/settings.h"
#include "codeobj/codeobj.h"
#include "drivers/cuda/memory.h"

namespace keel::cuda {
namespace {

// The compiler's options, which only ask for its log.
class Jit {
 public:
  void check(CUresult result, std::string_view action) const {
    if (result != CUDA_SUCCESS) fail_with(result, action, log_.c_str());
  }

 private:
  std::string log_ = std::string(16384, '\0');

 public:
  std::array<CUjit_option, 2> options = {CU_JIT_ERROR_LOG_BUFFER,
                                         CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log_.data(), reinterpret_cast<void*>(log_.size())};
};

bool calls_device_runtime(driver::Bytes code) {
  const std::string_view text(reinterpret_cast<const char*>(code.data()), code.size());
  return text.find("cudaCDP2") != std::string_view::npos ||
         text.find("cudaLaunchDevice") != std::string_view::npos;
}

std::string find_device_runtime() {
  for (const char* root : {base::text_setting("CUDA_HOME"), base::text_setting("CUDA_PATH"),
                           base::text_setting("CONDA_PREFIX"), "/usr/local/cuda", "/usr"}) {
    for (const char* folder : {"/lib64", "/lib", "/lib/x86_64-linux-gnu"}) {
      std::string path = base::concat(root ? root : "", folder, "/libcudadevrt.a");
      if (root && access(path.c_str(), R_OK) == 0) return path;
    }
  }
  base::fail(KEEL_ERROR_UNAVAILABLE,
             "kernels that launch kernels need libcudadevrt.a. Install the CUDA toolkit, or set "
             "CUDA_HOME.");
}

class Module final : public driver::Module {
 public:
  Module(Device& device, driver::Bytes code) : device_(device), code_(code) {
    const Current current(device.context());
    if (linked_) std::call_once(compiled_, [&] { cubin_ = compile(); });
    Jit jit;
    jit.check(cu.ModuleLoadDataEx(&module_, linked_ ? cubin_.data() : code.data(),
                                  jit.options.size(), jit.options.data(), jit.values.data()),
              "load the module");
  }

  ~Module() override {
    const Current current(device_.context());
    {
      const std::lock_guard lock(device_.unloads_mutex);
      ++device_.unloads;
    }
    cu.ModuleUnload(module_);
  }

  std::unique_ptr<driver::Kernel> create_kernel(const char* name, driver::Constants) override {
    const Current current(device_.context());
    CUfunction function = nullptr;
    check(cu.ModuleGetFunction(&function, module_, name), base::concat("load the kernel ", name));
    auto kernel = std::make_unique<Kernel>(device_, function);
    kernel->special |= launches_kernels_;
    return kernel;
  }

  std::unique_ptr<driver::Memory> variable(const char* name) override {
    const Current current(device_.context());
    auto memory = std::make_unique<Memory>();
    CUdeviceptr address = 0;
    check(cu.ModuleGetGlobal(&address, &memory->info.size, module_, name),
          base::concat("find the variable \"", name, '"'));
    memory->info.device_address = memory->info.native[0] = address;
    return memory;
  }

  driver::Bytes binary() override {
    if (!is_ptx() && !linked_) return code_;
    std::call_once(compiled_, [&] { cubin_ = compile(); });
    return cubin_;
  }

 private:
  bool is_ptx() const { return codeobj::recognize(code_) == codeobj::Format::kPtx; }

  std::vector<uint8_t> compile() const {
    const Current current(device_.context());
    Jit jit;
    const auto linker = make<Linker>("start the compiler", [&](auto* out) {
      return cu.LinkCreate(jit.options.size(), jit.options.data(), jit.values.data(), out);
    });
    jit.check(cu.LinkAddData(linker.get(), is_ptx() ? CU_JIT_INPUT_PTX : CU_JIT_INPUT_CUBIN,
                             const_cast<uint8_t*>(code_.data()), code_.size() + is_ptx(), "module",
                             0, nullptr, nullptr),
              "compile the module");
    if (linked_ && launches_kernels_) {
      jit.check(cu.LinkAddFile(linker.get(), CU_JIT_INPUT_LIBRARY, find_device_runtime().c_str(), 0,
                               nullptr, nullptr),
                "add CUDA's device runtime");
    }
    void* cubin = nullptr;
    size_t size = 0;
    jit.check(cu.LinkComplete(linker.get(), &cubin, &size), "link the module");
    return {static_cast<uint8_t*>(cubin), static_cast<uint8_t*>(cubin) + size};
  }

  Device& device_;
  const driver::Bytes code_;
  const bool launches_kernels_ = calls_device_runtime(code_);
  const bool linked_ = codeobj::read_contents(code_).needs_linking;
  CUmodule module_ = nullptr;
  std::once_flag compiled_;
  std::vector<uint8_t> cubin_;
};

}  // namespace

std::unique_ptr<driver::Module> Device::load(driver::Bytes code, const char*) {
  return std::make_unique<Module>(*this, code);
}

Kernel::Kernel(Device& device, CUfunction function) : function(function), device_(device) {
  keel_kernel_info_t& facts = info.kernel;
  facts.subgroup_size = device.info.subgroup_size;
  facts.max_workgroup_size = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  facts.local_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  facts.scratch_bytes = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  facts.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS);
  if (device.info.features & KEEL_DRIVER_CLUSTERS) {
    special = attribute(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) ||
              attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
  }
  // Otherwise launches stop at 48 KiB.
  check(cu.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            device.info.max_local_bytes - facts.local_bytes),
        "allow the kernel all shared memory");
}

int Kernel::attribute(CUfunction_attribute which) const {
  int value = 0;
  check(cu.FuncGetAttribute(&value, which, function), "read an attribute of the kernel");
  return value;
}

uint32_t Kernel::occupancy(uint32_t workgroup_size, uint64_t local_bytes) {
  const Current current(device_.context());
  int blocks = 0;
  check(
      cu.OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, workgroup_size, local_bytes),
      "compute the occupancy");
  return blocks;
}

std::span<CUlaunchAttribute> LaunchTranslator::attributes(const keel_driver_launch_t& launch) {
  size_t count = 0;
  const auto [x, y, z] = launch.cluster_size;
  if (x != 0)
    attributes_[count++] = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                            .value = {.clusterDim = {x, y, z}}};
  if (launch.flags & KEEL_LAUNCH_COOPERATIVE)
    attributes_[count++] = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  return std::span(attributes_).first(count);
}

CUDA_KERNEL_NODE_PARAMS_v2 LaunchTranslator::operator()(const keel_driver_launch_t& launch) {
  arguments_.resize(launch.argument_count);
  for (uint32_t index = 0; index < launch.argument_count; ++index) {
    arguments_[index] = static_cast<uint8_t*>(const_cast<void*>(launch.packed)) +
                        launch.arguments[index].packed_offset;
  }
  const auto& [x, y, z] = launch.grid;
  const auto& [width, height, depth] = launch.workgroup_size;
  return {driver::as<Kernel>(launch.kernel).function,
          x,
          y,
          z,
          width,
          height,
          depth,
          launch.local_bytes,
          arguments_.empty() ? nullptr : arguments_.data()};
}

}  // namespace keel::cuda
