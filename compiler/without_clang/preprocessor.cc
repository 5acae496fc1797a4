#include "compiler/without_clang/preprocessor.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "compiler/directive_writer.h"
#include "compiler/directives.h"
#include "compiler/files.h"
#include "compiler/without_clang/condition.h"
#include "compiler/without_clang/constants.h"
#include "compiler/without_clang/macros.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

constexpr size_t kDeepestInclude = 200;
constexpr size_t kMostTokens = 8'000'000;
// What __has_builtin and __has_attribute admit to.
constexpr View kBuiltins =
    "__builtin_assume __builtin_astype __builtin_expect __builtin_huge_val __builtin_huge_valf "
    "__builtin_inf __builtin_inff __builtin_offsetof __builtin_unreachable";
constexpr View kAttributes =
    "aligned always_inline ext_vector_type noinline opencl_unroll_hint overloadable packed "
    "reqd_work_group_size unused vec_type_hint work_group_size_hint";

Token with_text(Token token, Token::Kind kind, View text) {
  token.kind = kind;
  token.text = text;
  return token;
}

class Preprocessor {
 public:
  Preprocessor(const Source& source, Texts& texts)
      : source_(source), texts_(texts), macros_(texts) {}

  Preprocessed run(View prelude) {
    File before{tokenize(prelude, texts_.keep("keel/prelude.cl"), texts_)};
    read(before);
    result_.first_own = result_.tokens.size();
    File options{tokenize(macro_directives(source_.macros), texts_.keep("<command line>"), texts_)};
    read(options);
    File& own = files_[real_path(source_.name)] = {tokenize(source_.text, source_.name, texts_)};
    const Token end = read(own);
    result_.tokens.push_back(end);
    return std::move(result_);
  }

 private:
  struct File {
    Tokens tokens;
    bool is_once = false;
  };

  struct Branch {
    Token start;
    bool is_active;
    bool is_settled;  // No later branch of this #if is taken.
    bool has_else = false;
  };

  struct OpenFile {
    File* file;
    const std::string* path;
    const std::string* name = path;  // As #line has set it.
    uint32_t line_shift = 0;         // Likewise.
    size_t read = 0;
    std::vector<Branch> branches;
  };

  // Gives the kEnd.
  Token read(File& file) {
    open_ = {{&file, file.tokens[0].file}};
    Expander expander(macros_, [this] { return next_of_text(); });
    for (;;) {
      const Token token = expander.next();
      if (token.kind == Token::kEnd) return token;
      if (result_.tokens.size() >= kMostTokens)
        refuse(token, "without clang, a program may have only ", kMostTokens, " tokens");
      if (token.text == "_Pragma") {
        pragma_operator(token, expander);
      } else {
        result_.tokens.push_back(is_query(token) ? answer(token, expander) : token);
        result_.tokens.back().packing = packings_.back();
      }
    }
  }

  const Token& peek() const { return open_.back().file->tokens[open_.back().read]; }

  Token take() {
    Token token = peek();
    OpenFile& open = open_.back();
    open.read += token.kind != Token::kEnd;
    token.file = open.name;
    token.line += open.line_shift;
    return token;
  }

  bool is_active() const {
    return open_.back().branches.empty() || open_.back().branches.back().is_active;
  }

  // Obeys the directives on the way.
  Token next_of_text() {
    for (;;) {
      if (!pending_.empty()) {
        const Token token = pending_.front();
        pending_.pop_front();
        return token;
      }
      const Token token = take();
      if (token.kind == Token::kEnd) {
        if (!open_.back().branches.empty())
          refuse(open_.back().branches.back().start, "this has no #endif");
        if (open_.size() == 1) return token;
        open_.pop_back();
      } else if (token.starts_line && token.text == "#") {
        Tokens line;
        while (!peek().starts_line) line.push_back(take());
        if (line.empty()) continue;
        line.push_back(with_text(line.back(), Token::kEnd, ""));
        directive(line[0], std::span(line).subspan(1));
      } else if (is_active()) {
        return token;
      }
    }
  }

  // `rest` ends with a kEnd, as it does below.
  void directive(const Token& name, std::span<const Token> rest) {
    if (conditional(name, rest) || !is_active()) return;
    if (name.text == "define") return macros_.define(rest);
    if (name.text == "include") return include(name, expanded(rest));
    if (name.text == "line") return set_line(expanded(rest), rest.back());
    if (name.kind == Token::kNumber) return set_line({name, rest[0]}, rest.back());
    if (name.text == "error") refuse(name, text_of(rest));
    if (name.text == "warning") {
      result_.log += concat(place_of(name), ": warning: ", text_of(rest), '\n');
    } else if (name.text == "pragma") {
      std::ranges::copy(pragma(rest), std::back_inserter(pending_));
    } else if (name.text == "undef") {
      macros_.by_name.erase(macro_name(rest[0]));
    } else if (name.text != "ident") {
      refuse(name, "without clang, there is no directive #", name.text);
    }
  }

