#include "compiler/cuda_dialect.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "codeobj/annotations.h"
#include "compiler/routes.h"

namespace keel::compiler {
namespace {

using base::concat;
using View = std::string_view;

// Macros may make a kernel's name and size, so only the compiled kernel can tell them.
constexpr View kMark = "// keel.signature ";
constexpr View kScalars = "char uchar short ushort int uint long ulong float double";
constexpr View kReserved =
    "and catch class delete explicit export friend mutable namespace new not operator or protected "
    "public template this throw try typename using virtual xor";
constexpr View kRenamed = "_keel";  // The suffix for a name in kReserved.

struct Token {
  View space;  // The whitespace and comments before the token.
  View text;
  std::string output;
  size_t directive;  // Counts the preprocessor's lines. 0 outside them.
};

size_t space_length(View text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (text.starts_with("\\\n") || text.starts_with("\\\r\n")) return text.find('\n') + 1;
  return !text.empty() && static_cast<unsigned char>(text[0]) <= ' ';
}

size_t token_length(View text) {
  size_t end = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (end < text.size() && text[end] != text[0] && text[end] != '\n')
      end += text[end] == '\\' ? 2 : 1;
    return std::min(end + (text.substr(std::min(end, text.size()), 1) != "\n"), text.size());
  }
  const bool number = text[0] >= '0' && text[0] <= '9';
  while (is_word_character(text[0]) && end < text.size() &&
         (is_word_character(text[end]) || (number && text[end] == '.')))
    ++end;
  return end;
}

// The last token is empty.
std::vector<Token> tokenize(View text) {
  std::vector<Token> tokens;
  size_t directives = 0;
  for (size_t directive = 0; tokens.empty() || !tokens.back().text.empty();) {
    size_t start = 0;
    for (size_t length = 0; (length = space_length(text.substr(start))) > 0; start += length) {
      if (text[start] == '\n') directive = 0;
    }
    const View token =
        start < text.size() ? text.substr(start, token_length(text.substr(start))) : "";
    if (token == "#" && directive == 0) directive = ++directives;
    tokens.push_back({text.substr(0, start), token, std::string(token), directive});
    text.remove_prefix(start + token.size());
  }
  return tokens;
}

bool is_word(View text) { return !text.empty() && is_word_character(text[0]) && text[0] > '9'; }

bool is_keyword(View text, View keyword) {
  return text.substr(text.starts_with("__") ? 2 : 0) == keyword;
}

bool is_number_type(View text) {
  return is_word(text) && has_word(kScalars, text.substr(0, text.find_first_of("12348")));
}

// What stands for `.name`, or "" if that is no swizzle.
std::string swizzle(View name) {
  if (has_word("lo hi even odd", name)) return concat('.', name, "()");
  const bool numbered = name[0] == 's' || name[0] == 'S';
  std::vector<size_t> lanes;
  for (const char letter : name.substr(numbered))
    lanes.push_back(numbered ? View("0123456789abcdef").find(static_cast<char>(letter | 32))
                             : View("xyzw").find(letter));
  if (std::ranges::count(lanes, View::npos) > 0 || lanes.size() < (numbered ? 1 : 2)) return "";
  return lanes.size() == 1 ? concat('[', lanes[0], ']')
                           : concat(".swizzle<", base::join(lanes), ">()");
}

class Rewriter {
 public:
  explicit Rewriter(View text) : tokens_(tokenize(text)) {}

  std::string run() {
    for (size_t at = 0; at < tokens_.size(); ++at) note_declarations(at);
    for (size_t at = 0; at < tokens_.size(); ++at) rewrite(at);
    for (size_t at = 0; at < tokens_.size(); ++at) {
      if (is_keyword(text(at), "kernel")) rewrite_kernel(at);
    }
    std::string result;
    for (const Token& token : tokens_) result.append(token.space) += token.output;
    return result;
  }

 private:
  View text(size_t at) const { return at < tokens_.size() ? tokens_[at].text : ""; }

  // The first of `marks` from `at` on that is outside brackets, or the bracket that closes.
  size_t find(size_t at, View marks = "") const {
    for (int depth = 0; !text(at).empty(); ++at) {
      const char mark = text(at)[0];
      if (depth == 0 && marks.find(mark) != View::npos) break;
      depth += (View("([{").find(mark) != View::npos) - (View(")]}").find(mark) != View::npos);
      if (depth < 0) break;
    }
    return std::min(at, tokens_.size() - 1);
  }

