// An entry is a CRC-32 and then strings, each after its length: the whole key, the log, and each
// image's id and bytes. So neither damage nor two keys of one hash can give a wrong product.
#include "compiler/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <tuple>

#include "base/descriptor.h"
#include "base/settings.h"

namespace keel::compiler {
namespace {

constexpr uint32_t kDefaultMebibytes = 256;
constexpr std::string_view kEntryPrefix = "/entry-";

std::string checksum(std::string_view bytes) {
  const uint32_t sum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return {reinterpret_cast<const char*>(&sum), sizeof(sum)};
}

void put(std::string& entry, std::string_view field) {
  const uint64_t size = field.size();
  entry.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(field);
}

std::string_view take(std::string_view& entry) {
  uint64_t size = 0;
  entry.remove_prefix(entry.copy(reinterpret_cast<char*>(&size), sizeof(size)));
  const std::string_view field = entry.substr(0, size);
  entry.remove_prefix(field.size());
  return field;
}

// The XDG specification has relative paths ignored.
std::string cache_folder() {
  const char* cache = base::text_setting("XDG_CACHE_HOME");
  if (cache && *cache == '/') return base::concat(cache, "/keel");
  const char* home = base::text_setting("HOME");
  return home ? base::concat(home, "/.cache/keel") : "";
}

uint64_t cache_limit() {
  uint32_t mebibytes = kDefaultMebibytes;
  if (const char* setting = base::text_setting("KEEL_CACHE_MIB")) {
    const std::string_view text = setting;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), mebibytes);
    if (error != std::errc() || end != text.end()) {
      base::fail(KEEL_ERROR_INVALID_ARGUMENT, "KEEL_CACHE_MIB is \"", text,
                 "\". Set it to a whole number of mebibytes.");
    }
  }
  return uint64_t{mebibytes} << 20;
}

}  // namespace

Cache::Cache()
    : folder_(base::switch_setting("KEEL_CACHE") ? cache_folder() : ""), limit_(cache_limit()) {}

std::string Cache::path_of(std::string_view key) const {
  return base::concat(folder_, kEntryPrefix,
                      base::hex(std::hash<std::string_view>()(key)).substr(2));
}

std::optional<Product> Cache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string path = path_of(key);
  const std::optional<std::string> file = read_file(path);
  if (!file || file->size() < sizeof(uint32_t)) return std::nullopt;
  std::string_view entry = std::string_view(*file).substr(sizeof(uint32_t));
  if (!file->starts_with(checksum(entry)) || take(entry) != key) return std::nullopt;
  Product product{.log = std::string(take(entry))};
  while (!entry.empty())
    product.entries.push_back({std::string(take(entry)), std::string(take(entry))});
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // Marks it as recently used.
  return product;
}

void Cache::store(std::string_view key, const Product& product) const {
  if (folder_.empty()) return;
  std::string entry;
  put(entry, key);
  put(entry, product.log);
  for (const Entry& image : product.entries) {
    put(entry, image.id);
    put(entry, image.bytes);
  }
  entry.insert(0, checksum(entry));
  if (entry.size() > limit_) return;

  for (size_t end = 0; end != std::string::npos;) {
    end = folder_.find('/', end + 1);
    mkdir(folder_.substr(0, end).c_str(), 0700);
  }
  // Readers see all of an entry or none. What a killed writer leaves is evicted in its turn.
  const std::string path = path_of(key);
  std::string temporary = path + ".XXXXXX";
  const int descriptor = base::above_standard_streams(mkostemp(temporary.data(), O_CLOEXEC));
  if (descriptor < 0) return;
  if (!write_and_close(descriptor, entry) || rename(temporary.c_str(), path.c_str()) != 0)
    unlink(temporary.c_str());
  evict();
}

void Cache::evict() const {
  std::vector<std::tuple<time_t, long, uint64_t, std::string>> entries;  // Oldest first.
  uint64_t total = 0;
  for (std::string& path : list_folder(folder_)) {
    struct stat status{};
    if (!std::string_view(path).substr(folder_.size()).starts_with(kEntryPrefix) ||
        lstat(path.c_str(), &status) != 0) {
      continue;
    }
    total += status.st_size;
    entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
                         std::move(path));
  }
  std::ranges::sort(entries);
  for (const auto& [seconds, nanoseconds, size, path] : entries) {
    if (total <= limit_) break;
    unlink(path.c_str());
    total -= size;
  }
}

}  // namespace keel::compiler
