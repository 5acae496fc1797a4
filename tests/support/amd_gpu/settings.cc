#include "tests/support/amd_gpu/settings.h"

#include <charconv>
#include <map>
#include <sstream>

#include "tests/support/amd_gpu/report.h"

namespace keel::amd_gpu {

Settings Settings::from_environment() {
  Settings settings;
  const std::map<std::string, uint64_t*> fields = {
      {"gpus", &settings.gpus},
      {"peers", &settings.peers},
      {"queues", &settings.queues},
      {"memory_mib", &settings.memory_mib},
      {"scratch_mib", &settings.scratch_mib},
      {"dma_mib_per_second", &settings.dma_mib_per_second},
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
  if (settings.gpus > 8) report("KEEL_SIMULATOR asks for more than 8 GPUs");
  return settings;
}

}  // namespace keel::amd_gpu
