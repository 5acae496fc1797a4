// Builds programs.
#include "drivers/opencl/module.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "codeobj/annotations.h"
#include "codeobj/bytes.h"
#include "drivers/opencl/pocl_binary.h"

namespace keel::opencl {
namespace {

using codeobj::Format;

constexpr const char* kUnoptimised = " -cl-opt-disable";

std::string_view as_text(driver::Bytes code) {
  return {reinterpret_cast<const char*>(code.data()), code.size()};
}

// Without a byte-order mark or final zeros. Empty if it is not text.
std::string_view as_source(driver::Bytes code) {
  std::string_view text = as_text(code);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  text = text.substr(0, text.find_last_not_of('\0') + 1);
  return text.find('\0') == std::string_view::npos && !is_pocl_binary(code) ? text : "";
}

// An ELF file of a type or for a machine that no program of the host's has.
bool is_intel_binary(driver::Bytes code) {
  constexpr uint16_t kIntelGraphics = 205;
  Elf64_Ehdr header{};
  if (code.size() < sizeof(header) || !as_text(code).starts_with(ELFMAG)) return false;
  std::memcpy(&header, code.data(), sizeof(header));
  return header.e_type >= ET_LOPROC || header.e_machine == kIntelGraphics;
}

class Module final : public driver::Module {
 public:
  Module(Device& device, driver::Bytes code, const char* options) : device_(device) {
    const bool from_source = create(code);
    // As a guess, this saves mend_for_pocl a second build.
    const bool unoptimised =
        device.pocl() && from_source && as_text(code).find("barrier") != std::string_view::npos;
    const std::string all_options =
        build_either_way(code, base::concat(from_source ? "-cl-kernel-arg-info " : "", options),
                         from_source, unoptimised);
    const std::string names =
        query_text(cl.GetProgramInfo, program_.get(), CL_PROGRAM_KERNEL_NAMES);
    for (size_t start = 0; start < names.size(); start += names_.back().size() + 1) {
      names_.push_back(names.substr(start, names.find(';', start) - start));
    }
    if (device.pocl()) mend_for_pocl(code, all_options, from_source, unoptimised);
  }

  const char* kernel_name(uint32_t index) override {
    return index < names_.size() ? names_[index].c_str() : nullptr;
  }

  std::unique_ptr<driver::Kernel> create_kernel(const char* name,
                                                driver::Constants constants) override {
    if (!constants.empty())
      base::fail(KEEL_ERROR_UNSUPPORTED,
                 "OpenCL kernels cannot be specialized after they are built");
    if (device_.pocl()) return create_for_pocl(name);
    const auto known = std::ranges::find(contents_.kernels, name, &codeobj::Kernel::name);
    return std::make_unique<Kernel>(device_, program_.get(), name,
                                    known == contents_.kernels.end() ? nullptr : &*known, types_);
  }

  driver::Bytes binary() override {
    std::call_once(binary_read_, [&] { binary_ = read_binary(); });
    return binary_;
  }

 private:
  void build(const std::string& options, bool from_source) {
    cl_device_id id = device_.id();
    const cl_int error = cl.BuildProgram(program_.get(), 1, &id, options.c_str(), nullptr, nullptr);
    if (error == CL_SUCCESS) return;
    fail_with(error == CL_BUILD_PROGRAM_FAILURE && !from_source ? CL_INVALID_BINARY : error,
              "build the program",
              query_text(cl.GetProgramBuildInfo, program_.get(), id, CL_PROGRAM_BUILD_LOG));
  }

  // Tries first with what Keel adds to the language, and then as the source and its options are, in
  // case the vendor takes only that. Gives the options that worked.
  std::string build_either_way(driver::Bytes code, const std::string& given, bool from_source,
                               bool unoptimised) {
    const bool has_library =
        from_source && as_text(code).find(codeobj::kNoLibraryMacro) != std::string_view::npos;
    std::string adapted = device_.with_usable_version(given, has_library);
    const char* const more = unoptimised ? kUnoptimised : "";
    try {
      build(adapted + more, from_source);
      return adapted;
    } catch (const base::Failure& first) {
      if (adapted == given && !has_library) throw;
      std::string plain = base::concat(given, " -D", codeobj::kNoLibraryMacro);
      try {
        create(code);
        build(plain + more, from_source);
      } catch (const base::Failure&) {
        throw first;
      }
      return plain;
    }
  }

  void mend_for_pocl(driver::Bytes code, const std::string& options, bool from_source,
                     bool unoptimised) {
    const Pocl& pocl = *device_.pocl();
    std::unique_ptr<PoclBitcode> bitcode = pocl.read(program_.get(), names_);
    // The first step's optimiser takes a `local` variable for one that no other work-item sees, and
    // may move it into registers. The second step optimises again, and knows better.
    if (from_source && !unoptimised && bitcode->has_barriers()) {
      unoptimised = true;
      create(code);
      build(options + kUnoptimised, true);
      bitcode = pocl.read(program_.get(), names_);
    }
    const std::string mended = bitcode->mend(unoptimised, pocl.takes_reshaped_barriers);
    pocl_kernels_ = bitcode->kernels();
    if (!mended.empty()) {
      types_.read_source_from(std::move(program_));
      create_from_binary(codeobj::as_bytes(mended));
      Pocl::build_linked(mended, [&] { build(options, false); });
    }
    std::ranges::transform(pocl_kernels_, names_.begin(), &PoclKernel::name);
  }

