// Turns symbols from untrusted files into C++ names.
#pragma once

#include <string>

namespace keel::tool {

// The symbol itself if it is no C++ name, or too costly to spell out. For the main thread only.
std::string demangle(const char* symbol);

}  // namespace keel::tool
