#include "tools/keel/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <system_error>

namespace keel::tool {
namespace {

constexpr char32_t kInvalid = 0xfffd;

struct Character {
  char32_t code;
  size_t length;  // 1 for a byte that starts no valid sequence.
};

Character decode(std::string_view text) {
  constexpr std::array<char32_t, 5> kLeast = {0, 0, 0x80, 0x800, 0x10000};
  const auto first = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(first);
  if (length == 0) return {first, 1};
  if (length == 1 || length > 4 || length > text.size()) return {kInvalid, 1};
  char32_t code = first & 0x7f >> length;
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return {kInvalid, 1};
    code = code << 6 | (byte & 0x3f);
  }
  const bool valid = code >= kLeast[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return valid ? Character{code, length} : Character{kInvalid, 1};
}

bool is_harmless(char32_t code) {
  const bool control = code < ' ' || (code >= 0x7f && code < 0xa0);
  const bool layout = code == 0x61c || (code >= 0x200b && code <= 0x200f) ||
                      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !control && !layout && code != kInvalid;
}

void append_escape(std::string& text, std::string_view prefix, uint32_t value, int digits) {
  text += prefix;
  while (digits-- > 0) text += "0123456789abcdef"[value >> (4 * digits) & 15];
}

std::FILE* reserved_output = nullptr;

std::FILE* report() { return reserved_output ? reserved_output : stdout; }

void put(std::string_view text) { std::fwrite(text.data(), 1, text.size(), report()); }

[[noreturn]] void fail_to_report() {
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

std::string styled(const std::string& text, Style style) {
  static const bool kColour = [] {
    const char* refused = std::getenv("NO_COLOR");
    const char* terminal = std::getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refused && *refused) &&
           !(terminal && std::string_view(terminal) == "dumb");
  }();
  constexpr std::array kCodes = {"0", "1", "2", "32", "33", "31"};
  if (!kColour || style == Style::kPlain || text.empty()) return text;
  return std::string("\033[") + kCodes.at(static_cast<size_t>(style)) + "m" + text + "\033[0m";
}

size_t width(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void check(keel_status_t status) {
  if (status != KEEL_OK) throw std::runtime_error(keel_error_message());
}

void occupy_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0)
      open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void reserve_standard_output() {
  reserved_output = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
  if (!reserved_output) fail_to_report();
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void leave_standard_output() { dup2(STDERR_FILENO, fileno(report())); }

bool is_report_file(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0 || S_ISCHR(file.st_mode)) return false;
  return std::ranges::any_of(std::array{STDOUT_FILENO, fileno(report())}, [&](int descriptor) {
    struct stat output{};
    return fstat(descriptor, &output) == 0 && file.st_dev == output.st_dev &&
           file.st_ino == output.st_ino;
  });
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = decode(text);
    for (const char byte : text.substr(0, length)) {
      if (is_harmless(code)) {
        result += byte;
      } else {
        append_escape(result, "\\x", static_cast<uint8_t>(byte), 2);
      }
    }
    text.remove_prefix(length);
  }
  return result;
}

void print_line(std::string_view text, Style style) { put(styled(printable(text), style) + '\n'); }

std::string significant(double number) {
  const int decimals =
      number > 0 ? std::clamp(2 - static_cast<int>(std::floor(std::log10(number))), 0, 9) : 0;
  std::array<char, 400> digits{};
  return {
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals).ptr};
}

void show_progress(std::string_view text) {
  if (isatty(STDERR_FILENO)) std::fputs(("\r\033[K" + printable(text)).c_str(), stderr);
}

void print_error(std::string_view message) {
  std::string text = "keel: ";
  do {
    const std::string_view line = message.substr(0, message.find('\n'));
    text += printable(line) + '\n';
    message.remove_prefix(std::min(line.size() + 1, message.size()));
  } while (!message.empty());
  std::fflush(nullptr);
  std::fputs(text.c_str(), stderr);
}

void finish_output() {
  if (std::fflush(report()) != 0 || std::ferror(report())) fail_to_report();
}

void Table::add_row(std::vector<Cell> cells) {
  cells.resize(columns_.size(), "");
  rows_.push_back(std::move(cells));
}

void Table::print(size_t indent) const {
  if (rows_.empty()) return;
  std::vector<size_t> widths(columns_.size());
  std::vector<Cell> titles;
  for (size_t column = 0; column < columns_.size(); ++column) {
    titles.emplace_back(columns_[column].title, Style::kFaint);
    for (const auto& row : rows_)
      widths[column] = std::max(widths[column], width(row[column].text));
    if (widths[column] != 0) widths[column] = std::max(widths[column], width(titles[column].text));
  }
  const auto print_row = [&](const std::vector<Cell>& row) {
    std::string line(indent, ' ');
    for (size_t column = 0; column < columns_.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - width(row[column].text), ' ');
      const std::string text = styled(row[column].text, row[column].style);
      line += (columns_[column].alignment == kRight ? padding + text : text + padding) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    put(line + '\n');
  };
  if (std::ranges::any_of(titles, [](const Cell& title) { return !title.text.empty(); })) {
    print_row(titles);
  }
  for (const auto& row : rows_) print_row(row);
}

void JsonWriter::break_line() const {
  if (layout_ == kIndented) put('\n' + std::string(2 * closers_.size(), ' '));
}

JsonWriter& JsonWriter::literal(std::string_view text) {
  if (!after_key_ && !closers_.empty()) {
    if (!empty_) put(",");
    break_line();
  }
  after_key_ = empty_ = false;
  put(text);
  return *this;
}

JsonWriter& JsonWriter::begin(char opener, char closer) {
  literal({&opener, 1});
  closers_ += closer;
  empty_ = true;
  return *this;
}

JsonWriter& JsonWriter::end() {
  const char closer = closers_.back();
  closers_.pop_back();
  if (!empty_) break_line();
  empty_ = false;
  put({&closer, 1});
  if (closers_.empty()) put("\n");
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  put(": ");
  after_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const auto [code, length] = decode(text);
    text.remove_prefix(length);
    if (code == '"' || code == '\\') quoted += '\\';
    if (code >= ' ' && code <= '~') {
      quoted += static_cast<char>(code);
    } else if (code <= 0xffff) {
      append_escape(quoted, "\\u", code, 4);
    } else {
      append_escape(quoted, "\\u", 0xd800 | (code - 0x10000) >> 10, 4);
      append_escape(quoted, "\\u", 0xdc00 | (code & 0x3ff), 4);
    }
  }
  return literal(quoted + '"');
}

JsonWriter& JsonWriter::value(double number) {
  if (!std::isfinite(number)) return value(nullptr);
  std::array<char, 32> digits{};
  return literal({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

}  // namespace keel::tool