  std::unique_ptr<driver::Kernel> create_for_pocl(const char* name) {
    const PoclKernel& known = *std::ranges::find(pocl_kernels_, name, &PoclKernel::name);
    auto kernel = std::make_unique<Kernel>(device_, program_.get(), known.name_in_pocl.c_str(),
                                           nullptr, types_);
    keel_kernel_info_t& facts = kernel->info.kernel;
    uint64_t required = 1;
    for (const uint32_t extent : facts.workgroup_size) required *= std::max(extent, 1u);
    const uint64_t largest =
        device_.pocl()->stack_bytes / std::max<uint64_t>(known.private_bytes, 1);
    if (largest < required) {
      base::fail(KEEL_ERROR_UNSUPPORTED, name, " needs ", known.private_bytes,
                 " bytes of private memory for each work-item, and a workgroup of ", required,
                 " does not fit the ", device_.pocl()->stack_bytes,
                 " bytes of stack that PoCL's threads can give. Raise `ulimit -s`, or use less.");
    }
    facts.max_workgroup_size = std::min(facts.max_workgroup_size, largest);
    facts.local_bytes = std::max(facts.local_bytes, known.local_bytes + known.added_local_bytes) -
                        known.added_local_bytes;
    facts.scratch_bytes = known.private_bytes;
    return kernel;
  }

  // A program has a binary for each device of its context, which an imported one may have more of.
  std::vector<uint8_t> read_binary() const {
    const auto devices =
        query_list<cl_device_id>(cl.GetProgramInfo, program_.get(), CL_PROGRAM_DEVICES);
    const auto sizes =
        query_list<size_t>(cl.GetProgramInfo, program_.get(), CL_PROGRAM_BINARY_SIZES);
    // PoCL leaves out the devices that the program was not built for.
    const size_t own =
        sizes.size() == 1 ? 0 : std::ranges::find(devices, device_.id()) - devices.begin();
    if (own >= std::min(devices.size(), sizes.size()) || sizes[own] == 0)
      base::fail(KEEL_ERROR_UNSUPPORTED, "the vendor gives no binary for this program");
    std::vector<std::vector<uint8_t>> binaries(sizes.begin(), sizes.end());
    std::vector<uint8_t*> starts;
    starts.reserve(binaries.size());
    for (std::vector<uint8_t>& binary : binaries) starts.push_back(binary.data());
    check(cl.GetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, starts.size() * sizeof(uint8_t*),
                            starts.data(), nullptr),
          "read the program's binary");
    return std::move(binaries[own]);
  }

  // True for source.
  bool create(driver::Bytes code) {
    const Format format = codeobj::recognize(code);
    if (const std::string_view source = as_source(code);
        format == Format::kUnknown && !source.empty()) {
      const char* text = source.data();
      const size_t size = source.size();
      program_ = make<Program>("create a program", cl.CreateProgramWithSource, device_.context(), 1,
                               &text, &size);
      return true;
    }
    if (format == Format::kSpirv) {
      if (device_.info.newest_code_version[0] == 0) {
        base::fail(KEEL_ERROR_WRONG_TARGET,
                   "this OpenCL device takes no SPIR-V. Give it OpenCL C.");
      }
      program_ = make<Program>("load the SPIR-V", cl.CreateProgramWithIL, device_.context(),
                               code.data(), code.size());
      return false;
    }
    if (codeobj::is_image(format))
      contents_ = codeobj::read_contents(codeobj::File(code).extract(0).bytes());
    if (is_pocl_binary(code)) check_pocl_binary(code);
    create_from_binary(code);
    return false;
  }

  void create_from_binary(driver::Bytes code) {
    cl_device_id id = device_.id();
    const uint8_t* bytes = code.data();
    const size_t size = code.size();
    program_ = make<Program>(
        "load this as a program binary of this device, and it is of no other known format",
        cl.CreateProgramWithBinary, device_.context(), 1, &id, &size, &bytes, nullptr);
  }

  Device& device_;
  Program program_;
  codeobj::Contents contents_;
  DeclaredTypes types_;
  std::vector<std::string> names_;
  std::vector<PoclKernel> pocl_kernels_;
  std::once_flag binary_read_;
  std::vector<uint8_t> binary_;
};

}  // namespace

// Source and program binaries. NVIDIA's binaries are PTX in a dialect of their own, AMD's are
// code objects, and Intel's are ELF files.
bool Device::takes_as_is(driver::Bytes code) noexcept {
  const Format format = codeobj::recognize(code);
  if (format == Format::kPtx) {
    return vendor_ == kNvidia &&
           as_text(code).find("texmode_independent") != std::string_view::npos;
  }
  if (format == Format::kHost) return vendor_ == kIntel && is_intel_binary(code);
  return format == Format::kUnknown || (format == Format::kAmdgpu && vendor_ == kAmd);
}

std::unique_ptr<driver::Module> Device::load(driver::Bytes code, const char* options) {
  return std::make_unique<Module>(*this, code, options);
}

}  // namespace keel::opencl
