#include "keel/code_object.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <utility>

#include "base/embedded_files.h"

namespace keel::codeobj {

base::EmbeddedFiles samples();

namespace {

using testing::HasSubstr;

class CodeObject : public testing::Test {
 protected:
  ~CodeObject() override {
    keel_code_release(code_);
    keel_code_object_release(object_);
  }

  keel_status_t open(keel_code_object_desc_t desc) {
    desc.struct_size = sizeof desc;
    return keel_code_object_open(&desc, &object_);
  }

  void read(std::string_view name, uint32_t image = 0) {
    const std::string_view bytes = samples().find(name);
    ASSERT_EQ(open({.bytes = bytes.data(), .size = bytes.size()}), KEEL_OK) << keel_error_message();
    ASSERT_EQ(keel_code_object_read(object_, image, &code_), KEEL_OK) << keel_error_message();
  }

  std::string_view code_bytes() const {
    keel_code_info_t info{sizeof info};
    EXPECT_EQ(keel_code_info(code_, &info), KEEL_OK);
    return {static_cast<const char*>(info.bytes), info.size};
  }

  keel_code_object_t* object_ = nullptr;
  keel_code_t* code_ = nullptr;
};

void expect_failure(keel_status_t status, keel_status_t expected, const std::string& cause) {
  EXPECT_EQ(status, expected) << cause;
  EXPECT_THAT(keel_error_message(), HasSubstr(cause));
}

void expect_invalid(keel_status_t status, const std::string& cause) {
  expect_failure(status, KEEL_ERROR_INVALID_ARGUMENT, cause);
}

TEST_F(CodeObject, ListsChoosesAndDecompressesImages) {
  read("kernels.bundle", 1);
  EXPECT_STREQ(keel_code_object_format(object_), "offload-bundle");
  EXPECT_EQ(keel_code_object_image_count(object_), 2);
  uint32_t image = 0;
  ASSERT_EQ(keel_code_object_choose_for_target(object_, "gfx90a:xnack-", 5, 0, &image), KEEL_OK);
  EXPECT_EQ(image, 1);
  keel_image_info_t info{sizeof info};
  ASSERT_EQ(keel_code_object_image(object_, image, &info), KEEL_OK);
  EXPECT_STREQ(info.target, "gfx90a");
  EXPECT_STREQ(info.compression, "zstd");
  EXPECT_EQ(info.version_major, 5);
  EXPECT_EQ(code_bytes(), samples().find("kernels.hsaco"));
  expect_failure(keel_code_object_choose_for_target(object_, "sm_90", 0, 0, &image),
                 KEEL_ERROR_WRONG_TARGET, "gfx1100 (amdgpu) is for AMD GPUs");
}

TEST_F(CodeObject, HiddenParametersFollowTheOthers) {
  read("kernels.hsaco");
  keel_kernel_info_t kernel{sizeof kernel};
  keel_kernel_details_t details{sizeof details};
  ASSERT_EQ(keel_code_kernel(code_, 2, &kernel, &details), KEEL_OK);
  ASSERT_STREQ(kernel.name, "sized");
  EXPECT_EQ(kernel.parameter_count, 1);
  keel_parameter_info_t parameter{sizeof parameter};
  ASSERT_EQ(keel_code_parameter(code_, 2, 1, &parameter), KEEL_OK);
  EXPECT_EQ(parameter.kind, KEEL_PARAMETER_HIDDEN);
  EXPECT_STREQ(parameter.name, "hidden_block_count_x");
  EXPECT_EQ(parameter.binding, KEEL_UNKNOWN);
  const uint32_t last = details.hidden_parameter_count;
  EXPECT_EQ(keel_code_parameter(code_, 2, last, &parameter), KEEL_OK);
  expect_invalid(keel_code_parameter(code_, 2, last + 1, &parameter), "no parameter");
}

TEST_F(CodeObject, CodeOutlivesTheCallersBytesAndItsParent) {
  std::string bytes(samples().find("declarations.ptx"));
  ASSERT_EQ(open({.bytes = bytes.data(), .size = bytes.size()}), KEEL_OK);
  bytes.assign(bytes.size(), '?');
  ASSERT_EQ(keel_code_object_read(object_, 0, &code_), KEEL_OK);
  keel_code_object_release(std::exchange(object_, nullptr));
  EXPECT_EQ(code_bytes(), samples().find("declarations.ptx"));
}

TEST_F(CodeObject, AFileMayBeRemovedOnceItIsOpen) {
  const std::string path = testing::TempDir() + "/shader";
  std::ofstream(path) << samples().find("bindings.spv");
  ASSERT_EQ(open({.path = path.c_str()}), KEEL_OK);
  ASSERT_EQ(std::remove(path.c_str()), 0);
  ASSERT_EQ(keel_code_object_read(object_, 0, &code_), KEEL_OK);
  EXPECT_EQ(code_bytes(), samples().find("bindings.spv"));
}

TEST_F(CodeObject, AFailedOpenHasItsOwnStatusAndLeavesNoHandle) {
  object_ = reinterpret_cast<keel_code_object_t*>(this);
  expect_failure(open({.path = "/no/such/file"}), KEEL_ERROR_NOT_FOUND, "/no/such/file");
  ASSERT_EQ(std::exchange(object_, nullptr), nullptr);
  expect_failure(open({.path = "/"}), KEEL_ERROR_IO, "Is a directory");
  expect_failure(open({.bytes = "text", .size = 4}), KEEL_ERROR_BAD_CODE_OBJECT, "'text'");
  expect_failure(open({.bytes = ""}), KEEL_ERROR_BAD_CODE_OBJECT, "empty");
  expect_invalid(open({}), "either a path");
  expect_invalid(open({.path = "/", .bytes = "text", .size = 4}), "either a path");
  expect_invalid(open({.flags = 2, .path = "/"}), "unknown flags 0x2");
  expect_invalid(keel_code_object_open(nullptr, &object_), "is null");
}

TEST_F(CodeObject, WrongArgumentsAreRefused) {
  read("declarations.ptx");
  keel_code_t* other = nullptr;
  uint32_t index = 0;
  keel_image_info_t image{sizeof image};
  keel_kernel_info_t kernel{sizeof kernel};
  keel_variable_info_t variable{sizeof variable};
  keel_constant_info_t constant{sizeof constant};
  expect_invalid(keel_code_object_image(object_, 1, &image), "no image 1");
  expect_invalid(keel_code_object_read(object_, 1, &other), "no image 1");
  expect_invalid(keel_code_kernel(code_, 4, &kernel, nullptr), "no kernel 4");
  expect_invalid(keel_code_variable(code_, 4, &variable), "no variable 4");
  expect_invalid(keel_code_constant(code_, 0, &constant), "no constant 0");
  expect_invalid(keel_code_object_read(nullptr, 0, &other), "is null");
  expect_invalid(keel_code_object_read(object_, 0, nullptr), "is null");
  expect_invalid(keel_code_object_choose_for_target(object_, nullptr, 0, 0, &index), "is null");
  expect_invalid(keel_code_info(code_, nullptr), "is null");
  expect_invalid(keel_code_kernel(nullptr, 0, &kernel, nullptr), "is null");
  image.struct_size = 0;
  expect_invalid(keel_code_object_image(object_, 0, &image), "size");
  EXPECT_STREQ(keel_code_object_format(nullptr), "");
  EXPECT_EQ(keel_code_object_image_count(nullptr), 0);
}

TEST_F(CodeObject, AStructFromALaterVersionIsFilledAsFarAsKnown) {
  read("declarations.ptx");
  struct {
    keel_variable_info_t known;
    uint64_t later = 7;
  } info{{sizeof info}};
  ASSERT_EQ(keel_code_variable(code_, 1, &info.known), KEEL_OK);
  EXPECT_STREQ(info.known.name, "second");
  EXPECT_EQ(info.known.struct_size, sizeof info.known);
  EXPECT_EQ(info.later, 7);
}

}  // namespace
}  // namespace keel::codeobj