  // Removes tokens, and gives what they would have been.
  std::string cut(size_t first, size_t end) {
    std::string removed;
    for (size_t at = first; at < end; ++at)
      removed += (tokens_[at].space.empty() ? "" : " ") + std::exchange(tokens_[at].output, "");
    return removed;
  }

  void note_declarations(size_t at) {
    if (text(at) == "define" && tokens_[at].directive != 0) macros_[text(at + 1)] = at + 2;
    if (text(at) != "struct" && text(at) != "union") return;
    const size_t open = text(at + 1) == "{" ? at + 1 : at + 2;
    for (size_t inner = open, end = text(open) == "{" ? find(open + 1) : 0; inner < end; ++inner)
      members_.insert(text(inner));
  }

  bool declares_pointer(size_t at) const {
    while (is_word(text(at))) ++at;
    return text(at) == "*" || (text(at) == "(" && text(at + 1) == "*") || depth_ > 0;
  }

  bool is_beside_const(size_t at) const {
    while (at > 0 && is_word(text(at - 1)) && tokens_[at - 1].directive == tokens_[at].directive)
      --at;
    while (is_word(text(at)) && text(at) != "const") ++at;
    return text(at) == "const";
  }

  // In C++, `(float2)(a, b)` would cast a comma expression.
  bool starts_vector_literal(size_t at) const {
    if (!is_word(text(at + 1)) || text(at + 2) != ")" || text(at + 3) != "(") return false;
    const bool follows_name = is_word(text(at - 1)) && text(at - 1) != "return" &&
                              text(at - 1) != "else" &&
                              (text(at - 2) != "define" || tokens_[at].space.empty());
    const bool lists = text(find(at + 4, ",")) == "," || text(at + 4) == "__VA_ARGS__";
    return !follows_name && (lists || (is_number_type(text(at + 1)) && text(at + 1).back() <= '9'));
  }

  void rewrite(size_t at) {
    const View token = text(at);
    std::string& output = tokens_[at].output;
    depth_ = std::max(depth_ + (token == "(") - (token == ")"), 0);
    if (is_keyword(token, "global") || is_keyword(token, "private")) output = "";
    if (is_keyword(token, "local")) output = declares_pointer(at) ? "" : "__shared__";
    if (is_keyword(token, "constant")) output = is_beside_const(at) ? "" : "const";
    if (is_keyword(token, "kernel")) output = "extern \"C\" __global__";
    if (token == "restrict") output = "__restrict__";
    if (is_word(token) && has_word(kReserved, token)) output += kRenamed;
    if (token == "(" && starts_vector_literal(at)) output = tokens_[at + 2].output = " ";
    if (token == "." && is_word(text(at + 1)) && !members_.contains(text(at + 1))) {
      if (std::string access = swizzle(text(at + 1)); !access.empty()) {
        output = std::move(access);
        tokens_[at + 1].output.clear();
      }
    }
  }

  // Gives its part of the mark. A local one becomes an offset, and a pointer in `prologue`.
  std::string rewrite_parameter(size_t first, size_t end, std::string& prologue) {
    const auto macro = end == first + 1 ? macros_.find(text(first)) : macros_.end();
    if (macro != macros_.end()) {
      first = end = macro->second;
      while (!text(end).empty() && tokens_[end].directive == tokens_[first - 1].directive) ++end;
    }
    View name;
    bool local = false;
    for (size_t at = first; at < end; ++at) {
      if (is_word(text(at))) name = text(at);
      local |= is_keyword(text(at), "local");
    }
    if (!local || macro != macros_.end())
      return concat(' ', name, ':', local ? "opaque" : "unknown", ":0:0");
    prologue += concat(cut(first, end), " = keel::Local{keel_offset_", first, "}; ");
    tokens_[first].output = concat("ulong keel_offset_", first);
    return concat(' ', name, ":local:0:128");
  }

