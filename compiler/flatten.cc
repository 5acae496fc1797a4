// Only the vendor's preprocessor can evaluate the conditionals, since only it knows the device's
// macros. So each #include that names a file is replaced by that file, in every branch.
//
// Copying a header for every #include would take exponential space. A header with an include guard
// is therefore left out where its guard is certain to be defined: where a copy came earlier in the
// same branch, or in one around it.
#include "compiler/flatten.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/failure.h"
#include "compiler/directive_writer.h"
#include "compiler/directives.h"
#include "compiler/files.h"

namespace keel::compiler {
namespace {

using base::concat;

constexpr size_t kMostBytes = 64 << 20;
constexpr size_t kDeepestInclude = 200;
constexpr int kMostNestedCopies = 2;  // Of one file.

bool opens_branch(const LogicalLine& line) { return line.directive.starts_with("if"); }
bool switches_branch(const LogicalLine& line) { return line.directive.starts_with("el"); }
bool closes_branch(const LogicalLine& line) { return line.directive == "endif"; }
bool is_once(const LogicalLine& line) {
  return line.directive == "pragma" && first_word(line.operand) == "once";
}

// The macro of "#ifndef MACRO" or "#if !defined(MACRO)".
std::string macro_required_absent(const LogicalLine& line) {
  if (line.directive == "ifndef") return std::string(first_word(line.operand));
  std::string test = line.operand;
  std::erase_if(test, [](char it) { return it == ' ' || it == '\t' || it == '(' || it == ')'; });
  constexpr std::string_view kStart = "!defined";
  if (line.directive != "if" || !test.starts_with(kStart)) return "";
  test.erase(0, kStart.size());
  return first_word(test) == test ? test : "";
}

struct File {
  File(std::string content, size_t number)
      : text(std::move(content)), lines(logical_lines(text, Language::kOpenclC)) {
    if (std::ranges::any_of(lines, is_once)) once = concat("keel_once_", number);
    const auto first = std::ranges::find_if_not(lines, is_once);
    const std::string macro = first != lines.end() ? macro_required_absent(*first) : "";
    int depth = 0;
    bool defined = false;
    for (auto line = first; !macro.empty() && line != lines.end(); ++line) {
      depth += opens_branch(*line) - closes_branch(*line);
      if (depth == 1 && switches_branch(*line)) return;
      defined |= depth == 1 && line->directive == "define" && first_word(line->operand) == macro;
      if (depth > 0) continue;
      if (!defined || line + 1 != lines.end()) return;
      guard = macro;
      guard_line = &*first;
    }
  }

  const std::string text;
  const std::vector<LogicalLine> lines;
  std::string once;   // The macro that stands for its #pragma once, which may be in a branch.
  std::string guard;  // The macro of an include guard around all of it.
  const LogicalLine* guard_line = nullptr;
  int open_copies = 0;
};

// What the text so far has done to a macro, in any branch.
struct Macro {
  std::set<const File*> definers;
  bool undefined = false;
  Strings headers;  // The definitions that are a header's name.
  bool has_other_definition = false;
};

class Flattener {
 public:
  explicit Flattener(const Source& source) : source_(source) {}

  Flattened run() {
    const std::string head = macro_directives(source_.macros);
    if (!head.empty()) add(files_.try_emplace("", head, 0).first->second, "<command line>");
    add(files_.try_emplace(real_path(source_.name), source_.text, 1).first->second, source_.name);

    if (vendor_folders_.empty()) return {std::move(text_), {}, std::move(files_read_)};
    Flattened result{std::move(text_)};
    for (const std::string& folder : vendor_folders_ + source_.folders) {
      const std::string path = real_path(folder);
      if (path.find_first_of("\"\r\n") != std::string::npos) {
        base::fail(KEEL_ERROR_COMPILE_FAILED, "a macro names an include, and OpenCL cannot search ",
                   path, " for it. Rename that folder.");
      }
      const char* quote = path.find_first_of(" \t") == std::string::npos ? "" : "\"";
      result.options.push_back(concat("-I ", quote, path, quote));
    }
    return result;
  }

