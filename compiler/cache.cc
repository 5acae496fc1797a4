// An entry is a CRC-32 and then strings, each after its length: the whole key, the inputs, the log,
// and each image's id and bytes. So neither damage nor two keys of one hash can give a wrong
// product.
//
// The file "usage" has one byte for each KiB of entries. Writers append to it, which needs no lock.
// Only when it passes the limit are the entries listed, and then an eighth of the room is cleared.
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
constexpr uint64_t kUsageUnit = 1024;

uint64_t units_of(uint64_t bytes) { return (bytes + kUsageUnit - 1) / kUsageUnit; }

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
  const std::string path = path_of(key);
  const std::optional<std::string> file = read_file(path);
  if (!file || file->size() < sizeof(uint32_t)) return std::nullopt;
  std::string_view entry = std::string_view(*file).substr(sizeof(uint32_t));
  if (!file->starts_with(checksum(entry)) || take(entry) != key) return std::nullopt;
  for (std::string_view inputs = take(entry); !inputs.empty();) {
    const Input input{std::string(take(inputs)), std::string(take(inputs)),
                      std::string(take(inputs))};
    if (!is_unchanged(input)) return std::nullopt;
  }
  Product product{.log = std::string(take(entry))};
  while (!entry.empty())
    product.entries.push_back({std::string(take(entry)), std::string(take(entry))});
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // Marks it as recently used.
  return product;
}

void Cache::store(std::string_view key, const std::vector<Input>& inputs,
                  const Product& product) const {
  std::string listed;
  for (const Input& input : inputs) {
    for (const std::string* field : {&input.path, &input.stamp, &input.digest}) put(listed, *field);
  }
  std::string entry;
  put(entry, key);
  put(entry, listed);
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
  count_usage(entry.size());
}

void Cache::count_usage(uint64_t added) const {
  const int usage = base::above_standard_streams(
      open((folder_ + "/usage").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  const std::string units(units_of(added), '\0');
  struct stat before{};
  const bool counted = fstat(usage, &before) == 0 && before.st_size > 0 &&
                       write(usage, units.data(), units.size()) == std::ssize(units);
  if (!counted || before.st_size + units.size() > units_of(limit_))
    std::ignore = ftruncate(usage, static_cast<off_t>(evict()));
  if (usage >= 0) close(usage);
}

uint64_t Cache::evict() const {
  std::vector<std::tuple<time_t, long, uint64_t, std::string>> entries;  // Oldest first.
  uint64_t total = 0;
  for (std::string& path : list_folder(folder_)) {
    struct stat status{};
    if (!std::string_view(path).substr(folder_.size()).starts_with(kEntryPrefix) ||
        lstat(path.c_str(), &status) != 0) {
      continue;
    }
    total += units_of(status.st_size);
    entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, units_of(status.st_size),
                         std::move(path));
  }
  std::ranges::sort(entries);
  for (const auto& [seconds, nanoseconds, size, path] : entries) {
    // The newest stays, even if it alone takes more.
    if (total <= units_of(limit_) / 8 * 7 || total == size) break;
    unlink(path.c_str());
    total -= size;
  }
  return total;
}

}  // namespace keel::compiler
