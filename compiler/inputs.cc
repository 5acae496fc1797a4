#include "compiler/inputs.h"

#include <sys/stat.h>
#include <zlib.h>

#include <map>
#include <set>
#include <thread>

#include "base/text.h"
#include "compiler/directives.h"

namespace keel::compiler {
namespace {

using base::concat;
using namespace std::chrono_literals;
using Time = std::chrono::nanoseconds;

Time time_of(const timespec& time) { return time.tv_sec * 1s + time.tv_nsec * 1ns; }

Time now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time_of(time);
}

// Unlike the date of the content, the date of the last change cannot be set back.
std::string stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "";
  return concat(status.st_dev, ' ', status.st_ino, ' ', status.st_size, ' ',
                time_of(status.st_ctim).count());
}

std::string digest_of(std::string_view bytes) {
  return concat(bytes.size(), ' ', std::hash<std::string_view>()(bytes), ' ',
                crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string what_is_at(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "nothing";
  return S_ISDIR(status.st_mode) ? "folder" : "file";
}

// The path may be a link, and either it or its file may have changed.
bool changed_since(Time start, const std::string& path) {
  for (const auto examine : {stat, lstat}) {
    struct stat status{};
    if (examine(path.c_str(), &status) != 0) return true;
    // Some file systems count in steps of up to two seconds.
    if (time_of(status.st_ctim) + (status.st_ctim.tv_nsec == 0 ? 2s : 0s) > start) return true;
  }
  return false;
}

// The names that a compiler may have looked for, and the folders that it may have looked in.
class Search {
 public:
  explicit Search(const Source& source)
      : language_(source.language), folders_(source.folders.begin(), source.folders.end()) {}

  // A macro may have named the file, so any end of its path may be the name.
  void add_names_of(std::string_view path) {
    for (size_t slash = 0; slash != std::string_view::npos; path.remove_prefix(slash + 1)) {
      if (!path.starts_with('/') && !path.starts_with("./")) names_.try_emplace(std::string(path));
      slash = path.find('/');
    }
  }

  void add_folder_of(const std::string& path) { folders_.insert(folder_of(path)); }

  // False if the text tests for a header whose name only the compiler can tell.
  bool add_names_in(std::string_view text) {
    for (const LogicalLine& line : logical_lines(text, language_)) {
      if (const auto header = header_name(line.operand); header && line.directive == "include")
        names_.try_emplace(header->name);
      for (const HeaderTest& test : header_tests(line.code)) {
        if (!test.header) return false;
        names_[test.header->name] = true;
      }
    }
    return true;
  }

  // False if a header came or went after `start`.
  bool add_places(Time start, std::vector<Input>& inputs) const {
    std::map<std::string, std::string> found;
    for (const std::string& folder : folders_) {
      for (const auto& [name, tested] : names_) {
        // One missing folder stands for all the names inside it.
        std::string path = name.starts_with('/') ? "" : folder;
        std::string_view what = "folder";
        for (const std::string& step : base::split(name, '/')) {
          if (what != "folder") break;
          const auto [place, is_new] = found.try_emplace(path.append("/").append(step));
          if (is_new) place->second = what_is_at(path);
          what = place->second;
        }
        if (tested && what == "nothing" && what_is_at(folder_of(path)) == "folder" &&
            changed_since(start, folder_of(path))) {
          return false;
        }
      }
    }
    for (const auto& [path, what] : found) {
      if (what == "file" && changed_since(start, path)) return false;
      inputs.push_back({path, what});
    }
    return true;
  }

 private:
  Language language_;
  std::set<std::string> folders_;
  std::map<std::string, bool> names_;  // And whether __has_include asks for it.
};

}  // namespace

bool is_unchanged(const Input& input) {
  if (input.digest.empty()) return what_is_at(input.path) == input.stamp;
  if (stamp_of(input.path) == input.stamp) return true;
  const std::optional<std::string> bytes = read_file(input.path);
  return bytes && digest_of(*bytes) == input.digest;
}

InputRecorder::InputRecorder() : start_(now(CLOCK_REALTIME)) {
  // The bound is for a clock that is set back.
  for (int round = 0; round < 40 && now(CLOCK_REALTIME_COARSE) <= start_; ++round)
    std::this_thread::sleep_for(500us);
}

std::optional<std::vector<Input>> InputRecorder::record(const Source& source,
                                                        const Product& product) const {
  if (!product.files_read) return std::nullopt;
  std::vector<Input> inputs;
  Search search(source);
  if (source.language != Language::kIr &&
      !(search.add_names_in(source.text) && search.add_names_in(base::join(source.macros, "\n")))) {
    return std::nullopt;
  }
  for (const std::string& path : std::set(product.files_read->begin(), product.files_read->end())) {
    if (Scratch::held(path)) continue;
    const std::string stamp = stamp_of(path);
    const std::optional<std::string> bytes = read_file(path);
    if (!bytes || changed_since(start_, path)) return std::nullopt;
    inputs.push_back({path, stamp, digest_of(*bytes)});
    search.add_names_of(path);
    if (is_inside(path, product.system_folders) || source.language == Language::kIr) continue;
    search.add_folder_of(path);
    if (!search.add_names_in(*bytes)) return std::nullopt;
  }
  if (!search.add_places(start_, inputs)) return std::nullopt;
  return inputs;
}

}  // namespace keel::compiler