 private:
  void add(File& file, const std::string& path) {
    if (++depth_ > kDeepestInclude || text_.size() > kMostBytes) {
      base::fail(KEEL_ERROR_COMPILE_FAILED, path, ": for OpenCL, includes may be ", kDeepestInclude,
                 " deep and come to ", base::byte_count(kMostBytes),
                 ", counting those in every branch. Give each header an include guard.");
    }
    ++file.open_copies;
    if (!file.once.empty()) text_ += concat("#ifndef ", file.once, '\n');
    text_ += line_directive(1, path);
    // Whichever way the test of a guard goes, the file's content is there afterwards. That is not
    // so if anything else sets the guard.
    const Macro& guard = macros_[file.guard];
    const bool guarded = !guard.undefined && guard.definers.size() == guard.definers.count(&file);
    const size_t outer_branches = branches_.size();
    size_t copied = 0;
    size_t number = 1;
    bool after_mark = false;
    for (const LogicalLine& line : file.lines) {
      if (line.directive.empty()) continue;
      const std::string_view piece = std::string_view(file.text).substr(copied, line.end - copied);
      text_.append(piece, 0, line.begin - copied);
      number += std::ranges::count(piece, '\n');
      copied = line.end;
      if (!guarded || !file.guard_line || (&line != file.guard_line && &line != &file.lines.back()))
        follow_branches(line, outer_branches);
      const bool rewritten = add_directive(file, path, line);
      after_mark |= rewritten;
      // A mark in a branch that is not taken does not count, though the lines before it do.
      if (rewritten || (after_mark && (switches_branch(line) || closes_branch(line))))
        text_ += concat(text_.ends_with('\n') ? "" : "\n", line_directive(number, path));
    }
    // The empty line ends a last line that has a backslash.
    text_.append(file.text, copied) += file.once.empty() ? "\n\n" : "\n\n#endif\n";
    --file.open_copies;
    --depth_;
  }

  // Gives false if the line was copied as it is.
  bool add_directive(const File& file, const std::string& path, const LogicalLine& line) {
    if (is_once(line)) {
      text_ += concat("#define ", file.once, '\n');
      set_certain(file.once);
      return true;
    }
    if (line.directive == "include" && add_include(line.operand, path)) return true;
    if (line.directive == "undef") macros_[std::string(first_word(line.operand))].undefined = true;
    const std::string note = line.directive == "define" ? define(file, line.operand) : "";
    const std::string code = with_tests_answered(line.code, path);
    if (note.empty() && code == line.code) {
      text_.append(file.text, line.begin, line.end - line.begin);
      return false;
    }
    text_ += concat(code, '\n', note);
    return true;
  }

  // Gives lines that record which header the macro names, for an #include of it to test.
  std::string define(const File& file, std::string_view operand) {
    const std::string name(first_word(operand));
    Macro& macro = macros_[name];
    macro.definers.insert(&file);
    if (file.guard_line && name == file.guard) set_certain(name);
    const std::string body(operand.substr(name.size()));
    if (!header_name(body)) {
      macro.has_other_definition = true;
      return "";
    }
    if (std::ranges::count(macro.headers, body) == 0) macro.headers.push_back(body);
    return concat("#undef keel_header_", name, "\n#define keel_header_", name, ' ',
                  std::ranges::find(macro.headers, body) - macro.headers.begin() + 1, '\n');
  }

  std::string with_tests_answered(std::string code, const std::string& includer) {
    const std::vector<HeaderTest> tests = header_tests(code);
    for (auto test = tests.rbegin(); test != tests.rend(); ++test) {
      if (!test->header) {
        leave_to_vendor(includer);
      } else if (const bool found = find(*test->header, includer).first;
                 found || test->header->quoted) {  // The vendor may have headers of its own.
        code.replace(test->begin, test->end - test->begin, found ? "1" : "0");
      }
    }
    return code;
  }

