#include "compiler/library.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/text.h"
#include "keel/kernel.h"

namespace keel::compiler {
namespace {

using base::concat;
using View = std::string_view;

// A paragraph may use those before it.
constexpr std::array kFiles = {"half_type.cl", "work_items.cl", "rounding.cl",     "memory.cl",
                               "integers.cl",  "maths.cl",      "mended_maths.cl", "nvrtc.cl",
                               "half.cl",      "atomics.cl",    "subgroups.cl",    "services.cl",
                               "vendors.cl"};
constexpr View kAllowStatic =
    "#if __OPENCL_C_VERSION__ < 120\n"
    "#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable\n#endif\n";
constexpr View kHeading = "//: ";

// Without their prefix.
#define NAMED(constant) {#constant, KEEL_##constant}
constexpr auto kServiceConstants = std::to_array<std::pair<View, uint32_t>>({
    NAMED(WORD_USED),
    NAMED(WORD_DIMENSIONS),
    NAMED(WORD_RECORDS),
    NAMED(WORD_GUARD),
    NAMED(RECORD_WORDS),
    NAMED(LINKED_FORMAT),
    NAMED(LINKED_STRING),
    NAMED(LINKED_INTEGERS),
    NAMED(LINKED_FLOATS),
    NAMED(LINKED_DOUBLES),
});

struct Paragraph {
  std::vector<View> routes;
  View condition;
  std::vector<View> names;
  std::string text;
};

std::vector<View> split(View text, char separator) {
  std::vector<View> words;
  for (size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size())))
    words.push_back(text.substr(0, end = std::min(text.find(separator), text.size())));
  return words;
}

void read_paragraphs(View file, std::vector<Paragraph>& paragraphs) {
  file.remove_prefix(file.find(kHeading));
  for (bool in_heading = false; !file.empty();) {
    View line = take_line(file);
    const bool continues = std::exchange(in_heading, line.starts_with(kHeading));
    if (!in_heading) {
      paragraphs.back().text.append(line) += '\n';
      continue;
    }
    line.remove_prefix(kHeading.size());
    if (!continues) {
      const View head = line.substr(0, line.find(':'));
      const size_t condition = head.find(" if ");
      paragraphs.push_back({split(head.substr(0, condition), ' '),
                            condition == View::npos ? "" : head.substr(condition + 4)});
      line.remove_prefix(head.size() + 2);
    }
    for (const View name : split(line, ' ')) paragraphs.back().names.push_back(name);
  }
}

const std::vector<Paragraph>& all_paragraphs() {
  static const auto* const kParagraphs = [] {
    auto* paragraphs = new std::vector<Paragraph>;
    for (const char* file : kFiles) read_paragraphs(own_files().find(file), *paragraphs);
    for (Paragraph& paragraph : *paragraphs) {
      for (const auto& [name, value] : kServiceConstants)
        replace_all(paragraph.text, concat("KEEL_", name), concat(value, 'u'));
    }
    return paragraphs;
  }();
  return *kParagraphs;
}

// Removes the first of `choices` that `text` starts with.
View take_any(View& text, std::initializer_list<View> choices) {
  for (const View choice : choices) {
    if (!text.starts_with(choice)) continue;
    text.remove_prefix(choice.size());
    return choice;
  }
  return "";
}

View take_width(View& text) { return take_any(text, {"2", "3", "4", "8", "16"}); }

bool matches(View pattern, View name) {
  const size_t mark = pattern.find_first_of("*#");
  if (mark == View::npos || !name.starts_with(pattern.substr(0, mark))) return name == pattern;
  name.remove_prefix(mark);
  const bool has_width = !take_width(name).empty();
  if (pattern[mark] == '#') return has_width && name.empty();
  take_any(name, {"_sat"});
  if (pattern.ends_with('*')) take_any(name, {"_rte", "_rtz", "_rtp", "_rtn"});
  return name == pattern.substr(mark + 1);
}

