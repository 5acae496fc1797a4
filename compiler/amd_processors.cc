#include "compiler/amd_processors.h"

#include <algorithm>
#include <string_view>

#include "base/text.h"

namespace keel::compiler {
namespace {

struct FirstClang {
  std::string_view processor;
  int version;
};

// Those that clang 17, the oldest that Keel uses, does not know.
constexpr FirstClang kFirstClangs[] = {
    {"gfx1200", 18},         {"gfx1201", 18},         {"gfx1152", 19},        {"gfx9-generic", 19},
    {"gfx10-1-generic", 19}, {"gfx10-3-generic", 19}, {"gfx11-generic", 19},  {"gfx12-generic", 19},
    {"gfx950", 20},          {"gfx1153", 20},         {"gfx9-4-generic", 20}, {"gfx1250", 22},
    {"gfx1251", 22},
};

}  // namespace

Strings usual_amd_processors() {
  return {"gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"};
}

std::string advise_newer_clang(const std::string& target, const base::Failure& failure) {
  const std::string processor = target.substr(0, target.find(':'));
  const auto* first = std::ranges::find(kFirstClangs, processor, &FirstClang::processor);
  if (first == std::end(kFirstClangs) ||
      std::string_view(failure.what()).find("error: invalid target ID '" + target) == target.npos) {
    return "";
  }
  return base::concat(processor, " needs clang ", first->version,
                      " or later, or that of a ROCm which supports it");
}

}  // namespace keel::compiler
