#include "codeobj/targets.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "codeobj/bytes.h"

namespace keel::codeobj {
namespace {

struct Processor {
  uint8_t machine;
  std::string_view name;
  std::string_view generic = {};  // The generic target whose code it also runs.
};

// From the tables "AMDGPU EF_AMDGPU_MACH Values" and "AMDGPU Generic Processors" in LLVM's guide.
constexpr std::string_view k9 = "gfx9-generic";
constexpr std::string_view k94 = "gfx9-4-generic";
constexpr std::string_view k101 = "gfx10-1-generic";
constexpr std::string_view k103 = "gfx10-3-generic";
constexpr std::string_view k11 = "gfx11-generic";
constexpr std::string_view k12 = "gfx12-generic";
constexpr std::string_view k125 = "gfx12-5-generic";
constexpr Processor kProcessors[] = {
    {0x20, "gfx600"},
    {0x21, "gfx601"},
    {0x3a, "gfx602"},
    {0x22, "gfx700"},
    {0x23, "gfx701"},
    {0x24, "gfx702"},
    {0x25, "gfx703"},
    {0x26, "gfx704"},
    {0x3b, "gfx705"},
    {0x28, "gfx801"},
    {0x29, "gfx802"},
    {0x2a, "gfx803"},
    {0x3c, "gfx805"},
    {0x2b, "gfx810"},
    {0x2c, "gfx900", k9},
    {0x2d, "gfx902", k9},
    {0x2e, "gfx904", k9},
    {0x2f, "gfx906", k9},
    {0x30, "gfx908"},
    {0x31, "gfx909", k9},
    {0x3f, "gfx90a"},
    {0x32, "gfx90c", k9},
    {0x40, "gfx940", k94},
    {0x4b, "gfx941", k94},
    {0x4c, "gfx942", k94},
    {0x4f, "gfx950", k94},
    {0x33, "gfx1010", k101},
    {0x34, "gfx1011", k101},
    {0x35, "gfx1012", k101},
    {0x42, "gfx1013", k101},
    {0x36, "gfx1030", k103},
    {0x37, "gfx1031", k103},
    {0x38, "gfx1032", k103},
    {0x39, "gfx1033", k103},
    {0x3e, "gfx1034", k103},
    {0x3d, "gfx1035", k103},
    {0x45, "gfx1036", k103},
    {0x41, "gfx1100", k11},
    {0x46, "gfx1101", k11},
    {0x47, "gfx1102", k11},
    {0x44, "gfx1103", k11},
    {0x43, "gfx1150", k11},
    {0x4a, "gfx1151", k11},
    {0x55, "gfx1152", k11},
    {0x58, "gfx1153", k11},
    {0x5d, "gfx1170"},
    {0x5e, "gfx1171"},
    {0x5c, "gfx1172"},
    {0x48, "gfx1200", k12},
    {0x4e, "gfx1201", k12},
    {0x49, "gfx1250", k125},
    {0x5a, "gfx1251", k125},
    {0x50, "gfx1310"},
    {0x51, k9},
    {0x5f, k94},
    {0x52, k101},
    {0x53, k103},
    {0x54, k11},
    {0x59, k12},
    {0x5b, k125},
};

// How well an image suits a device.
struct Fit {
  std::string obstacle;            // Empty if it would load.
  bool only_version = false;       // It would load with a newer driver.
  std::array<uint32_t, 5> rank{};  // Higher is better.
};

struct Architecture {
  uint32_t number = 0;  // 0 if the name is not one such as "sm_90a".
  std::string_view suffix;
};

Architecture parse_architecture(std::string_view name) {
  Architecture result;
  if (!name.starts_with("sm_")) return result;
  result.suffix = {std::from_chars(name.begin() + 3, name.end(), result.number).ptr, name.end()};
  return result;
}

std::string version_text(Version version) {
  return base::concat(version.major, '.', version.minor);
}

bool too_new(const Image& image, const Target& target) {
  return image.version && target.newest && *image.version > *target.newest;
}

Fit fit_nvidia(const Image& image, const Target& target) {
  const Architecture code = parse_architecture(image.target);
  const uint32_t device = parse_architecture(target.name).number;
  const bool binary = image.format == Format::kCubin;
  if (device == 0) return {"is for NVIDIA GPUs"};
  if (code.suffix == "a" && code.number != device) {
    return {base::concat("runs only on sm_", code.number)};
  }
  if (code.number > device) return {"needs a newer GPU"};
  if ((binary || code.suffix == "f") && code.number / 10 != device / 10) {
    return {base::concat("runs only on compute capability ", code.number / 10, ".x")};
  }
  if (!binary && too_new(image, target)) {
    return {base::concat("is PTX ", version_text(*image.version), ", but the driver takes up to ",
                         version_text(*target.newest),
                         " (update the driver, use an older toolkit, or compile a cubin)"),
            true};
  }
  const uint32_t specific = code.suffix == "a" ? 2 : code.suffix == "f";
  const Version version = image.version.value_or(Version{});
  return {.rank = {binary, code.number, specific, version.major, version.minor}};
}

// '+', '-', or 0 where the target leaves the feature open.
char setting(std::string_view target, std::string_view feature) {
  const size_t found = target.find(feature);
  const size_t sign = found + feature.size();
  return found == std::string_view::npos || sign >= target.size() ? '\0' : target[sign];
}

Fit fit_amd(const Image& image, const Target& target) {
  if (!target.name.starts_with("gfx")) return {"is for AMD GPUs"};
  const std::string code = image.target.substr(0, image.target.find(':'));
  const std::string device = target.name.substr(0, target.name.find(':'));
  const auto* known = std::ranges::find(kProcessors, device, &Processor::name);
  if (code != device && (known == std::end(kProcessors) || known->generic != code)) {
    return {"is for another processor"};
  }
  const uint32_t version = image.version.value_or(Version{}).major;
  uint32_t specific = 0;
  for (const std::string_view feature : {"sramecc", "xnack"}) {
    char wanted = setting(image.target, feature);
    if (!wanted && version < 4) wanted = '-';
    const char actual = setting(target.name, feature);
    if (wanted && actual && wanted != actual) {
      return {base::concat("needs ", feature, wanted, ", but the device has ", feature, actual)};
    }
    // Where the device's setting is not given, code that runs with either is the safer choice.
    specific += (wanted != '\0') == (actual != '\0');
  }
  if (too_new(image, target)) {
    const uint32_t newest = target.newest->major;
    return {base::concat("is code object v", version, ", but the runtime takes up to v", newest,
                         " (update ROCm, or compile ", code == device ? "" : "for " + device + " ",
                         "with -mcode-object-version=", newest, ")"),
            true};
  }
  return {.rank = {code == device, specific, version}};
}

Fit fit_spirv(const Image& image, const Target& target) {
  if (image.target != target.name) return {"is for another API"};
  if (image.format == Format::kSpirv && target.newest && target.newest->major == 0)
    return {"is SPIR-V, and this device takes none (give it OpenCL C)", true};
  if (too_new(image, target)) {
    return {
        base::concat("is SPIR-V ", version_text(*image.version), ", but the driver takes up to ",
                     version_text(*target.newest),
                     " (update the driver, or compile for an older version, as with --target-env)"),
        true};
  }
  const Version version = image.version.value_or(Version{});
  return {.rank = {version.major, version.minor}};
}

Fit fit(const Image& image, const Target& target) {
  switch (image.format) {
    case Format::kPtx:
    case Format::kCubin:
      return fit_nvidia(image, target);
    case Format::kAmdgpu:
      return fit_amd(image, target);
    case Format::kSpirv:
    case Format::kOpenclC:
      return fit_spirv(image, target);
    case Format::kIr:
      return {"must first be linked by its compiler"};
    default:
      return {"is of no known format"};
  }
}

[[noreturn]] void refuse_all(std::span<const Candidate> candidates, const Target& target) {
  constexpr size_t kShown = 32;
  std::vector<std::string> reasons;
  bool only_version = false;
  bool more = false;
  for (const Candidate& candidate : candidates) {
    const Image& image = *candidate.image;
    const Fit result = fit(image, target);
    only_version |= result.only_version;
    const std::string reason =
        base::concat(image.target, " (", format_name(image.format), ") ", result.obstacle);
    if (std::ranges::find(reasons, reason) != reasons.end()) continue;
    more |= reasons.size() >= kShown;
    if (reasons.size() < kShown || (result.only_version && reasons.size() < 2 * kShown)) {
      reasons.push_back(reason);
    }
  }
  base::fail(KEEL_ERROR_WRONG_TARGET, "no image loads on ", target.name, ": ",
             base::join(reasons, "; "), more ? "; and more" : "",
             only_version ? "" : ". Compile the code for " + target.name);
}

}  // namespace

std::string_view amdgpu_processor(uint32_t machine) {
  const auto* found = std::ranges::find(kProcessors, machine, &Processor::machine);
  return found == std::end(kProcessors) ? std::string_view() : found->name;
}

std::string target_in(std::string_view id) {
  for (const std::string_view prefix : {"-gfx", "-sm_", "-amdgcnspirv"}) {
    const size_t found = id.find(prefix);
    if (found == std::string_view::npos) continue;
    const std::string_view target = id.substr(found + 1, limits::kTargetBytes);
    return std::string(
        target.substr(0, target.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_:+-")));
  }
  return "";
}

void check_target_name(std::string_view name) {
  std::string_view rest = name;
  bool valid = name == "vulkan" || name == "opencl";
  if (const Architecture architecture = parse_architecture(name); architecture.number >= 10) {
    valid = architecture.suffix.empty() || architecture.suffix == "a" || architecture.suffix == "f";
  } else if (name.starts_with("gfx")) {
    const std::string_view processor = name.substr(0, name.find(':'));
    rest.remove_prefix(processor.size());
    valid =
        std::ranges::count(kProcessors, processor, &Processor::name) > 0 ||
        (processor.size() >= 6 && processor.find_first_not_of("0123456789abcdef", 3) == name.npos);
    while (valid && !rest.empty()) {
      const std::string_view feature = rest.substr(0, rest.find(':', 1));
      valid = feature == ":xnack+" || feature == ":xnack-" || feature == ":sramecc+" ||
              feature == ":sramecc-";
      rest.remove_prefix(feature.size());
    }
  }
  if (!valid) {
    base::fail(KEEL_ERROR_INVALID_ARGUMENT, quote(name),
               " is not a device's target, such as sm_90, gfx90a:xnack-, vulkan or opencl");
  }
}

size_t choose_image(std::span<const Candidate> candidates, const Target& target, bool by_group) {
  if (candidates.empty()) refuse("the file holds no GPU code");
  struct Choice {
    size_t index;
    std::pair<bool, std::array<uint32_t, 5>> rank;
  };
  std::map<uint32_t, Choice> best;
  for (size_t index = 0; index < candidates.size(); ++index) {
    const auto [image, relocatable] = candidates[index];
    const Fit result = fit(*image, target);
    if (!result.obstacle.empty()) continue;
    const Choice choice{index, {!relocatable, result.rank}};
    Choice& known = best.try_emplace(by_group ? image->group : 0, choice).first->second;
    if (choice.rank > known.rank) known = choice;
  }
  if (best.empty()) refuse_all(candidates, target);
  const auto weight = [&](const auto& entry) {
    return std::pair(entry.second.rank.first, candidates[entry.second.index].image->size);
  };
  return std::ranges::max_element(best, {}, weight)->second.index;
}

}  // namespace keel::codeobj
