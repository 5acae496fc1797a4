#include "drivers/cuda/ptx_patch.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "codeobj/ptx_lexer.h"

namespace keel::cuda {
namespace {

using Token = std::string_view;

// Every driver takes this many bytes of parameters. The prologue's may need padding.
constexpr uint32_t kMostParameterBytes = 4096 - 2 * sizeof(PrologueArguments);

constexpr std::string_view kParameters =
    ".param .align 8 .b8 keel$prologue[16]";  // PrologueArguments
constexpr std::string_view kRegisters =
    "{ .reg .pred %keel_if; .reg .b32 %keel_word, %keel_own; .reg .b64 %keel_guard; ";
constexpr std::string_view kEarlyLaunch =
    "ld.param.u32 %keel_word, [keel$prologue + 12]; setp.ne.u32 %keel_if, %keel_word, 0; "
    "@%keel_if griddepcontrol.launch_dependents; griddepcontrol.wait; ";
constexpr std::string_view kGuard =
    "ld.param.u64 %keel_guard, [keel$prologue]; ld.param.u32 %keel_own, [keel$prologue + 8]; "
    "mov.u32 %keel_word, 0; setp.ne.u64 %keel_if, %keel_guard, 0; "
    "@%keel_if ld.global.u32 %keel_word, [%keel_guard]; setp.ne.u32 %keel_if, %keel_word, 0; "
    "setp.ne.and.u32 %keel_if, %keel_word, %keel_own, %keel_if; @%keel_if ret.uni; }";

// Any of these leaves a kernel alone.
constexpr auto kUnsafeWords = std::to_array<Token>(
    {"griddepcontrol", "tex", "tld4", "suld", "sured", ".tensor", ".tensormap", "tensormap"});

// An ordinary load is not moved above these, nor above a store that could be to global memory.
constexpr auto kOrderingWords =
    std::to_array<Token>({"atom", "red", "bar", "barrier", "membar", "fence", "call"});
constexpr auto kOtherSpaces = std::to_array<Token>({".shared", ".local", ".param"});

// Puts `text` in place of `old`, which is a part of the module and may be empty.
struct Edit {
  Token old;
  std::string text;
};

std::string edited(std::string_view text, std::vector<Edit> edits) {
  std::ranges::stable_sort(edits, {}, [](const Edit& edit) { return edit.old.data(); });
  std::string result;
  auto done = text.begin();
  for (const Edit& edit : edits) {
    result.append(done, edit.old.begin()).append(edit.text);
    done = edit.old.end();
  }
  return result.append(done, text.end());
}

Token end_of(Token token) { return token.substr(token.size()); }
Token from_to(Token first, Token last) { return {first.begin(), last.end()}; }

struct Body {
  Token open;
  Token close;
  std::vector<Edit> ordinary_loads;   // In place of those through the read-only cache.
  bool may_load_after_write = false;  // Through the read-only cache.
  bool is_unsafe = false;
  bool calls = false;
  bool declares_variable = false;  // Which a copy would not share.
};

// Finds the first place in a body that can run after a write or a barrier. Only speed depends on
// this, so it is content with one jump backwards.
class AfterWrite {
 public:
  void read(Token token, Token next) {
    if (next == ":") labels_[token] = token.data();
    if (first_) {
      const auto label = labels_.find(token);
      if (label != labels_.end()) first_ = std::min(first_, label->second);
    } else if (std::ranges::count(kOrderingWords, token) > 0 ||
               (token == "st" && std::ranges::count(kOtherSpaces, next) == 0)) {
      first_ = token.data();
    }
  }

  bool includes(Token token) const { return first_ && first_ < token.data(); }

 private:
  std::map<Token, const char*> labels_;
  const char* first_ = nullptr;
};

struct Entry {
  Token directive;
  Token name;
  Edit more_parameters;
  Body body;
};

class Patcher {
 public:
  Patcher(std::string_view ptx, bool early) : ptx_(ptx), lexer_(ptx) {
    result_.launches_early = early;
  }

  PatchedPtx run(const codeobj::Contents& contents) {
    if (!read_header()) return {};
    while (!lexer_.peek().empty()) read_statement();
    std::set<std::string_view> have_room;
    for (const codeobj::Kernel& kernel : contents.kernels) {
      if (kernel.packed_size.value_or(UINT32_MAX) <= kMostParameterBytes)
        have_room.insert(kernel.name);
    }
    for (const Entry& entry : entries_) {
      if (have_room.contains(entry.name)) patch(entry);
    }
    result_.text = edited(ptx_, std::move(edits_)) + copies_;
    return std::move(result_);
  }