  // Removes any attribute with the required size from the tokens, and gives the three numbers.
  Strings take_size(size_t first, size_t end) {
    Strings size(3, "0");
    for (size_t at = first; at < end; ++at) {
      if (text(at) != "reqd_work_group_size") continue;
      size_t next = at + 1;
      for (std::string& extent : size) {
        const size_t start = next + 1;
        extent = cut(start, next = find(start, ","));
      }
      cut(at, next + 1);
    }
    return size;
  }

  void rewrite_kernel(size_t keyword) {
    const size_t directive = tokens_[keyword].directive;
    size_t open = find(keyword, "({;");
    while (text(open - 1) == "__attribute__" && text(open) == "(")
      open = find(find(open + 1) + 1, "({;");
    if (text(open) != "(" || tokens_[open].directive != directive) return;
    const size_t close = find(open + 1);
    const size_t body = find(close + 1, "{;");
    size_t start = keyword;
    while (start > 0 && tokens_[start - 1].directive == directive && text(start - 1) != ";" &&
           text(start - 1) != "}")
      --start;
    const Strings size = take_size(start, body);
    std::string prologue;
    std::string mark = concat(kMark, "%0 %1 %2");
    // Which parameters the preprocessor keeps is not known here.
    const bool plain = std::all_of(&tokens_[open], &tokens_[close], [&](const Token& token) {
      return token.directive == directive;
    });
    for (size_t first = open + 1, end = 0; plain && first < close; first = end + 1)
      mark += rewrite_parameter(first, end = find(first, ","), prologue);
    if (text(body) != "{") return;
    tokens_[body].output += concat(prologue, "asm volatile(\"", mark, "\" :: \"n\"(",
                                   base::join(size, "), \"n\"("), "));");
  }

  std::vector<Token> tokens_;
  std::set<View> members_;         // Of any struct or union. These are no swizzles.
  std::map<View, size_t> macros_;  // Where their bodies start.
  int depth_ = 0;                  // Of parentheses.
};

// Undoes the renaming of C++'s keywords. And in OpenCL C, no struct stands for a buffer.
void restore_opencl_meaning(codeobj::Parameter& parameter) {
  const size_t suffix = parameter.name.rfind(kRenamed);
  if (parameter.name.ends_with(kRenamed) && has_word(kReserved, parameter.name.substr(0, suffix)))
    parameter.name.resize(suffix);
  if (parameter.type == KEEL_VALUE_COMPOSITE) parameter.kind = KEEL_PARAMETER_VALUE;
}

}  // namespace

// The namespace lets OpenCL's names hide CUDA's.
std::string to_cuda_dialect(View opencl) {
  return concat("#line 1 \"keel/opencl.cuh\"\n", own_files().find("opencl.cuh"),
                "namespace opencl {\n", Rewriter(opencl).run(), "\n}\n");
}

std::string annotate_marked_ptx(const std::string& ptx, Signatures compiled) {
  constexpr View kEntry = ".entry ";
  for (size_t at = 0; (at = ptx.find(kMark, at + 1)) != View::npos;) {
    const size_t name = ptx.rfind(kEntry, at) + kEntry.size();
    std::array<uint32_t, 3> size{};
    const char* rest = &ptx[at + kMark.size()];
    for (uint32_t& extent : size) extent = std::strtoul(rest, const_cast<char**>(&rest), 10);
    View parameters = rest;
    const std::string line = concat("// keel.kernel ", ptx.substr(name, ptx.find('(', name) - name),
                                    take_line(parameters));
    const codeobj::Kernel marked =
        codeobj::read_annotations({reinterpret_cast<const uint8_t*>(line.data()), line.size()})
            .kernels.at(0);
    auto kernel = std::ranges::find(compiled, marked.name, &codeobj::Kernel::name);
    if (kernel == compiled.end()) kernel = compiled.insert(kernel, marked);
    if (size[0] != 0) kernel->workgroup_size = size;
    if (marked.parameters.size() != kernel->parameters.size()) continue;
    for (size_t index = 0; index < marked.parameters.size(); ++index) {
      const codeobj::Parameter& parameter = marked.parameters[index];
      if (parameter.kind > KEEL_PARAMETER_BUFFER) kernel->parameters[index] = parameter;
    }
  }
  for (codeobj::Kernel& kernel : compiled) {
    for (codeobj::Parameter& parameter : kernel.parameters) restore_opencl_meaning(parameter);
  }
  return annotate_ptx(ptx, compiled);
}

}  // namespace keel::compiler
