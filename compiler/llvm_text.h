// Picks the parts out of a line of LLVM IR, as clang prints it.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string_view>
#include <vector>

namespace keel::compiler {

// What follows the first `mark`, or nothing.
inline std::string_view after(std::string_view text, std::string_view mark) {
  const size_t found = text.find(mark);
  return found == std::string_view::npos ? std::string_view() : text.substr(found + mark.size());
}

inline std::string_view before(std::string_view text, std::string_view marks) {
  return text.substr(0, text.find_first_of(marks));
}

inline uint32_t number_at(std::string_view text) {
  uint32_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

// The items of the list whose opening bracket `text` follows.
inline std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < text.size() && depth >= 0; ++at) {
    if (text[at] == '"') at = std::min(text.find('"', at + 1), text.size() - 1);
    depth += (std::string_view("([{<").find(text[at]) != std::string_view::npos) -
             (std::string_view(")]}>").find(text[at]) != std::string_view::npos);
    if (depth >= 0 && (depth > 0 || text[at] != ',')) continue;
    start = text.find_first_not_of(' ', start);
    if (start < at) items.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  return items;
}

// From version 21 on, clang also gives each kernel a twin for other kernels to call.
inline bool defines_kernel(std::string_view line) {
  return line.starts_with("define ") && line.find("!kernel_arg_addr_space") != line.npos &&
         line.find("@__clang_ocl_kern_imp_") == line.npos;
}

inline std::vector<std::string_view> parameters_of(std::string_view definition) {
  return split_list(after(after(definition, "@"), "("));
}

// All that is between the parentheses.
inline std::string_view parameter_list(std::string_view definition) {
  const std::vector<std::string_view> all = parameters_of(definition);
  const char* start = after(after(definition, "@"), "(").data();
  return {start, all.empty() ? start : all.back().data() + all.back().size()};
}

}  // namespace keel::compiler