 private:
  // False for code that is being debugged, or has 32-bit addresses.
  bool read_header() {
    lexer_.expect(".version");
    const Token major = lexer_.take();
    const Token minor = lexer_.take();
    lexer_.expect(".target");
    Token target;
    do {
      const Token name = lexer_.take();
      if (name == "debug") return false;
      if (name.starts_with("sm_") || name.starts_with("compute_")) target = name;
    } while (lexer_.accept(","));
    const int architecture = std::stoi(std::string(target.substr(target.find('_') + 1, 3)));
    result_.launches_early &= architecture >= 70;
    if (result_.launches_early && architecture < 90) {
      edits_.push_back({target, "sm_90"});
      if (major.size() == 1 && from_to(major, minor) < "7.8")
        edits_.push_back({from_to(major, minor), "7.8"});
    }
    return lexer_.accept(".address_size") && lexer_.accept("64");
  }

  void read_statement() {
    if (lexer_.peek() == "@") return lexer_.skip_line();  // @@DWARF
    const Token token = lexer_.take();
    result_.has_constants |= token == ".const";
    if (token == ".entry") {
      read_entry(token);
    } else if (token == "{") {
      // A function's body. An initialiser passes for one, and has none of what is looked for.
      const Body body = read_body(token);
      has_unsafe_function_ |= body.is_unsafe;
      has_function_with_read_only_load_ |= !body.ordinary_loads.empty();
    }
  }

  void read_entry(Token directive) {
    Entry entry{directive, lexer_.take()};
    if (lexer_.accept("(")) {
      const bool has_any = lexer_.peek() != ")";
      while (lexer_.peek() != ")") lexer_.take();
      entry.more_parameters = {lexer_.take(), base::concat(has_any ? ", " : "", kParameters, ")")};
    } else {
      entry.more_parameters = {end_of(entry.name), base::concat("(", kParameters, ")")};
    }
    // A declaration may lack its semicolon. A definition may have a `.pragma "...";` here.
    for (Token last; lexer_.peek() != "{"; last = lexer_.take()) {
      const Token next = lexer_.peek();
      if (next.empty() || next == ".entry" || next == ".func" ||
          (next == ";" && !last.starts_with('"')))
        return;
    }
    entry.body = read_body(lexer_.take());
    entries_.push_back(std::move(entry));
  }

  Body read_body(Token open) {
    Body body{open, open};
    AfterWrite after_write;
    for (int depth = 1; depth > 0;) {
      const Token last = std::exchange(body.close, lexer_.take());
      const Token token = body.close;
      depth += (token == "{") - (token == "}");
      body.is_unsafe |= std::ranges::count(kUnsafeWords, token) > 0;
      body.calls |= token == "call";
      // In an instruction, the state space follows the token before it with no gap.
      if ((token == ".global" || token == ".const") &&
          (end_of(last).data() != token.data() || !codeobj::PtxLexer::is_word(last.back()))) {
        body.declares_variable = true;
        result_.has_constants |= token == ".const";
      }
      if (!result_.launches_early) continue;
      after_write.read(token, lexer_.peek());
      if (token == ".nc") body.ordinary_loads.push_back({token, ""});
      if (token == "ldu" && lexer_.at_directive()) body.ordinary_loads.push_back({token, "ld"});
    }
    body.may_load_after_write =
        !body.ordinary_loads.empty() && after_write.includes(body.ordinary_loads.back().old);
    return body;
  }

  void patch(const Entry& entry) {
    const Body& body = entry.body;
    if (body.is_unsafe || body.declares_variable || (body.calls && has_unsafe_function_)) return;
    ReadOnlyLoads loads = ReadOnlyLoads::kNone;
    std::vector<Edit> edits;
    if (body.may_load_after_write || (body.calls && has_function_with_read_only_load_)) {
      loads = ReadOnlyLoads::kKept;
    } else if (!body.ordinary_loads.empty()) {
      loads = ReadOnlyLoads::kChanged;
      edits = body.ordinary_loads;
    }
    edits.push_back({end_of(entry.name), std::string(kCopySuffix)});
    edits.push_back(entry.more_parameters);
    edits.push_back({end_of(body.open),
                     base::concat(kRegisters, result_.launches_early ? kEarlyLaunch : "", kGuard)});
    copies_ += "\n.visible " + edited(from_to(entry.directive, body.close), std::move(edits));
    result_.kernels.emplace(entry.name, loads);
  }

  const std::string_view ptx_;
  codeobj::PtxLexer lexer_;
  PatchedPtx result_;
  std::vector<Entry> entries_;
  bool has_unsafe_function_ = false;
  bool has_function_with_read_only_load_ = false;
  std::vector<Edit> edits_;
  std::string copies_;
};

}  // namespace

PatchedPtx patch_ptx(std::string_view ptx, const codeobj::Contents& contents, bool early) {
  return Patcher(ptx, early).run(contents);
}

}  // namespace keel::cuda
