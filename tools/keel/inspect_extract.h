// Saves images for `keel inspect --extract`.
#pragma once

#include "tools/keel/inspect_image.h"

namespace keel::tool {

// Writes FOLDER/NAME.INDEX.TARGET.SUFFIX, where NAME is that of `source`, and returns its path.
// Creates the folder. Never replaces a file that has other contents.
std::string extract_image(const std::string& folder, const std::string& source,
                          const ListedImage& listed, const keel_code_info_t& code);

}  // namespace keel::tool
