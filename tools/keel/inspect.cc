// `keel inspect`: decides which images to read, and hands them to a report.
#include <algorithm>
#include <charconv>
#include <set>
#include <system_error>

#include "base/text.h"
#include "tools/keel/command.h"
#include "tools/keel/inspect_extract.h"
#include "tools/keel/inspect_report.h"
#include "tools/keel/open_device.h"
#include "tools/keel/output.h"

namespace keel::tool {
namespace {

using base::concat;

// With more images or kernels than this, people get a summary unless they ask for more.
constexpr size_t kMostInFull = 32;

struct Options {
  std::string path;
  bool json = false;
  bool list = false;
  bool all = false;
  std::vector<std::string> kernels;
  std::vector<std::string> targets;
  uint64_t image = KEEL_UNKNOWN;
  std::string folder;
  std::string device;
  std::string device_target;
  std::string newest;

  bool chooses() const { return !device.empty() || !device_target.empty(); }
};

void check_usage(const Options& options) {
  const int ways = !options.device.empty() + !options.device_target.empty() +
                   !options.targets.empty() + (options.image != KEEL_UNKNOWN);
  if (ways > 1) throw UsageError("give only one of --device, --for, --target and --image");
  if (!options.newest.empty() && options.device_target.empty()) {
    throw UsageError("--newest needs --for");
  }
  if (options.list && options.all) throw UsageError("give only one of --list and --all");
}

keel_status_t choose_for_target(keel_code_object_t* object, const Options& options,
                                uint32_t* image) {
  uint32_t major = 0;
  uint32_t minor = 0;
  if (const std::string_view text = options.newest; !text.empty()) {
    auto parsed = std::from_chars(text.begin(), text.end(), major);
    if (major != 0 && parsed.ptr != text.end() && *parsed.ptr == '.') {
      parsed = std::from_chars(parsed.ptr + 1, text.end(), minor);
    }
    if (major == 0 || parsed.ec != std::errc() || parsed.ptr != text.end()) {
      throw UsageError("--newest takes a version such as 8.4 or 5, not " + options.newest);
    }
  }
  const keel_status_t status = keel_code_object_choose_for_target(
      object, options.device_target.c_str(), major, minor, image);
  if (status == KEEL_ERROR_INVALID_ARGUMENT) throw UsageError(keel_error_message());
  return status;
}

// Why an image of the right target would still not load, or "". Only a driver knows all that its
// device lacks, so a device at hand is asked.
std::string obstacle(const InspectedImage& image, const Device& device) {
  if (!image.error().empty()) return "is unreadable: " + image.error();
  try {
    if (device) device.load({static_cast<const char*>(image.info().bytes), image.info().size});
    return "";
  } catch (const Error& error) {
    return concat("does not load: ", error.what());
  }
}

InspectedFile::Choice choose(keel_code_object_t* object, const Options& options) {
  const Device device = options.device.empty() ? Device() : open_device(options.device);
  uint32_t image = 0;
  const keel_status_t status = device ? keel_code_object_choose(object, device.get(), &image)
                                      : choose_for_target(object, options, &image);
  InspectedFile::Choice choice{.device = device ? device.id() : options.device_target};
  if (status != KEEL_OK) {
    choice.reason = keel_error_message();
  } else if (const std::string why = obstacle({object, image}, device); !why.empty()) {
    choice.reason = concat("image ", image, " suits ", choice.device, ", but ", why);
  } else {
    choice.image = image;
  }
  return choice;
}

ListedImage list_image(keel_code_object_t* object, uint32_t index) {
  ListedImage image{index, {sizeof image.info}};
  check(keel_code_object_image(object, index, &image.info));
  return image;
}

std::vector<ListedImage> select(keel_code_object_t* object, const InspectedFile& file,
                                const Options& options) {
  if (file.choice) {
    if (!file.choice->image) return {};
    return {list_image(object, *file.choice->image)};
  }
  if (options.image != KEEL_UNKNOWN) {
    if (options.image >= file.image_count) {
      throw std::runtime_error(
          concat("there is no image ", options.image, ": the count is ", file.image_count));
    }
    return {list_image(object, options.image)};
  }
  std::vector<ListedImage> images;
  std::set<std::string_view> others;
  for (uint32_t index = 0; index < file.image_count; ++index) {
    const ListedImage image = list_image(object, index);
    const std::string_view target = image.info.target;
    const auto matches = [&](const std::string& wanted) {
      return wanted == target || wanted == target.substr(0, target.find(':'));
    };
    if (options.targets.empty() || std::ranges::any_of(options.targets, matches)) {
      images.push_back(image);
    } else {
      others.insert(target);
    }
  }
  if (images.empty() && !others.empty()) {
    throw std::runtime_error(concat("no image is for ", base::join(options.targets, " or "),
                                    ": the file has ", base::join(others)));
  }
  return images;
}

bool is_large(keel_code_object_t* object, const std::vector<ListedImage>& images) {
  if (images.size() > kMostInFull) return true;
  size_t kernels = 0;
  return std::ranges::any_of(images, [&](const ListedImage& image) {
    return (kernels += InspectedImage(object, image.index).info().kernel_count) > kMostInFull;
  });
}

void report(keel_code_object_t* object, const InspectedFile& file, const Options& options) {
  const std::vector<ListedImage> images = select(object, file, options);
  const bool filters = !options.kernels.empty();
  bool extracts = !options.folder.empty();
  const bool lists = options.list || (extracts && !options.json);
  const bool summarises = !options.json && !lists && !options.all && !filters &&
                          options.image == KEEL_UNKNOWN && is_large(object, images);
  const auto output = (options.json ? json_report
                       : lists      ? list_report
                       : summarises ? summary_report
                                    : full_report)(file);
  std::vector<std::string> errors;
  bool matched = false;
  for (const ListedImage& listed : images) {
    Finding finding{listed};
    std::optional<InspectedImage> image;
    if (!lists || filters || extracts) {
      image.emplace(object, listed.index);
      if (!image->error().empty()) {
        errors.push_back(concat(file.path, ": image ", listed.index, ": ", image->error()));
      } else if (!summarises) {
        finding.kernels = image->kernels(options.kernels);
      }
      if (filters && finding.kernels.empty()) continue;
      if (extracts && image->error().empty()) {
        try {
          finding.extracted_to = extract_image(options.folder, file.path, listed, image->info());
        } catch (const std::system_error& error) {
          errors.emplace_back(error.what());  // Not thrown yet, so that the report is whole.
          extracts = false;
        }
      }
      if (!lists) finding.image = &*image;
    }
    matched = true;
    output->add(finding);
  }
  output->finish();
  if (file.choice && !file.choice->image) {
    errors.push_back(file.path + ": " + file.choice->reason);
  } else if (filters && !matched) {
    errors.push_back("no kernel's name holds " + base::join(options.kernels, " or "));
  }
  if (!errors.empty()) throw std::runtime_error(base::join(errors, "\n"));
}

void inspect(const Options& options) {
  check_usage(options);
  const char* path = options.path == "-" ? "/dev/stdin" : options.path.c_str();
  const keel_code_object_desc_t desc{.struct_size = sizeof desc, .path = path};
  keel_code_object_t* object = nullptr;
  const keel_status_t status = keel_code_object_open(&desc, &object);
  if (status == KEEL_ERROR_BAD_CODE_OBJECT) {
    throw std::runtime_error(options.path + ": " + keel_error_message());
  }
  check(status);
  const std::unique_ptr<keel_code_object_t, void (*)(keel_code_object_t*)> owner(
      object, keel_code_object_release);
  InspectedFile file{path, keel_code_object_format(object), keel_code_object_image_count(object)};
  if (options.chooses()) file.choice = choose(object, options);
  report(object, file, options);
}

}  // namespace

Command inspect_command() {
  const auto options = std::make_shared<Options>();
  return {
      .name = "inspect",
      .summary = "Show the images, kernels and arguments in a code object, with no GPU",
      .footer =
          "Reads PTX, cubins, fatbins, AMD code objects, offload bundles, SPIR-V, and host\n"
          "objects, programs and libraries that hold them.",
      .options =
          {
              {"file", "FILE", "The code object, or - for standard input", &options->path, true},
              {"--json", "", "Print JSON", &options->json},
              {"--list", "", "Only list the images, without reading them", &options->list},
              {"--all", "", "Show every kernel, even of a large file", &options->all},
              {"--kernel", "TEXT", "Only kernels whose name holds this, mangled or not",
               &options->kernels},
              {"--target", "TARGET", "Only images for this target, such as sm_90 or gfx90a",
               &options->targets},
              {"--image", "INDEX", "Only this image", &options->image},
              {"--device", "ID", "Only the image that this device would load, or why none would",
               &options->device},
              {"--for", "TARGET", "As --device, for a device that is not at hand",
               &options->device_target},
              {"--newest", "VERSION", "With --for: the newest PTX, code object or SPIR-V it takes",
               &options->newest},
              {"--extract", "FOLDER", "Save the images there, decompressed", &options->folder},
          },
      .run = [options] { inspect(*options); }};
}

}  // namespace keel::tool
