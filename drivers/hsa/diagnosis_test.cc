#include "drivers/hsa/diagnosis.h"

#include <gmock/gmock.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "tests/support/amd_gpu/own_process.h"

namespace keel::hsa {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;

constexpr hsa_status_t kStatus = HSA_STATUS_ERROR_OUT_OF_RESOURCES;

// Runs `body` in a new folder that stands in for /dev, with no right to override permissions.
void in_device_folder(const std::function<void()>& body) {
  amd_gpu::in_own_process({}, [&] {
    std::string folder = testing::TempDir() + "devices.XXXXXX";
    fs::current_path(mkdtemp(folder.data()));
    fs::create_directory("dri");
    for (const char* file : {"kfd", "dri/renderD128"}) {
      std::ofstream(file).put('\0');
      fs::permissions(file, fs::perms::none);
    }
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, 2> no_capabilities{};
    ASSERT_EQ(syscall(SYS_capset, &header, no_capabilities.data()), 0);
    body();
    fs::remove_all(fs::current_path());
  });
}

TEST(Diagnosis, NamesAMissingKernelDriver) {
  EXPECT_THAT(explain_failed_start(kStatus, "/nowhere"),
              AllOf(HasSubstr("/nowhere/kfd does not exist"), HasSubstr("amdgpu")));
}

TEST(Diagnosis, NamesTheGroupThatMayOpenTheDevice) {
  in_device_folder([] {
    const std::string remedy = std::string("Join the group ") + getgrgid(getegid())->gr_name;
    EXPECT_THAT(explain_failed_start(kStatus, "."),
                AllOf(HasSubstr("no permission to open ./kfd"), HasSubstr(remedy)));
    EXPECT_THAT(explain_missing_gpu("."),
                AllOf(HasSubstr("no permission to open ./dri/renderD128"), HasSubstr(remedy)));
  });
}

TEST(Diagnosis, GivesRocrsStatusWhenTheDeviceOpens) {
  const fs::path folder = testing::TempDir();
  std::ofstream(folder / "kfd").put('\0');
  EXPECT_THAT(explain_failed_start(kStatus, folder),
              AllOf(HasSubstr("although"), HasSubstr("(0x1008)")));
  fs::remove(folder / "kfd");
}

}  // namespace
}  // namespace keel::hsa