  static View macro_name(const Token& token) {
    if (token.kind != Token::kName) refuse(token, "expected a macro's name");
    return token.text;
  }

  Tokens expanded(std::span<const Token> rest) {
    Tokens tokens = Expander(macros_, {rest.begin(), rest.end() - 1}, rest.back()).all();
    tokens.push_back(rest.back());
    return tokens;
  }

  // False for any other directive.
  bool conditional(const Token& name, std::span<const Token> rest) {
    std::vector<Branch>& branches = open_.back().branches;
    const bool opens = name.text == "if" || name.text == "ifdef" || name.text == "ifndef";
    if (!opens && !has_word("elif elifdef elifndef else endif", name.text)) return false;
    if (opens) branches.push_back({name, false, !is_active()});
    if (branches.empty()) refuse(name, '#', name.text, " has no #if");
    if (name.text == "endif") {
      branches.pop_back();
      return true;
    }
    Branch& branch = branches.back();
    if (std::exchange(branch.has_else, name.text == "else"))
      refuse(name, '#', name.text, " follows #else");
    branch.is_active =
        !branch.is_settled &&
        (branch.has_else || (name.text.ends_with("def") ? macros_.is_defined(macro_name(rest[0])) !=
                                                              name.text.ends_with("ndef")
                                                        : holds(rest)));
    branch.is_settled |= branch.is_active;
    return true;
  }

  bool holds(std::span<const Token> rest) {
    Expander expander(macros_, {rest.begin(), rest.end() - 1}, rest.back());
    Tokens tokens;
    do {
      const Token token = expander.next();
      tokens.push_back(token.text == "defined" || is_query(token) ? answer(token, expander)
                                                                  : token);
    } while (tokens.back().kind != Token::kEnd);
    return evaluate_condition(tokens);
  }

  bool is_query(const Token& token) const {
    return token.text.starts_with("__has_") && macros_.is_defined(token.text) &&
           !macros_.by_name.contains(token.text);
  }

  // Reads the operand of `defined`, __has_include or the like, and gives 1 or 0.
  Token answer(const Token& query, Expander& expander) {
    Tokens operand = {expander.next_unexpanded()};
    if (operand[0].text == "(") {
      operand.clear();
      do {
        operand.push_back(expander.next_unexpanded());
        if (operand.back().kind == Token::kEnd) refuse(query, "expected ')' after ", query.text);
      } while (operand.back().text != ")");
      operand.back() = with_text(query, Token::kEnd, "");
    } else if (query.text != "defined") {
      refuse(query, "expected '(' after ", query.text);
    }
    bool yes = false;
    if (query.text == "__has_include") {
      yes = find(header_of(operand[0].text == "<" ? operand : expanded(operand))).first;
    } else if (const View name = macro_name(operand[0]); query.text == "defined") {
      yes = macros_.is_defined(name);
    } else if (query.text == "__has_builtin" || query.text == "__has_attribute") {
      yes = has_word(query.text == "__has_builtin" ? kBuiltins : kAttributes, name);
    }
    return with_text(query, Token::kNumber, yes ? "1" : "0");
  }

  static HeaderName header_of(const Tokens& tokens) {
    std::optional<HeaderName> header = header_name(text_of(tokens));
    if (!header) refuse(tokens[0], "expected \"file\" or <file>");
    return std::move(*header);
  }

  // The file, or null, and its path.
  std::pair<File*, const std::string*> find(const HeaderName& header) {
    const bool is_own = header.name == kDeviceHeader;
    for (const std::string& path :
         is_own ? Strings{header.name} : places_of(header, *open_.back().path, source_.folders)) {
      const std::string identity = is_own ? path : real_path(path);
      if (const auto known = files_.find(identity); known != files_.end())
        return {&known->second, &texts_.keep(path)};
      const std::optional<std::string> text =
          is_own ? std::string(own_files().find("kernel.h")) : read_text(path);
      if (!text) continue;
      const std::string& kept = texts_.keep(path);
      return {&(files_[identity] = {tokenize(*text, kept, texts_)}), &kept};
    }
    return {};
  }

