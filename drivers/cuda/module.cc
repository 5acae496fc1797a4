#include "drivers/cuda/module.h"

#include <unistd.h>

#include "base/embedded_files.h"
#include "base/settings.h"
#include "codeobj/bytes.h"
#include "drivers/cuda/memory.h"

namespace keel::cuda {

base::EmbeddedFiles own_code();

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
  const std::string_view text = codeobj::as_text(code);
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

int attribute(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  check(cu.FuncGetAttribute(&value, which, function), "read an attribute of the kernel");
  return value;
}

class Module final : public driver::Module {
 public:
  Module(Device& device, driver::Bytes code, bool patches = true) : device_(device), code_(code) {
    const Current current(device.context());
    const codeobj::Contents contents = codeobj::read_contents(code);
    linked_ = contents.needs_linking;
    if (linked_) std::call_once(compiled_, [&] { cubin_ = compile(); });
    if (patches && is_ptx() && !linked_ && !launches_kernels_ && load_patched(contents)) return;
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
    auto kernel = std::make_unique<Kernel>(device_, function(name));
    kernel->special |= launches_kernels_;
    if (const auto found = patch_.kernels.find(name); found != patch_.kernels.end()) {
      kernel->set_copy(function(base::concat(name, kCopySuffix).c_str()), found->second,
                       launches_early_);
    }
    return kernel;
  }

  std::unique_ptr<driver::Memory> variable(const char* name) override {
    const Current current(device_.context());
    auto memory = std::make_unique<Memory>();
    CUdeviceptr address = 0;
    check(cu.ModuleGetGlobal(&address, &memory->info.size, module_, name),
          base::concat("find the variable \"", name, '"'));
    memory->info.device_address = memory->info.native[0] = address;
    // From now on a kernel could change a constant that the next one reads: see ptx_patch.h.
    if (patch_.has_constants && launches_early_.exchange(false)) ++device_.early_launch_changes;
    return memory;
  }

  driver::Bytes binary() override {
    if (!is_ptx() && !linked_) return code_;
    std::call_once(compiled_, [&] { cubin_ = compile(); });
    return cubin_;
  }

 private:
  bool is_ptx() const { return codeobj::recognize(code_) == codeobj::Format::kPtx; }

  CUfunction function(const char* name) const {
    CUfunction found = nullptr;
    check(cu.ModuleGetFunction(&found, module_, name), base::concat("load the kernel ", name));
    return found;
  }

  // False if that gains nothing or does not compile. Any error is then that of the caller's text.
  bool load_patched(const codeobj::Contents& contents) {
    PatchedPtx patch = patch_ptx(codeobj::as_text(code_), contents, device_.launches_early());
    const std::string text = std::move(patch.text);
    if (patch.kernels.empty() ||
        !accepted(cu.ModuleLoadDataEx(&module_, text.c_str(), 0, nullptr, nullptr),
                  "load the module"))
      return false;
    launches_early_ = patch.launches_early;
    patch_ = std::move(patch);
    return true;
  }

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
  bool linked_ = false;
  PatchedPtx patch_;  // Without its text.
  std::atomic<bool> launches_early_{false};
  CUmodule module_ = nullptr;
  std::once_flag compiled_;
  std::vector<uint8_t> cubin_;
};

}  // namespace

OwnKernels::OwnKernels(Device& device) {
  // Only PTX for sm_70 or later launches early, and older GPUs do not take that.
  static const auto& transfers = *new std::array{
      base::concat(".version 7.0\n.target sm_50\n", own_code().find("transfers.ptx")),
      base::concat(".version 7.0\n.target sm_70\n", own_code().find("transfers.ptx"))};
  modules.push_back(
      std::make_unique<Module>(device, codeobj::as_bytes(transfers[device.launches_early()])));
  copy = modules.back()->create_kernel("keel_copy", {});
  fill = modules.back()->create_kernel("keel_fill", {});
  if (!cu.GraphAddDependencies) return;
  modules.push_back(
      std::make_unique<Module>(device, codeobj::as_bytes(own_code().find("set_grid.ptx")), false));
  set_grid = modules.back()->create_kernel("keel_set_grid", {});
}

// The driver's own kernels only serve among the caller's, so they load with the first of those.
std::unique_ptr<driver::Module> Device::load(driver::Bytes code, const char*) {
  auto module = std::make_unique<Module>(*this, code);
  const std::lock_guard lock(own_kernels_mutex_);
  if (own_kernels_tried_) return module;
  try {
    own_kernels = new OwnKernels(*this);
  } catch (const base::Failure& failure) {
    // Without a compiler for PTX, the caller can still use cubins.
    if (failure.status() != KEEL_ERROR_UNSUPPORTED) throw;
  }
  own_kernels_tried_ = true;
  return module;
}

Kernel::Kernel(Device& device, CUfunction function) : function(function), device_(device) {
  keel_kernel_info_t& facts = info.kernel;
  facts.subgroup_size = device.info.subgroup_size;
  facts.max_workgroup_size = attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  facts.local_bytes = attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  facts.scratch_bytes = attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  facts.registers = attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
  if (device.info.features & KEEL_DRIVER_CLUSTERS) {
    special = attribute(function, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) ||
              attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
  }
  allow_all_shared_memory(function);
}

// Otherwise launches stop at 48 KiB.
void Kernel::allow_all_shared_memory(CUfunction which) const {
  check(cu.FuncSetAttribute(which, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            device_.info.max_local_bytes - info.kernel.local_bytes),
        "allow the kernel all shared memory");
}

void Kernel::set_copy(CUfunction function, ReadOnlyLoads loads,
                      const std::atomic<bool>& module_launches_early) {
  copy = function;
  copy_loads = loads;
  launches_early_ = &module_launches_early;
  largest_copy_workgroup = attribute(copy, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  allow_all_shared_memory(copy);
}

uint32_t Kernel::occupancy(uint32_t workgroup_size, uint64_t local_bytes) {
  const Current current(device_.context());
  int blocks = 0;
  check(
      cu.OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, workgroup_size, local_bytes),
      "compute the occupancy");
  return blocks;
}

}  // namespace keel::cuda
