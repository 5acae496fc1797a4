#include "tests/conformance/suite.h"

#include <chrono>
#include <map>
#include <mutex>
#include <thread>

#include "tests/support/scoped_variable.h"

namespace keel::conformance {

const Instance& instance() {
  static const auto* const kInstance = new Instance(Instance::create());
  return *kInstance;
}

namespace {

bool has_prebuilt_code(const Device& device) {
  const std::string_view target = device.text("target");
  return !target.starts_with("gfx") || target.starts_with("gfx90a");
}

// With its own header in place.
std::string source_of(const std::string& stem) {
  std::string source(code().find(stem + ".cl"));
  const std::string include = "#include \"" + stem + ".h\"";
  if (const size_t at = source.find(include); at != std::string::npos)
    source.replace(at, include.size(), code().find(stem + ".h"));
  return source;
}

}  // namespace

// The options are those of kernels/BUILD.
std::string_view bundle_for(const Device& device, const std::string& stem) {
  if (has_prebuilt_code(device)) return code().find(stem + ".bundle");
  static auto* const kBundles = new std::map<std::string, std::string>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const std::string target(device.text("target"));
  std::string& bundle = (*kBundles)[target + stem];
  const auto build = [&](const std::string& file, const char* options) {
    const std::string source = "#line 1 \"" + file + ".cl\"\n" + source_of(file);
    bundle = compile(source, {target.c_str()}, options).bytes();
  };
  if (!bundle.empty()) return bundle;
  if (stem == "more_maths") {
    build("maths", "-DMORE -cl-single-precision-constant");
  } else if (stem == "native") {
    build("kernels", "-DNATIVE -cl-std=CL2.0");
  } else {
    build(stem, stem == "version2" ? "-cl-std=CL2.0" : nullptr);
  }
  return bundle;
}

std::string_view code_for(const Device& device, const std::string& name) {
  const std::string target(device.text("target"));
  if (target == "opencl") return code().find("kernels.cl");
  if (target == "vulkan") return code().find(name + ".spv");
  if (target.starts_with("sm_")) return code().find("kernels.ptx");
  return has_prebuilt_code(device) ? code().find("gfx90a.hsaco") : bundle_for(device, "native");
}

Kernel load_kernel(const Device& device, const std::string& name) {
  return device.load(code_for(device, name)).kernel(name.c_str());
}

uint64_t stir(const Queue& queue, const Kernel& kernel, const Buffer& words, uint32_t value) {
  const uint32_t count = words.size() / sizeof(uint32_t);
  return queue.launch(kernel, groups(count), 64, {words, value, count});
}

void run_a_kernel(const Device& device) {
  const Queue queue = device.create_queue();
  const Buffer buffer = device.allocate(400);
  queue.fill(buffer, 2u);
  stir(queue, load_kernel(device, "stir"), buffer, 1);
  EXPECT_TRUE(same(queue.read<uint32_t>(buffer), Words(100, 7)));
}

Words stirred(Words words, std::initializer_list<uint32_t> values) {
  for (uint32_t& word : words) {
    for (const uint32_t value : values) word = word * 3 + value;
  }
  return words;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::nanoseconds(kPatience);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
}

testing::AssertionResult refused(const std::function<keel_status_t()>& call, keel_status_t status,
                                 std::string_view cause) {
  keel_status_t actual = KEEL_OK;
  try {
    actual = call();
  } catch (const Error& error) {
    actual = error.status();
  }
  const std::string_view message = actual == KEEL_OK ? "" : keel_error_message();
  if (actual == status && message.find(cause) != std::string_view::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "it gave \"" << keel_status_name(actual) << "\": " << message << "\nand not \""
         << keel_status_name(status) << "\" with: " << cause;
}

testing::AssertionResult same_bytes(const void* actual, size_t actual_size, const void* expected,
                                    size_t expected_size) {
  if (actual_size != expected_size)
    return testing::AssertionFailure() << actual_size << " bytes, not " << expected_size;
  if (actual_size == 0 || std::memcmp(actual, expected, actual_size) == 0)
    return testing::AssertionSuccess();
  const auto* first = static_cast<const uint8_t*>(actual);
  const auto [is, should] =
      std::mismatch(first, first + actual_size, static_cast<const uint8_t*>(expected));
  return testing::AssertionFailure() << "byte " << is - first << " of " << actual_size << " is "
                                     << int{*is} << ", not " << int{*should};
}

void Conformance::TearDown() {
  keel_queue_finish(queue.get(), kPatience);
  EXPECT_EQ(take_validation_messages(), "");
}

Kernel Conformance::kernel(const std::string& name) const {
  static auto* const kModules = new std::map<std::pair<std::string, const char*>, Module>;
  const std::string_view bytes = code_for(device, name);
  Module& module = (*kModules)[{device.id(), bytes.data()}];
  if (!module) module = device.load(bytes);
  return module.kernel(name.c_str());
}

namespace {

Module load_portable(const Device& device, const std::string& route, const std::string& file) {
  if (route == "bundle") return device.load(bundle_for(device, file));
  const std::string source = source_of(file);
  const char* const options = file == "version2" ? "-cl-std=CL3.0" : nullptr;
  if (route != "nvrtc") return device.load(source, options);
  const ScopedVariable no_clang("KEEL_CLANG", "none");
  return device.load(source, options);
}

}  // namespace

void Portable::SetUp() {
  try {
    kernel("stir");
  } catch (const Error& error) {
    if (error.status() != KEEL_ERROR_UNAVAILABLE || route() == "bundle") throw;
    GTEST_SKIP() << error.what();
  }
}

Kernel Portable::kernel(const std::string& name, const std::string& file) const {
  if (route() == "own") return Conformance::kernel(name);
  static auto* const kModules = new std::map<std::string, Module>;
  Module& module = (*kModules)[GetParam() + file];
  if (!module) module = load_portable(device, route(), file);
  return module.kernel(name.c_str());
}

Kernel Portable::optional_kernel(const std::string& name, const std::string& file) const {
  try {
    return kernel(name, file);
  } catch (const Error& error) {
    if (error.status() != KEEL_ERROR_NOT_FOUND || device.text("driver") != "opencl") throw;
    return {};
  }
}

uint32_t Portable::failed_line(const Kernel& checks, const std::vector<Argument>& more,
                               uint32_t size) const {
  const Buffer failed = upload(Words{0});
  const int zero = 0;
  std::vector<Argument> arguments = {failed, zero};
  arguments.insert(arguments.end(), more.begin(), more.end());
  queue.enqueue(launch(checks, 1, size, arguments));
  return queue.read<uint32_t>(failed)[0];
}

Words Conformance::random_words(size_t count) {
  Words words(count);
  for (uint32_t& word : words) word = random();
  return words;
}

Bytes Conformance::random_bytes(size_t count) {
  const Words words = random_words(count / 4 + 1);
  const auto* first = reinterpret_cast<const uint8_t*>(words.data());
  return {first, first + count};
}

Buffer Conformance::poisoned(size_t words, keel_memory_kind_t kind) const {
  return upload(Words(words, kPoison), kind);
}

void Conformance::expect_usable() {
  const Words words = random_words(100);
  const Buffer buffer = upload(words);
  stir(queue, kernel("stir"), buffer, 9);
  EXPECT_TRUE(holds(buffer, stirred(words, {9})));
}

namespace {

std::vector<std::string> device_ids() {
  std::vector<std::string> ids;
  for (const Device& device : instance().devices()) ids.emplace_back(device.id());
  return ids;
}

std::vector<std::string> routes(bool with_own) {
  std::vector<std::string> all;
  for (const Device& device : instance().devices()) {
    for (const std::string route : {"own", "bundle", "source", "nvrtc"}) {
      if ((route != "own" || with_own) && (route != "nvrtc" || device.text("driver") == "cuda"))
        all.push_back(device.id() + ('/' + route));
    }
  }
  return all;
}

std::string test_suffix(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::ranges::replace(name, ':', '_');
  std::ranges::replace(name, '/', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, Conformance, testing::ValuesIn(device_ids()), test_suffix);
INSTANTIATE_TEST_SUITE_P(, Growable, testing::ValuesIn(device_ids()), test_suffix);
INSTANTIATE_TEST_SUITE_P(, Portable, testing::ValuesIn(routes(false)), test_suffix);
INSTANTIATE_TEST_SUITE_P(, Language, testing::ValuesIn(routes(false)), test_suffix);
INSTANTIATE_TEST_SUITE_P(, Reference, testing::ValuesIn(routes(true)), test_suffix);

}  // namespace
}  // namespace keel::conformance