std::string instantiate(std::string text, View name) {
  std::vector<View> words = split(name, '_');
  if (words.back() == "explicit") words.pop_back();
  const auto without_width = [](View word) { return word.substr(0, word.find_first_of("12348")); };
  View rest = name.substr(without_width(name).size());
  const View width = take_width(rest);
  replace_all(text, "$NAME", name);
  replace_all(text, "$N", width);
  replace_all(text, "$LANES", width.empty() ? "1" : width);
  replace_all(text, "$ROUNDING",
              words.back().starts_with("rt") ? concat('_', words.back()) : "_rte");
  replace_all(text, "$TYPE", without_width(words[words.size() > 1]));
  replace_all(text, "$FIRST", words[0]);
  replace_all(text, "$LAST", words.back());
  return text;
}

View take_word(View& text) {
  const View word(text.begin(), std::ranges::find_if_not(text, is_word_character));
  text.remove_prefix(std::max<size_t>(word.size(), 1));
  return word;
}

// Takes the paragraphs that some names need, and those that these need in turn.
class Selection {
 public:
  Selection(const Names& names, const Target& target, bool without_clang)
      : known_(names.defined), for_vendor_(target.is_opencl()) {
    routes_ = {"all", for_vendor_          ? "opencl"
                      : without_clang      ? "nvrtc"
                      : target.is_nvidia() ? "cuda"
                      : target.is_amd()    ? "amd"
                                           : "vulkan"};
    if (!for_vendor_) routes_.emplace_back("own");
    if (names.used.contains(kHalfExtension)) routes_.emplace_back("half");
    if (names.used.contains(kHalfExtension) && for_vendor_) routes_.emplace_back("opencl_half");
    for (const std::string& name : names.used) add(name);
  }

  std::string text() const {
    std::string all;
    for (const auto& [key, instance] : taken_) {
      const Paragraph& paragraph = *key.first;
      const bool is_for_half = for_vendor_ && paragraph.routes.back().ends_with("half");
      const std::string opening = is_for_half ? "#ifdef KEEL_ADDS_HALF\n"
                                  : paragraph.condition.empty()
                                      ? ""
                                      : concat("#ifdef ", paragraph.condition, '\n');
      all += concat(opening, instance, opening.empty() ? "" : "#endif\n");
    }
    return all;
  }

 private:
  void add(View name) {
    if (name.empty() || !known_.emplace(name).second) return;
    for (const Paragraph& paragraph : all_paragraphs()) {
      if (std::ranges::find_first_of(paragraph.routes, routes_) == paragraph.routes.end() ||
          std::ranges::none_of(paragraph.names, [&](View it) { return matches(it, name); })) {
        continue;
      }
      const bool is_template = paragraph.text.find('$') != View::npos;
      const auto [place, added] = taken_.try_emplace({&paragraph, concat(is_template ? name : "")});
      if (!added) continue;
      place->second = is_template ? instantiate(paragraph.text, name) : paragraph.text;
      for (View rest = place->second; !rest.empty();) add(take_word(rest));
    }
  }

  std::set<std::string, std::less<>> known_;
  const bool for_vendor_;
  std::vector<View> routes_;
  std::map<std::pair<const Paragraph*, std::string>, std::string> taken_;
};

// The length of the comment, string or character that `text` starts with, or 0.
size_t skipped_length(View text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (text[0] != '"' && text[0] != '\'') return static_cast<unsigned char>(text[0]) <= ' ';
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

}  // namespace

// A function is defined where a name and its parentheses are followed by a brace.
Names scan_names(View text) {
  Names names;
  std::vector<View> callers;  // The name before each open parenthesis.
  View previous;              // The last token if it was a name, or the name of what it closed.
  bool after_parenthesis = false;
  while (!text.empty()) {
    if (const size_t length = skipped_length(text)) {
      text.remove_prefix(length);
      continue;
    }
    const char first = text[0];
    View word = take_word(text);
    if (!word.empty() && !names.used.contains(word)) names.used.emplace(word);
    if (first == '{' && after_parenthesis) names.defined.emplace(previous);
    if (first == '(') callers.push_back(after_parenthesis ? "" : previous);
    after_parenthesis = first == ')' && !callers.empty();
    if (after_parenthesis) {
      word = callers.back();
      callers.pop_back();
    }
    previous = word;
  }
  return names;
}