  void include(const Token& at, const Tokens& operand) {
    const HeaderName header = header_of(operand);
    const auto [file, path] = find(header);
    if (!file) refuse(at, '\'', header.name, "' file not found");
    if (header.name != kDeviceHeader && listed_.insert(*path).second)
      result_.files_read.push_back(*path);
    if (file->is_once) return;
    if (open_.size() >= kDeepestInclude)
      refuse(at, "includes nest more than ", kDeepestInclude, " deep");
    macros_.spend(file->tokens.size() + 100, at);
    open_.push_back({file, path});
  }

  void set_line(const Tokens& operands, const Token& end) {
    if (operands[0].kind != Token::kNumber) refuse(operands[0], "#line needs a number");
    const std::string digits(operands[0].text);
    open_.back().line_shift += std::strtoul(digits.c_str(), nullptr, 10) - (end.line + 1);
    if (operands[1].kind == Token::kString)
      open_.back().name = &texts_.keep(read_text_literal(operands[1]));
  }

  void pragma_operator(const Token& at, Expander& expander) {
    const std::array operand = {expander.next(), expander.next(), expander.next()};
    if (operand[0].text != "(" || operand[1].kind != Token::kString || operand[2].text != ")")
      refuse(at, "_Pragma takes one string in parentheses");
    Tokens line = tokenize(read_text_literal(operand[1]), *at.file, texts_);
    for (Token& token : line) token.line = at.line;
    Tokens kept = pragma(line);
    kept.push_back(line.back());
    kept = expanded(kept);
    result_.tokens.insert(result_.tokens.end(), kept.begin(), kept.end() - 1);
  }

  // Gives the tokens that stand for it. As in clang, one that is not known is ignored.
  Tokens pragma(std::span<const Token> rest) {
    const Token& name = rest[0];
    std::string text;
    for (const Token& token : rest) text.append(token.text) += ' ';
    if (name.text == "unroll" || name.text == "nounroll") {
      Tokens kept = {with_text(name, Token::kPragma, "unroll"),
                     with_text(name, Token::kSymbol, "(")};
      if (name.text == "nounroll") kept.push_back(with_text(name, Token::kNumber, "1"));
      kept.insert(kept.end(), rest.begin() + 1, rest.end() - 1);
      kept.push_back(with_text(name, Token::kSymbol, ")"));
      return kept;
    }
    if (text.starts_with("OPENCL FP_CONTRACT ") || text.starts_with("STDC FP_CONTRACT ") ||
        text.starts_with("clang fp contract ")) {
      const bool off = has_word(text, "OFF") || has_word(text, "off");
      return {with_text(name, Token::kPragma, off ? "contract off" : "contract on")};
    }
    if (name.text == "pack") set_packing(expanded(rest));
    if (name.text == "once") open_.back().file->is_once = true;
    if ((name.text == "push_macro" || name.text == "pop_macro") && rest.size() > 3 &&
        rest[2].kind == Token::kString)
      push_or_pop(name.text == "push_macro", rest[2].text.substr(1, rest[2].text.size() - 2));
    return {};
  }

  // For pack(), pack(N), pack(push), pack(push, N) and pack(pop).
  void set_packing(const Tokens& line) {
    if (line.size() == 4 && line[2].text == ")") packings_.back() = 0;
    for (const Token& token : std::span(line).subspan(1)) {
      if (token.text == "push") {
        packings_.push_back(packings_.back());
      } else if (token.text == "pop") {
        if (packings_.size() > 1) packings_.pop_back();
      } else if (token.kind == Token::kNumber && has_word("0 1 2 4 8 16", token.text)) {
        packings_.back() = read_literal(token).integer;
      } else if (token.kind == Token::kNumber || token.kind == Token::kName) {
        refuse(token, "without clang, #pragma pack cannot take ", token.text);
      }
    }
  }

  void push_or_pop(bool pushes, View name) {
    std::vector<std::shared_ptr<Macro>>& stack = pushed_[name];
    std::shared_ptr<Macro>& macro = macros_.by_name[name];
    if (pushes) stack.push_back(macro);
    if (!pushes && !stack.empty()) {
      macro = stack.back();
      stack.pop_back();
    }
    if (!macro) macros_.by_name.erase(name);
  }

  const Source& source_;
  Texts& texts_;
  Macros macros_;
  std::map<std::string, File> files_;  // By real path.
  std::set<std::string> listed_;       // In files_read.
  std::vector<OpenFile> open_;
  std::deque<Token> pending_;  // Of a pragma.
  std::map<View, std::vector<std::shared_ptr<Macro>>> pushed_;
  std::vector<uint8_t> packings_ = {0};
  Preprocessed result_;
};

}  // namespace

Preprocessed preprocess(View prelude, const Source& source, Texts& texts) {
  return Preprocessor(source, texts).run(prelude);
}

}  // namespace keel::compiler::without_clang
