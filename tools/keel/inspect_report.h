// The forms in which `keel inspect` prints what it finds.
#pragma once

#include <memory>
#include <optional>

#include "tools/keel/inspect_image.h"

namespace keel::tool {

struct InspectedFile {
  // The answer to --device or --for.
  struct Choice {
    std::string device;
    std::optional<uint32_t> image;
    std::string reason;  // Why there is none.
  };

  std::string path;
  std::string format;
  uint32_t image_count = 0;
  std::optional<Choice> choice;
};

struct Finding {
  ListedImage listed;
  const InspectedImage* image = nullptr;  // Null if it was only listed.
  std::vector<InspectedKernel> kernels;
  std::string extracted_to;
};

// Takes images one at a time, so that only one need be in memory.
class InspectReport {
 public:
  virtual ~InspectReport() = default;
  virtual void add(const Finding& finding) = 0;
  virtual void finish() {}
};

std::unique_ptr<InspectReport> json_report(const InspectedFile& file);
// A line for each image.
std::unique_ptr<InspectReport> list_report(const InspectedFile& file);
// A line for each target.
std::unique_ptr<InspectReport> summary_report(const InspectedFile& file);
// Every kernel and parameter.
std::unique_ptr<InspectReport> full_report(const InspectedFile& file);

}  // namespace keel::tool
