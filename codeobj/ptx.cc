// Reads PTX's declarations. Instructions are left to the driver's compiler, whose log explains
// them better, and so are directives that this reader does not know.
#include <set>
#include <unordered_map>
#include <utility>

#include "codeobj/images.h"
#include "codeobj/ptx_lexer.h"

namespace keel::codeobj {
namespace {

// ptxas aligns parameters within their constant bank, where each device starts them elsewhere, but
// always at a multiple of this.
constexpr uint64_t kParameterBlockAlignment = 16;

// The size of a type such as ".u32" or ".bf16x2", or 0 for any other directive.
uint64_t scalar_size(std::string_view type) {
  const uint64_t lanes = type.ends_with("x2") ? 2 : 1;
  if (lanes == 2) type.remove_suffix(2);
  for (const std::string_view prefix : {".bf", ".b", ".u", ".s", ".f"}) {
    if (!type.starts_with(prefix)) continue;
    uint64_t size = 1;
    for (const std::string_view bits : {"8", "16", "32", "64", "128"}) {
      if (type.substr(prefix.size()) == bits) return size * lanes;
      size *= 2;
    }
  }
  return 0;
}

Bytes without_mark(Bytes text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  return text.subspan(as_text(text).starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

// Functions that the driver supplies when it loads a module.
bool is_system_call(std::string_view name) {
  return name == "vprintf" || name == "malloc" || name == "free" || name == "__assertfail" ||
         name.starts_with("__cuda_syscall") || name.starts_with("cudaGraph");
}

Image read_header(PtxLexer& lexer) {
  lexer.expect(".version");
  Version version{.major = narrow(lexer.take_integer(), "the PTX version")};
  const std::string_view minor = lexer.peek();
  if (!lexer.at_directive() ||
      std::from_chars(minor.begin() + 1, minor.end(), version.minor).ec != std::errc()) {
    lexer.unexpected("a version such as 8.0");
  }
  lexer.take();
  lexer.expect(".target");
  std::string target;
  do {
    const std::string_view name = lexer.take_name();
    if (name.starts_with("sm_")) target = name;
    if (name.starts_with("compute_")) target = base::concat("sm_", name.substr(8));
  } while (lexer.accept(","));
  check_limit(target.size(), limits::kTargetBytes, "the length of a target");
  if (target.size() < 5 || !PtxLexer::is_digit(target[3]) || !PtxLexer::is_digit(target[4])) {
    lexer.fail(".target names no architecture such as sm_90");
  }
  return {.format = Format::kPtx, .target = target, .version = version};
}

// What stands between a state space and the names that it declares.
struct Type {
  std::string_view scalar;  // Such as ".u64" or ".texref".
  uint64_t size = 0;        // 0 if not known.
  uint64_t alignment = 0;
  bool pointer = false;
  std::string_view pointee_space;
  std::optional<uint32_t> pointee_alignment;
};

struct Declared {
  std::string_view name;
  std::optional<uint64_t> size;
};

// Compilers write .u for signed integers too, and .b, or an array of it, for anything at all.
keel_value_type_t value_type(const Type& type, const Declared& declared) {
  const uint64_t size = scalar_size(type.scalar);
  if (type.pointer || size == 0 || type.scalar.starts_with(".b")) return KEEL_VALUE_UNKNOWN;
  if (declared.size != size || type.scalar.ends_with("x2")) return KEEL_VALUE_COMPOSITE;
  if (type.scalar.starts_with(".f")) return KEEL_VALUE_FLOAT;
  return type.scalar.starts_with(".s") ? KEEL_VALUE_SIGNED : KEEL_VALUE_INTEGER;
}

// A function or a variable.
struct Entity {
  bool kernel = false;
  bool defined = false;
  bool used = false;
  bool calls_indirectly = false;
  std::set<size_t> uses;                // Other entities.
  std::optional<uint64_t> shared_size;  // For a variable in shared memory.
  uint64_t shared_alignment = 1;
};

class PtxReader {
 public:
  explicit PtxReader(std::string_view text) : lexer_(text), budget_(text.size()) {}

  Contents read() {
    read_header(lexer_);
    while (!lexer_.peek().empty()) read_statement();
    for (const auto& [name, index] : names_) {
      const Entity& entity = entities_[index];
      contents_.needs_linking |= entity.used && !entity.defined && !is_system_call(name);
    }
    for (size_t index = 0; index < kernels_.size(); ++index) {
      contents_.kernels[index].local_bytes = shared_bytes(kernels_[index]);
    }
    return std::move(contents_);
  }

 private:
  void read_statement() {
    if (lexer_.accept(";")) return;
    if (lexer_.peek() == "@") return lexer_.skip_line();  // @@DWARF
    if (!lexer_.at_directive()) lexer_.unexpected("a directive");
    const bool external = lexer_.accept(".extern");
    while (lexer_.accept(".visible") || lexer_.accept(".weak") || lexer_.accept(".common")) {
    }
    const std::string_view directive = lexer_.take();
    if (directive == ".address_size") {
      pointer_size_ = lexer_.take_integer() / 8;
    } else if (directive == ".target") {
      do lexer_.take_name();
      while (lexer_.accept(","));
    } else if (directive == ".file" || directive == ".loc") {
      while (!lexer_.peek().empty() && !lexer_.at_directive()) lexer_.take();
    } else if (directive == ".version") {
      lexer_.fail("a second .version: a PTX file holds one module");
    } else if (directive == ".entry") {
      read_kernel();
    } else if (directive == ".func") {
      read_function();
    } else if (directive == ".alias") {
      entities_[entity(lexer_.take_name())].defined = true;
      skip_statement();
    } else if (directive == ".global" || directive == ".const" || directive == ".shared") {
      read_variables(directive, external);
    } else {
      skip_statement();
    }
  }

  // Skips to the end of a bracket that was just opened, and returns how many items it held.
  uint64_t skip_bracket(std::string_view open, std::string_view close) {
    uint64_t items = 1;
    for (uint64_t depth = 1; depth > 0;) {
      const std::string_view token = lexer_.take();
      if (token == open) ++depth;
      if (token == close) --depth;
      if (token == "," && depth == 1) ++items;
    }
    return items;
  }

  void skip_statement() {
    while (!lexer_.accept(";")) {
      if (lexer_.take() == "{") {
        skip_bracket("{", "}");
        return;
      }
    }
  }

  size_t entity(std::string_view name) {
    const auto [found, added] = names_.emplace(name, entities_.size());
    if (added) entities_.emplace_back();
    return found->second;
  }

  Type read_type() {
    Type type;
    uint64_t lanes = 1;
    while (lexer_.at_directive()) {
      const std::string_view word = lexer_.take();
      if (word == ".align" && type.pointer) {
        type.pointee_alignment = narrow(lexer_.take_integer(), "an alignment");
      } else if (word == ".align") {
        type.alignment = lexer_.take_integer();
      } else if (word == ".ptr") {
        type.pointer = true;
      } else if (word == ".global" || word == ".const" || word == ".shared" || word == ".local") {
        type.pointee_space = word;
      } else if (word == ".v2" || word == ".v4" || word == ".v8") {
        lanes = word[2] - '0';
      } else if (scalar_size(word) != 0 || word.ends_with("ref")) {
        type.scalar = word;
      } else if (lexer_.accept("(")) {
        skip_bracket("(", ")");
      }
    }
    type.size = scalar_size(type.scalar) * lanes;
    type.alignment = std::max(type.alignment, type.size);
    return type;
  }

  Declared read_declared(const Type& type) {
    Declared declared{.name = lexer_.take_name()};
    uint64_t size = type.size;
    bool open = false;
    if (lexer_.accept("<")) {
      size = multiply(size, lexer_.take_integer());
      lexer_.expect(">");
    }
    while (lexer_.accept("[")) {
      if (lexer_.peek() == "]") {
        open = true;
      } else {
        size = multiply(size, lexer_.take_integer());
      }
      lexer_.expect("]");
    }
    if (lexer_.accept("=")) {
      while (lexer_.peek() != "," && lexer_.peek() != ";") {
        if (lexer_.take() != "{") continue;
        const uint64_t items = skip_bracket("{", "}");
        if (std::exchange(open, false)) size = multiply(size, items);
      }
    }
    if (type.size != 0 && !open) declared.size = size;
    return declared;
  }

  // `owner` is the function that declares them, if any.
  void read_variables(std::string_view space, bool external, std::optional<size_t> owner = {}) {
    const Type type = read_type();
    do {
      const Declared declared = read_declared(type);
      // A function's own variables may have the same names as another function's.
      const size_t index = owner ? entities_.size() : entity(declared.name);
      if (owner) {
        entities_.emplace_back();
        entities_[*owner].uses.insert(index);
      }
      Entity& variable = entities_[index];
      // External shared memory is the part whose size the launch gives.
      variable.defined |= !external || space == ".shared";
      if (external) continue;
      if (space == ".shared") {
        variable.shared_size = declared.size;
        variable.shared_alignment = type.alignment;
        has_shared_ = true;
      } else if (type.size != 0 && !declared.name.starts_with('$')) {
        contents_.variables.push_back({std::string(declared.name), declared.size});
      }
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  void read_body(size_t function) {
    entities_[function].defined = true;
    bool starts_statement = true;
    for (uint64_t depth = 1; depth > 0;) {
      const std::string_view token = lexer_.take();
      if (token == "{") {
        ++depth;
      } else if (token == "}") {
        --depth;
      } else if (token == ".shared" && starts_statement) {
        read_variables(token, false, function);
        continue;
      } else if (token == ".callprototype" || token == ".calltargets") {
        entities_[function].calls_indirectly = true;
      } else if (token[0] != '.' && token[0] != '%' && PtxLexer::is_word(token[0])) {
        if (const auto found = names_.find(token); found != names_.end()) {
          entities_[function].uses.insert(found->second);
          entities_[found->second].used = true;
        }
      }
      // A .loc ends with a number, not a semicolon.
      starts_statement = token == ";" || token == "{" || token == "}" || token == ":" ||
                         std::ranges::all_of(token, PtxLexer::is_digit);
    }
  }

  // Reads what stands between the parameters and the body. False if there is no body.
  bool read_tuning(Kernel& kernel) {
    while (!lexer_.accept("{")) {
      if (lexer_.accept(";")) return false;
      // An external declaration may lack its semicolon.
      for (const std::string_view next : {".visible", ".extern", ".weak", ".entry", ".func"}) {
        if (lexer_.peek() == next) return false;
      }
      const std::string_view word = lexer_.take();
      if (word == ".pragma") skip_statement();
      if (word != ".reqntid" && word != ".maxntid") continue;
      std::array<uint32_t, 3> size = {1, 1, 1};
      for (uint32_t& dimension : size) {
        dimension = narrow(lexer_.take_integer(), "a block size");
        if (!lexer_.accept(",")) break;
      }
      kernel.max_workgroup_size =
          narrow(multiply(multiply(size[0], size[1]), size[2]), "a kernel's block size");
      if (word == ".reqntid") kernel.workgroup_size = size;
    }
    return true;
  }

  void read_function() {
    if (lexer_.accept(".attribute") && lexer_.accept("(")) skip_bracket("(", ")");
    if (lexer_.accept("(")) skip_bracket("(", ")");
    const size_t function = entity(lexer_.take_name());
    if (lexer_.accept("(")) skip_bracket("(", ")");
    Kernel ignored;
    if (read_tuning(ignored)) read_body(function);
  }

  keel_parameter_kind_t classify(const Type& type, const Declared& declared) const {
    if (type.scalar.ends_with("ref")) return KEEL_PARAMETER_OPAQUE;
    if (type.pointer && type.pointee_space == ".shared") return KEEL_PARAMETER_LOCAL;
    if (type.pointer) return KEEL_PARAMETER_BUFFER;
    const bool real = type.scalar.starts_with(".f") || type.scalar.starts_with(".bf");
    // A struct that only wraps a pointer is an array of bytes with a pointer's alignment.
    const bool may_point = declared.size == pointer_size_ && type.alignment >= pointer_size_;
    return !declared.size || (may_point && !real) ? KEEL_PARAMETER_UNKNOWN : KEEL_PARAMETER_VALUE;
  }

  void read_parameter(Kernel& kernel) {
    lexer_.expect(".param");
    const Type type = read_type();
    const Declared declared = read_declared(type);
    Parameter parameter{.name = std::string(declared.name),
                        .kind = classify(type, declared),
                        .type = value_type(type, declared),
                        .pointee_alignment = type.pointee_alignment};
    if (parameter.kind == KEEL_PARAMETER_OPAQUE) parameter.detail = type.scalar.substr(1);
    if (declared.size) parameter.size = narrow(*declared.size, "the size of a parameter");
    if (!declared.size || type.alignment > kParameterBlockAlignment) kernel.packed_size.reset();
    if (kernel.packed_size) {
      const uint64_t offset = align_up(*kernel.packed_size, type.alignment);
      kernel.packed_size = narrow(offset + *parameter.size, "the size of a kernel's parameters");
      parameter.offset = offset;
    }
    kernel.parameters.push_back(std::move(parameter));
    check_limit(kernel.parameters.size(), limits::kParameters, "the number of parameters");
  }

  void read_kernel() {
    const std::string_view name = lexer_.take_name();
    Kernel kernel{.name = std::string(name), .packed_size = 0, .subgroup_size = kWarpSize};
    if (lexer_.accept("(") && !lexer_.accept(")")) {
      do read_parameter(kernel);
      while (lexer_.accept(","));
      lexer_.expect(")");
    }
    const size_t function = entity(name);
    entities_[function].kernel = true;
    if (!read_tuning(kernel)) return;
    if (entities_[function].defined) lexer_.fail(quote(name) + " is defined twice");
    read_body(function);
    contents_.kernels.push_back(std::move(kernel));
    kernels_.push_back(function);
  }

  // The shared memory that a kernel and its callees declare or name.
  std::optional<uint64_t> shared_bytes(size_t kernel) {
    if (!has_shared_) return 0;
    std::set<size_t> reached = {kernel};
    for (std::vector<size_t> pending = {kernel}; !pending.empty();) {
      const Entity& function = entities_[pending.back()];
      pending.pop_back();
      if (function.calls_indirectly) return std::nullopt;
      budget_.spend(function.uses.size() * 8);
      for (const size_t used : function.uses) {
        // A kernel that is launched from this one has its own memory.
        if (entities_[used].kernel) continue;
        if (reached.insert(used).second) pending.push_back(used);
      }
    }
    uint64_t total = 0;
    for (const size_t index : reached) {
      const Entity& variable = entities_[index];
      if (!variable.shared_size) continue;
      total = add(align_up(total, variable.shared_alignment), *variable.shared_size);
    }
    return total;
  }

  PtxLexer lexer_;
  Budget budget_;
  Contents contents_;
  uint64_t pointer_size_ = 4;  // Without .address_size.
  bool has_shared_ = false;
  std::vector<Entity> entities_;
  std::unordered_map<std::string_view, size_t> names_;
  std::vector<size_t> kernels_;  // The entity of each of `contents_.kernels`.
};

}  // namespace

Bytes trim_ptx(Bytes text) {
  text = without_mark(text);
  return text.first(as_text(text).find_last_not_of('\0') + 1);
}

bool is_ptx(Bytes text) { return PtxLexer(as_text(without_mark(text))).peek() == ".version"; }

Image describe_ptx(Bytes text) {
  PtxLexer lexer(as_text(trim_ptx(text)));
  return read_header(lexer);
}

Contents read_ptx(Bytes text) {
  const std::string_view trimmed = as_text(trim_ptx(text));
  if (const size_t zero = trimmed.find('\0'); zero != std::string_view::npos) {
    refuse("the PTX has a zero byte at offset ", zero, ", where a driver would stop reading");
  }
  return PtxReader(trimmed).read();
}

}  // namespace keel::codeobj
