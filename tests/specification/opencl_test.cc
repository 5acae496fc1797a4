#include <dlfcn.h>

#include <array>
#include <cstring>

#include "drivers/opencl/api.h"
#include "tests/specification/vendor.h"

namespace keel::specification {
namespace {

constexpr const char* kSpirv = "tests/specification/kernel.spv";

#define OPENCL(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

std::map<cl_device_info, std::string> answers;

// Every device gives these bytes.
void answer(cl_device_info what, const void* bytes, size_t size) {
  answers[what].assign(static_cast<const char*>(bytes), size);
  SUBSTITUTE(clGetDeviceInfo, [](auto device, auto key, size_t room, void* out, size_t* needed) {
    if (!answers.contains(key)) return ORIGINAL(clGetDeviceInfo)(device, key, room, out, needed);
    const std::string& given = answers[key];
    if (needed) *needed = given.size();
    if (out && room < given.size()) return CL_INVALID_VALUE;
    if (out) given.copy(static_cast<char*>(out), room);
    return CL_SUCCESS;
  });
}

void answer(cl_device_info what, const char* text) { answer(what, text, std::strlen(text) + 1); }

Module load(const Device& device) {
  return device.load(
      "kernel void stir(global uint* words, uint value, uint count) {"
      "  words[get_global_id(0)] = words[get_global_id(0)] * 3 + value;"
      "}");
}

keel_status_t choose_spirv(const Device& device) {
  keel_code_object_t* object = nullptr;
  const keel_code_object_desc_t desc{sizeof(desc), 0, kSpirv};
  check(keel_code_object_open(&desc, &object));
  uint32_t image = 0;
  const keel_status_t status = keel_code_object_choose(object, device.get(), &image);
  keel_code_object_release(object);
  return status;
}

void expect_version_one_only(const Device& device) {
  EXPECT_FALSE(device.has("device_addresses"));
  EXPECT_THAT([&] { device.load_file(kSpirv); }, FailsWith(KEEL_ERROR_WRONG_TARGET, "SPIR-V"));
  expect_stirs(device, load(device), device.allocate(256));
}

keel_native_t native_of(const Device& device) {
  return result_of<keel_native_t>(keel_device_native, device.get());
}

Buffer import(const Device& device, cl_mem memory, uint64_t size) {
  const keel_native_t native{sizeof(native), 0, {reinterpret_cast<uint64_t>(memory)}};
  return result_of<Buffer>(keel_buffer_import, device.get(), &native, size, nullptr, nullptr);
}

TEST(Opencl, WorksThroughALoaderOfVersionOne) {
  in_own_process([] {
#define LACK(name) interposer::substitute("cl" #name, nullptr);
    KEEL_OPENCL_NEWER_FUNCTIONS(LACK)
    answer(CL_DEVICE_IL_VERSION, "SPIR-V_1.2");
    expect_version_one_only(Instance::create().device());
  });
}

// The loader would jump through an empty slot of such a vendor's table.
TEST(Opencl, CallsNothingNewerThanTheDevice) {
  in_own_process([] {
#define FORBID(name) interposer::substitute("cl" #name, reinterpret_cast<void*>(std::abort));
    KEEL_OPENCL_NEWER_FUNCTIONS(FORBID)
    answer(CL_DEVICE_VERSION, "OpenCL 1.2 ");
    answer(CL_DEVICE_IL_VERSION, "SPIR-V_1.2");
    expect_version_one_only(Instance::create().device());
  });
}

TEST(Opencl, SpirvIsChosenOnlyForADeviceThatListsIt) {
  for (const std::string languages : {"", "SPIR-V_1.0"}) {
    in_own_process([&] {
      answer(CL_DEVICE_IL_VERSION, languages.c_str());
      EXPECT_EQ(choose_spirv(Instance::create().device()),
                languages.empty() ? KEEL_ERROR_WRONG_TARGET : KEEL_OK);
    });
  }
}

TEST(Opencl, DeviceMayHaveManyDimensions) {
  in_own_process([] {
    const std::array<size_t, 12> sizes = {128, 32, 8};
    answer(CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes.data(), sizeof(sizes));
    const Device device = Instance::create().device();
    EXPECT_EQ(device.number("max_workgroup_size_x"), 128u);
    EXPECT_EQ(device.number("max_workgroup_size_z"), 8u);
  });
}

TEST(Opencl, ImportedContextMayHaveOtherDevices) {
  in_own_process([] {
    setenv("POCL_DEVICES", "basic pthread", 1);
    const Instance own = Instance::create();
    keel_native_t native = native_of(own.device("opencl:1"));
    const std::array ids = {
        reinterpret_cast<cl_device_id>(native_of(own.device("opencl:0")).handles[1]),
        reinterpret_cast<cl_device_id>(native.handles[1])};
    const auto import_first = [&](cl_uint count) {
      native.handles[0] = reinterpret_cast<uint64_t>(
          OPENCL(clCreateContext)(nullptr, count, ids.data(), nullptr, nullptr, nullptr));
      return result_of<Instance>(keel_instance_import, "opencl", &native).device();
    };
    EXPECT_THAT([&] { import_first(1); },
                FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "not one of the context's"));
    const Device device = import_first(2);
    expect_stirs(device, device.load(load(device).binary()), device.allocate(256));
  });
}

TEST(Opencl, PartOfAnImportedSubBufferIsAnArgument) {
  in_own_process([] {
    const Device device = Instance::create().device();
    auto* context = reinterpret_cast<cl_context>(native_of(device).handles[0]);
    cl_mem whole = OPENCL(clCreateBuffer)(context, 0, 4096, nullptr, nullptr);
    const cl_buffer_region region{1024, 2048};
    cl_mem part =
        OPENCL(clCreateSubBuffer)(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
    expect_stirs(device, load(device), import(device, part, 2048).view(1024, 256));
    EXPECT_THAT(device.create_queue().read<uint32_t>(import(device, whole, 4096).view(2048, 256)),
                testing::Each(7));
  });
}

TEST(Opencl, ImageIsNotABuffer) {
  in_own_process([] {
    const Device device = Instance::create().device();
    const cl_image_format format{CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, 16, 16};
    cl_mem image = OPENCL(clCreateImage)(reinterpret_cast<cl_context>(native_of(device).handles[0]),
                                         0, &format, &shape, nullptr, nullptr);
    EXPECT_THAT([&] { import(device, image, 4); }, FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "image"));
  });
}

}  // namespace
}  // namespace keel::specification
