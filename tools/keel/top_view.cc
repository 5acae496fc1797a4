#include "tools/keel/top_view.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace keel::tool {
namespace {

using base::concat;

constexpr size_t kMostProcessLines = 6;

// A reading that has a graph.
struct Gauge {
  const char* title;
  const char* key;
  std::string brief;
  std::string limit;  // Such as " of 700 W".
  uint64_t top;       // Of the graph.
};

std::string watts(uint64_t milliwatts) { return concat((milliwatts + 500) / 1000, " W"); }

std::vector<Gauge> gauges_of(const WatchedGpu& gpu) {
  const Readings& now = gpu.history.back();
  std::vector<Gauge> gauges;
  const auto add = [&](const char* title, const char* key, auto show, std::string limit,
                       uint64_t top) {
    if (const auto found = now.find(key); found != now.end())
      gauges.push_back({title, key, show(found->second), std::move(limit), top});
  };
  const auto limit = now.find("power_limit_milliwatts");
  const bool has_limit = limit != now.end();
  add("load", "load_percent", [](uint64_t it) { return concat(it, '%'); }, "", 100);
  add("memory", "used_memory", base::byte_count, " of " + base::byte_count(gpu.total_memory),
      gpu.total_memory);
  add("power", "power_milliwatts", watts, has_limit ? " of " + watts(limit->second) : "",
      has_limit ? limit->second : 0);
  add("heat", "temperature_celsius", [](uint64_t it) { return concat(it, " C"); }, "", 100);
  return gauges;
}

// The newest samples, the last one on the right. A sample that lacks the reading leaves a gap.
std::string graph(const WatchedGpu& gpu, const Gauge& gauge, size_t length, bool has_unicode) {
  constexpr std::array kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::array kLetters = {"_", ".", ":", "-", "=", "+", "*", "#"};
  const auto samples = std::ranges::subrange(
      gpu.history.end() - std::min(length, gpu.history.size()), gpu.history.end());
  uint64_t top = std::max<uint64_t>(gauge.top, 1);
  for (const Readings& sample : samples) {
    if (sample.contains(gauge.key)) top = std::max(top, sample.at(gauge.key));
  }
  std::string text;
  for (const Readings& sample : samples) {
    const auto found = sample.find(gauge.key);
    text += found == sample.end()
                ? " "
                : (has_unicode ? kBlocks : kLetters)[(7 * found->second + top / 2) / top];
  }
  return text;
}

std::string padded(std::string text, size_t length) {
  text.resize(std::max(text.size(), length), ' ');
  return text;
}

std::string with_graph(const std::string& text, const WatchedGpu& gpu, const Gauge& gauge,
                       const ScreenSize& screen) {
  return text + graph(gpu, gauge, screen.columns - std::min(text.size(), screen.columns),
                      screen.has_unicode);
}

void add_processes(const std::vector<GpuProcess>& processes, std::vector<ViewLine>& lines) {
  const size_t shown =
      processes.size() > kMostProcessLines ? kMostProcessLines - 1 : processes.size();
  for (const auto& [id, name, bytes] : std::span(processes).first(shown)) {
    lines.push_back(
        {concat("  pid     ", padded(concat(id), 9),
                padded(bytes == KEEL_UNKNOWN ? "" : base::byte_count(bytes), 11), printable(name)),
         Style::kFaint});
  }
  if (shown < processes.size())
    lines.push_back({concat("  and ", processes.size() - shown, " more processes"), Style::kFaint});
}

void add_details(const WatchedGpu& gpu, const ScreenSize& screen, std::vector<ViewLine>& lines) {
  lines.push_back(
      {concat(base::join(gpu.ids, " "), "  ", printable(gpu.device.text("name"))), Style::kBold});
  const bool is_wide = screen.columns >= 60;
  for (const Gauge& gauge : gauges_of(gpu)) {
    const std::string value =
        is_wide ? padded(gauge.brief + gauge.limit, 24) : padded(gauge.brief, 11);
    lines.push_back({with_graph(concat("  ", padded(gauge.title, 8), value), gpu, gauge, screen)});
  }
  const Readings& now = gpu.history.back();
  std::vector<std::string> clocks;
  if (now.contains("clock_mhz")) clocks.push_back(concat(now.at("clock_mhz"), " MHz"));
  if (now.contains("memory_clock_mhz"))
    clocks.push_back(concat("memory ", now.at("memory_clock_mhz"), " MHz"));
  if (!clocks.empty()) lines.push_back({"  clocks  " + base::join(clocks)});
  if (now.empty()) lines.push_back({"  It has no readings.", Style::kFaint});
  if (gpu.processes) add_processes(*gpu.processes, lines);
}

ViewLine summary(const WatchedGpu& gpu, const ScreenSize& screen) {
  const std::vector<Gauge> gauges = gauges_of(gpu);
  std::string text = padded(gpu.ids[0], 10);
  if (gauges.empty()) return {text + "no readings", Style::kFaint};
  for (const Gauge& gauge : gauges)
    text += padded(gauge.brief, gauge.brief.ends_with('B') ? 11 : 6);
  return {with_graph(text, gpu, gauges[0], screen)};
}

// Each character here takes one column.
void cut(std::string& text, size_t columns) {
  const auto end = std::ranges::find_if(
      text, [&](char byte) { return (byte & 0xc0) != 0x80 && columns-- == 0; });
  text.erase(end, text.end());
}

}  // namespace

std::vector<ViewLine> view_of(std::span<const WatchedGpu> gpus, const ScreenSize& screen) {
  std::vector<ViewLine> lines;
  for (const WatchedGpu& gpu : gpus) {
    if (!lines.empty()) lines.emplace_back();
    add_details(gpu, screen, lines);
  }
  if (lines.size() > screen.rows) {
    lines.clear();
    for (const WatchedGpu& gpu : gpus) lines.push_back(summary(gpu, screen));
  }
  if (lines.size() > screen.rows) {
    lines.resize(screen.rows);
    lines.back() = {concat("and ", gpus.size() + 1 - screen.rows, " more devices"), Style::kFaint};
  }
  for (ViewLine& line : lines) cut(line.text, screen.columns);
  return lines;
}

}  // namespace keel::tool