  // Gives false if the #include is left to the vendor's compiler, which may never reach it.
  bool add_include(const std::string& operand, const std::string& includer) {
    const std::optional<HeaderName> header = header_name(operand);
    if (!header) return add_include_of_macro(operand, includer);
    const auto [file, path] = find(*header, includer);
    if (!file) return false;
    if (certain_.contains(file->once)) return true;
    if (certain_.contains(file->guard) && !macros_[file->guard].undefined) {
      // In case it is undefined in a way that Keel does not see, as by #pragma pop_macro.
      text_ += concat("#ifndef ", file->guard, "\n#error Keel took ", file->guard,
                      " for an include guard\n#endif\n");
    } else if (file->open_copies == kMostNestedCopies) {
      text_ += "#error for OpenCL, Keel lets a file include itself only one level deep\n";
    } else {
      add(*file, path);
    }
    return true;
  }

  bool add_include_of_macro(const std::string& name, const std::string& includer) {
    const Macro macro = macros_[name];
    if (macro.has_other_definition || macro.headers.empty()) {
      leave_to_vendor(includer);
      return false;
    }
    text_ += concat("#ifndef ", name, "\n#include ", name, '\n');
    for (size_t index = 0; index < macro.headers.size(); ++index) {
      text_ += concat("#elif keel_header_", name, " == ", index + 1, '\n');
      branches_.emplace_back();
      if (!add_include(macro.headers[index], includer)) text_ += concat("#include ", name, '\n');
      leave_branch();
    }
    text_ += concat("#else\n#include ", name, "\n#endif\n");
    return true;
  }

  void leave_to_vendor(const std::string& includer) {
    if (std::ranges::count(vendor_folders_, folder_of(includer)) == 0)
      vendor_folders_.push_back(folder_of(includer));
  }

  // The file, or null, and its path.
  std::pair<File*, std::string> find(const HeaderName& header, const std::string& includer) {
    const auto keep = [&](const std::string& identity, const std::string& text) {
      return &files_.try_emplace(identity, text, files_.size() + 1).first->second;
    };
    if (header.name == kDeviceHeader)
      return {keep(header.name, std::string(own_files().find("kernel.h"))), header.name};
    for (const std::string& path : places_of(header, includer, source_.folders)) {
      const std::string identity = real_path(path);
      const auto known = files_.find(identity);
      const std::optional<std::string> text = known == files_.end() ? read_text(path) : "";
      if (!text) continue;
      files_read_.push_back(path);
      return {keep(identity, *text), path};
    }
    return {};
  }

  // A file cannot close the `outer` branches that were open when it began.
  void follow_branches(const LogicalLine& line, size_t outer) {
    const bool leaves = switches_branch(line) || closes_branch(line);
    if (leaves && branches_.size() > outer) leave_branch();
    if (opens_branch(line) || switches_branch(line)) branches_.emplace_back();
  }

  void leave_branch() {
    for (const std::string& guard : branches_.back()) certain_.erase(guard);
    branches_.pop_back();
  }

  void set_certain(const std::string& guard) {
    if (certain_.insert(guard).second && !branches_.empty()) branches_.back().push_back(guard);
  }

  const Source& source_;
  std::string text_;
  Strings files_read_;
  Strings vendor_folders_;  // Those of the files in which a macro names a header.
  size_t depth_ = 0;
  std::map<std::string, File> files_;  // By real path.
  std::map<std::string, Macro> macros_;
  std::set<std::string> certain_;  // The guards that are defined however the vendor gets here.
  std::vector<Strings> branches_;  // For each open branch, the guards that it added to those.
};

}  // namespace

Flattened flatten(const Source& source) { return Flattener(source).run(); }

}  // namespace keel::compiler
