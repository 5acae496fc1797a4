#include "drivers/hsa/device_printf.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdio>
#include <string_view>

namespace keel::hsa {
namespace {

constexpr int kWidestField = 1 << 16;

class Formatter {
 public:
  explicit Formatter(std::span<const uint64_t> words) : words_(words), format_(take_string()) {}

  std::string run() && {
    while (!format_.empty()) {
      const std::string_view rest = format_;
      if (take("%", 1).empty()) {
        text_ += rest[0];
        format_.remove_prefix(1);
      } else if (!take("%", 1).empty()) {
        text_ += '%';
      } else if (!directive()) {
        text_ += rest.substr(0, rest.size() - format_.size());
      }
    }
    return std::move(text_);
  }

 private:
  // The start of the format, for as long as it has only these characters.
  std::string_view take(std::string_view characters, size_t most = std::string_view::npos) {
    const std::string_view taken =
        format_.substr(0, std::min(format_.find_first_not_of(characters), most));
    format_.remove_prefix(taken.size());
    return taken;
  }

  uint64_t take_word() {
    if (words_.empty()) return 0;
    const uint64_t word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  std::string_view take_string() {
    std::string_view text(reinterpret_cast<const char*>(words_.data()), words_.size_bytes());
    text = text.substr(0, text.find('\0'));
    words_ = words_.subspan(std::min(text.size() / 8 + 1, words_.size()));
    return text;
  }

  // A width or a precision.
  int take_count() {
    int count = 0;
    if (!take("*", 1).empty()) {
      count = static_cast<int>(take_word());
    } else if (const std::string_view digits = take("0123456789"); !digits.empty()) {
      count = kWidestField;  // If it is too large to read.
      std::from_chars(digits.begin(), digits.end(), count);
    }
    return std::clamp(count, -kWidestField, kWidestField);
  }

  bool directive() {
    const std::string style = '%' + std::string(take("-+ #0")) + "*.*";
    const int width = take_count();
    const int precision = take(".", 1).empty() ? -1 : take_count();
    const std::string_view length = take("hljztL", 2);
    const std::string conversion(take("diouxXcpnsaAeEfFgG", 1));
    if (conversion.empty() || words_.empty()) return false;
    const auto print = [&](const std::string& type, auto value) {
      const std::string format = style + type;
      const size_t start = text_.size();
      const int size =
          std::max(0, std::snprintf(nullptr, 0, format.c_str(), width, precision, value));
      text_.resize(start + size);
      std::snprintf(&text_[start], size + 1, format.c_str(), width, precision, value);
    };
    if (conversion == "s") {
      print(conversion, std::string(take_string()).c_str());
    } else if (conversion == "n") {
      take_word();
    } else if (conversion == "p") {
      print(conversion, reinterpret_cast<void*>(take_word()));
    } else if (conversion.find_first_of("aAeEfFgG") == 0) {
      print(conversion, std::bit_cast<double>(take_word()));
    } else if (conversion == "c") {
      print(conversion, static_cast<int>(take_word()));
    } else if (length.empty() || length == "h" || length == "hh") {
      print(std::string(length) + conversion, static_cast<int>(take_word()));
    } else {
      print("ll" + conversion, static_cast<long long>(take_word()));
    }
    return true;
  }

  std::span<const uint64_t> words_;
  std::string_view format_;
  std::string text_;
};

}  // namespace

std::string format_printf(std::span<const uint64_t> words) { return Formatter(words).run(); }

}  // namespace keel::hsa
