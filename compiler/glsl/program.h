// A parsed source: its tree with every type resolved, and what it declares.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "compiler/glsl/tree.h"

namespace keel::compiler::glsl {

enum class Space { kPrivate, kGlobal, kConstant, kLocal, kGeneric };

struct Field {
  const Type* type;
  uint64_t offset;
  uint64_t alignment = 1;
};

// Laid out as on every other target.
struct Type {
  enum Kind {
    kRefused,
    kVoid,
    kBool,
    kSigned,
    kUnsigned,
    kReal,
    kPointer,
    kVector,
    kArray,
    kRecord
  };

  bool is_aggregate() const { return kind == kArray || kind == kRecord; }
  bool is_half() const { return kind == kReal && size == 2; }
  bool is_scalar() const { return kind >= kBool && kind <= kPointer; }
  // A value is a list of scalars. Those of an aggregate are its words.
  const Type& lane() const;
  size_t lanes() const {
    return kind == kVector ? count : is_aggregate() ? (size + 3) / 4 : kind != kVoid;
  }

  Kind kind = kRefused;
  uint64_t size = 0;
  uint64_t alignment = 1;
  const Type* element = nullptr;  // Or what it points to.
  uint64_t count = 0;
  std::vector<Field> fields;
  Space space = Space::kPrivate;
  bool is_volatile = false;
  std::string refusal;  // What it is, if it is refused.
};

// Starts the refusal of a record that has no definition yet.
inline constexpr std::string_view kIncomplete = "the incomplete ";

const Type& scalar_type(Type::Kind kind, uint64_t size);

// A scalar that is known when translating. Integers are extended to 64 bits as their type says.
struct Number {
  uint64_t bits = 0;
  double real = 0;
};

class Program {
 public:
  Program(std::string_view json, std::string_view source);

  // Of a function or an initialized variable, by the id of any of its declarations. May be null.
  const Node* definition(std::string_view id) const;
  const Node* kernel(std::string_view name) const;
  // The definition that Keel's library has for a call of a built-in. May be null.
  const Node* library_function(std::string_view name, const Node& call) const;
  // Whether a variable is assigned to with `=`, or could be through its address.
  bool is_reassigned(std::string_view id) const { return reassigned_.contains(id); }
  Field field(std::string_view id) const { return fields_.at(id); }

  // The lanes that `.xy`, `.s3` or `.hi` select.
  std::vector<uint32_t> swizzle(const Node& access, uint64_t width) const;

  // Empty unless the expression is a constant scalar. constants.cc.
  std::optional<Number> evaluate(const Node& expression) const;

 private:
  using Names = std::map<std::string, const Type*, std::less<>>;

  void resolve(Node& node);
  void resolve_type(Node& node);
  const Type* type_from_operands(const Node& expression);
  void declare_function_or_variable(const Node& node);
  void read_pack_pragmas();
  const Type* aligned(const Node& declaration, const Type* type);
  void declare_record(Node& node);
  void declare_enumeration(Node& node);
  void declare_typedef(Node& node);
  void declare(const Node& node, const std::string& name, const Type* type);
  // type_names.cc
  const Type* parse_type(std::string_view text, bool declares);
  const Type* parse_declarator(std::string_view text, const Type* type);
  const Type* find_tag(std::string_view keyword, std::string_view& text, bool declares);

  std::string_view source_;
  Tree tree_;
  std::deque<Type> types_;
  Names names_;  // Typedefs, tags with their keyword, and the places of unnamed tags.
  bool names_are_hidden_ = false;  // In the current scope, by others.
  // Clang 22 calls the type of `typedef struct {...} S` "struct S", which may also be a real tag.
  std::set<std::string_view> borrowed_tags_;
  bool has_aligned_typedefs_ = false;
  const Type* last_unnamed_ = nullptr;
  std::map<size_t, uint64_t> packings_ = {{0, 0}};  // What #pragma pack sets from each offset on.
  std::multimap<std::string_view, const Node*> library_;  // By the built-in's name.
  // Qualified copies of records that were not yet complete, and those records.
  std::vector<std::pair<Type*, const Type*>> early_copies_;
  std::map<std::string_view, Type*> tags_;  // These are by id.
  std::map<std::string_view, Field> fields_;
  std::map<std::string_view, Number> constants_;  // Enumerators, and variables that never change.
  std::map<std::string_view, const Type*> declared_types_;  // For a function, of its result.
  std::set<std::string_view> reassigned_;
  std::map<std::string_view, std::string_view> first_declarations_;
  std::map<std::string_view, const Node*> definitions_;  // By the first declaration's id.
};

// The type of an expression or a declaration. Refuses one that is outside the subset.
const Type& type_of(const Node& node);

// A function's statements, or a variable's initializer.
const Node* body_of(const Node& declaration);

// The expression that gives a statement expression its value. May be null.
const Node* result_of(const Node& statement_expression);

std::vector<const Node*> parameters_of(const Node& function);

// The bytes of `number` as a `type`, in the low end.
uint64_t bits_of(Number number, const Type& type);

}  // namespace keel::compiler::glsl
