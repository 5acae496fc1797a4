#include "runtime/code/vendor_source.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>

#include "base/descriptor.h"
#include "base/text.h"

namespace keel::runtime {

VendorSource::VendorSource(std::string_view given_text, std::string_view given_options)
    : text(given_text), options(given_options) {
  if (!options.starts_with("-I") && options.find(" -I") == std::string::npos) return;
  text += base::concat("\n// ", std::chrono::system_clock::now().time_since_epoch().count(), '\n');
  constexpr std::string_view kQuotedFolder = "-I \"";
  for (size_t at = 0; (at = options.find(kQuotedFolder, at)) != std::string::npos; ++at) {
    const size_t start = at + kQuotedFolder.size();
    const size_t end = options.find('"', start);
    if (end == std::string::npos) break;
    const int folder = base::above_standard_streams(
        open(options.substr(start, end - start).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (folder >= 0) folders_.push_back(folder);
    options.replace(at, end + 1 - at, folder < 0 ? " " : base::concat("-I/proc/self/fd/", folder));
  }
}

VendorSource::~VendorSource() {
  for (const int folder : folders_) close(folder);
}

}  // namespace keel::runtime
