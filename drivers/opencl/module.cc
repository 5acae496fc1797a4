// Builds programs.
#include "drivers/opencl/module.h"

#include <algorithm>

#include "drivers/opencl/pocl_binary.h"

namespace keel::opencl {
namespace {

using codeobj::Format;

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

class Module final : public driver::Module {
 public:
  Module(Device& device, driver::Bytes code, const char* options) : device_(device) {
    cl_device_id id = device.id();
    const bool from_source = create(code);
    const std::string all_options =
        base::concat(from_source ? "-cl-kernel-arg-info " : "", options);
    const cl_int error =
        cl.BuildProgram(program_.get(), 1, &id, all_options.c_str(), nullptr, nullptr);
    if (error != CL_SUCCESS) {
      fail_with(error == CL_BUILD_PROGRAM_FAILURE && !from_source ? CL_INVALID_BINARY : error,
                "build the program",
                query_text(cl.GetProgramBuildInfo, program_.get(), id, CL_PROGRAM_BUILD_LOG));
    }
    const std::string names =
        query_text(cl.GetProgramInfo, program_.get(), CL_PROGRAM_KERNEL_NAMES);
    for (size_t start = 0; start < names.size(); start += names_.back().size() + 1) {
      names_.push_back(names.substr(start, names.find(';', start) - start));
    }
  }

  const char* kernel_name(uint32_t index) override {
    return index < names_.size() ? names_[index].c_str() : nullptr;
  }

  std::unique_ptr<driver::Kernel> create_kernel(const char* name,
                                                driver::Constants constants) override {
    if (!constants.empty())
      base::fail(KEEL_ERROR_UNSUPPORTED,
                 "OpenCL kernels cannot be specialized after they are built");
    const auto known = std::ranges::find(contents_.kernels, name, &codeobj::Kernel::name);
    return std::make_unique<Kernel>(device_, program_.get(), name,
                                    known == contents_.kernels.end() ? nullptr : &*known, types_);
  }

  driver::Bytes binary() override {
    std::call_once(binary_read_, [&] { binary_ = read_binary(); });
    return binary_;
  }

 private:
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
    cl_device_id id = device_.id();
    const uint8_t* bytes = code.data();
    const size_t size = code.size();
    program_ = make<Program>(
        "load this as a program binary of this device, and it is of no other known format",
        cl.CreateProgramWithBinary, device_.context(), 1, &id, &size, &bytes, nullptr);
    return false;
  }

  Device& device_;
  Program program_;
  codeobj::Contents contents_;
  DeclaredTypes types_;
  std::vector<std::string> names_;
  std::once_flag binary_read_;
  std::vector<uint8_t> binary_;
};

}  // namespace

// Source and program binaries. NVIDIA's binaries are PTX in a dialect of their own, and AMD's are
// code objects.
bool Device::takes_as_is(driver::Bytes code) noexcept {
  const Format format = codeobj::recognize(code);
  if (format == Format::kPtx) {
    return vendor_ == kNvidia &&
           as_text(code).find("texmode_independent") != std::string_view::npos;
  }
  return format == Format::kUnknown || (format == Format::kAmdgpu && vendor_ == kAmd);
}

std::unique_ptr<driver::Module> Device::load(driver::Bytes code, const char* options) {
  return std::make_unique<Module>(*this, code, options);
}

}  // namespace keel::opencl