std::string library_for(const Names& names, const Target& target, bool without_clang) {
  const std::string paragraphs = Selection(names, target, without_clang).text();
  const bool overrides = !without_clang && (target.is_nvidia() || target.is_amd());
  if (paragraphs.empty() && !overrides) return "";
  return concat("#line 1 \"keel/library.cl\"\n#pragma clang diagnostic push\n",
                "#pragma clang diagnostic ignored \"-Weverything\"\n",
                without_clang ? "#define KEEL_WITHOUT_CLANG\n" : kAllowStatic,
                overrides ? own_files().find("launch.cl") : "",
                overrides && target.is_nvidia() ? own_files().find("libdevice.cl") : "",
                paragraphs.empty() ? "" : own_files().find("common.cl"), paragraphs,
                "#if defined(KEEL_ADDS_HALF) || defined(KEEL_VENDOR_HAS_HALF)\n",
                "#pragma OPENCL EXTENSION cl_khr_fp16 : disable\n#endif\n",
                "#pragma clang diagnostic pop\n", kAllowAnyExtension);
}

void add_services_parameter(codeobj::Kernel& kernel) {
  if (!kernel.parameters.empty() && kernel.parameters.back().name.starts_with("keel_services"))
    return;
  codeobj::Parameter& parameter = kernel.parameters.emplace_back();
  parameter.name = kServicesParameter;
  parameter.kind = KEEL_PARAMETER_BUFFER;
  parameter.size = 8;
  parameter.pointee = KEEL_SCALAR_UINT32;
}

int opencl_c_version(const Source& source) {
  constexpr View kOption = "-cl-std=";
  int version = 120;
  for (const View option : source.options) {
    if (!option.starts_with(kOption)) continue;
    const View name = option.substr(kOption.size());
    // C++ for OpenCL builds on 2.0, and its version 2021 on 3.0.
    version = name.size() == 5 && name[3] == '.' ? 100 * (name[2] - '0') + 10 * (name[4] - '0')
              : name.ends_with("2021")           ? 300
                                                 : 200;
  }
  return version;
}

Strings opencl_features(const Target& target, int version) {
  Strings features;
  const auto add_if = [&](bool present, View names) {
    for (const View name : split(present ? names : "", ' ')) features.emplace_back(name);
  };
  add_if(true,
         "cl_khr_byte_addressable_store cl_khr_fp16 cl_khr_global_int32_base_atomics "
         "cl_khr_global_int32_extended_atomics cl_khr_local_int32_base_atomics "
         "cl_khr_local_int32_extended_atomics");
  add_if(target.has_float64, "cl_khr_fp64");
  add_if(target.has_int64_atomics, "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics");
  add_if(target.has_subgroups,
         "cl_khr_subgroups cl_khr_subgroup_ballot cl_khr_subgroup_non_uniform_vote "
         "cl_khr_subgroup_shuffle cl_khr_subgroup_shuffle_relative");
  if (version < 200) return features;
  add_if(true,
         "__opencl_c_int64 __opencl_c_generic_address_space __opencl_c_atomic_order_acq_rel "
         "__opencl_c_atomic_order_seq_cst __opencl_c_atomic_scope_device cl_ext_float_atomics "
         "__opencl_c_ext_fp32_global_atomic_add __opencl_c_ext_fp32_local_atomic_add");
  add_if(!target.is_vulkan(), "__opencl_c_program_scope_global_variables");
  add_if(target.has_float64, "__opencl_c_fp64");
  add_if(target.has_subgroups, "__opencl_c_subgroups");
  add_if(target.has_float64 && target.has_int64_atomics,
         "__opencl_c_ext_fp64_global_atomic_add __opencl_c_ext_fp64_local_atomic_add");
  return features;
}

}  // namespace keel::compiler
