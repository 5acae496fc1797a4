#include "tests/support/amd_gpu/settings.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <sstream>

#include "tests/support/amd_gpu/address_space.h"
#include "tests/support/amd_gpu/report.h"
#include "tests/support/amd_gpu/static_thunk.h"

namespace keel::amd_gpu {

Settings Settings::from_environment() {
  Settings settings;
  const auto* chip = std::ranges::find(kChips, chip_name(), &Chip::name);
  if (chip == std::end(kChips)) {
    report("KEEL_SIMULATOR_CHIP is \"", chip_name(), "\"; the chips are ",
           base::join(kChips, ", ", [](const Chip& known) { return known.name; }));
  }
  settings.chip = *chip;
  settings.large_bar = settings.svm = settings.virtual_memory = chip->name != "gfx90a";
  settings.executable_arguments = replaces_static_thunk();
  const std::map<std::string, uint64_t*> fields = {
      {"gpus", &settings.gpus},
      {"peers", &settings.peers},
      {"queues", &settings.queues},
      {"memory_mib", &settings.memory_mib},
      {"scratch_mib", &settings.scratch_mib},
      {"dma_mib_per_second", &settings.dma_mib_per_second},
      {"atomics", &settings.atomics},
      {"cooperative", &settings.cooperative},
      {"keep_arguments", &settings.keep_arguments},
      {"large_bar", &settings.large_bar},
      {"svm", &settings.svm},
      {"virtual_memory", &settings.virtual_memory},
      {"executable_arguments", &settings.executable_arguments},
      {"run", &settings.run},
      {"record", &settings.record},
      {"fail_dispatch", &settings.fail_dispatch},
      {"queue_error", &settings.queue_error},
  };
  const char* text = std::getenv("KEEL_SIMULATOR");
  std::istringstream items(text ? text : "");
  for (std::string item; std::getline(items, item, ',');) {
    const size_t equals = item.find('=');
    const auto field = fields.find(item.substr(0, equals));
    if (field != fields.end() && equals != std::string::npos) {
      const char* end = item.data() + item.size();
      const auto parsed = std::from_chars(item.data() + equals + 1, end, *field->second);
      if (parsed.ec == std::errc() && parsed.ptr == end) continue;
    }
    report("KEEL_SIMULATOR holds \"", item, "\"; it takes NAME=NUMBER, with the names ",
           base::join(fields, ", ", [](const auto& known) { return known.first; }));
  }
  if (settings.gpus >= kMostNodes) report("KEEL_SIMULATOR asks for more than 8 GPUs");
  return settings;
}

}  // namespace keel::amd_gpu
