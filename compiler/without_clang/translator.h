// The parser, which writes C++ as it goes. Each part of the grammar has a file of its own.
//
// The prelude and the library fill the outermost scope, so a user's name hides theirs. The body of
// a function of theirs is translated only if a kernel reaches it.
#pragma once

#include <unordered_map>

#include "compiler/without_clang/functions.h"
#include "compiler/without_clang/translate.h"

namespace keel::compiler::without_clang {

class Translator {
 public:
  Translator(const Preprocessed& program, const Settings& settings);

  Translation run();

 private:
  // What a name stands for: one of these three.
  struct Symbol {
    std::optional<Type> type;
    std::optional<Value> value;
    std::vector<Function*> functions;
  };

  struct Scope {
    std::unordered_map<View, Symbol> names;
    std::unordered_map<View, Type> tags;
  };

  struct Specifiers {
    Type type;
    View storage;  // "typedef", "static", "extern" or nothing.
    Attributes attributes;
    bool is_untagged_record = false;
  };

  // One step from the specifiers' type towards that of the name.
  struct Derivation {
    enum Kind { kPointer, kArray, kFunction };

    Kind kind;
    Qualifiers qualifiers;
    uint64_t count = Type::kOpen;
    std::vector<Parameter> parameters;
  };

  struct Declarator {
    const Token* name = nullptr;
    Type type;  // For a function, that of its result.
    std::optional<std::vector<Parameter>> parameters;
    Attributes attributes;
  };

  // Either a whole value, or the elements or members that are given.
  struct Initializer {
    std::string code;
    std::optional<Constant> constant;
    std::map<uint64_t, Initializer> parts;
  };

  // An array or a record that a list in braces is filling.
  struct Cursor {
    const Type* type;
    Initializer* initializer;
    uint64_t index = 0;
  };

  // program.cc
  const Token& take();
  bool accept(View text);
  void expect(View text);
  const Token& take_name();
  void skip_brackets();
  const Symbol* find(View name) const;
  Symbol& declare(const Token& name);
  std::string new_name(char letter) { return base::concat(letter, name_count_++); }
  bool in_library() const { return token_ < first_own_; }
  Operations& at(const Token& token);
  std::vector<Function*> translate_reached();
  std::string entry_point(const Function& kernel, bool needs_services,
                          Signatures& signatures) const;

  // specifiers.cc
  bool starts_declaration(const Token& token) const;
  Specifiers specifiers();
  bool qualifier(Qualifiers& qualifiers);
  std::optional<Type> named_type(Specifiers& specifiers);
  void attributes(Attributes& attributes);
  void attribute(const Token& name, Attributes& attributes);
  Type record_type(Specifiers& specifiers);
  void members(Record& record);
  Type enum_type();

  // declarations.cc
  void derivations(Declarator& declarator, std::vector<Derivation>& steps);
  Derivation array_suffix();
  Derivation parameter_list();
  Declarator declarator(const Specifiers& specifiers);
  Type type_name();
  bool static_assertion();
  void declaration();
  Function& declare_function(const Declarator& declared);
  void define_function(Function& function, const Declarator& declared);
  void declare_variable(const Declarator& declared, View storage);
  // For a variable that lasts as long as the module.
  void define_static(Value& variable, const std::string& initializer, uint64_t alignment);

  // initializers.cc
  // Completes `type` if it is an array with no count. `constant` is set for a number that is one.
  std::string initializer(Type& type, std::optional<Constant>* constant = nullptr);
  void braced_list(const Type& type, Initializer& result);
  void designate(std::vector<Cursor>& path);
  Cursor enter(const Cursor& cursor);
  void set(const Type& type, Initializer& result, Value value);
  std::string spell(const Type& type, const Initializer& initializer);

  // expressions.cc
  Value expression();
  Value assignment();
  Value conditional();
  Value binary(int least);
  Value unary();
  Value parenthesized_type();
  Value compound_literal(Type type);
  Value measure(const Token& keyword);
  Value postfix(Value value);
  Value primary();
  Value string_literal(std::string text);
  Value offset_of();
  // Parses an expression only for its type.
  Type type_of(Value (Translator::*parse)());
  uint64_t count(uint64_t most);

  // calls.cc
  std::vector<Value> arguments();
  Value call(const Token& name, std::vector<Value> arguments);
  std::optional<Value> call_generic(const Token& name, const std::vector<Value>& arguments);
  std::optional<Value> conversion(const Token& name, const Value& argument);

  // statements.cc
  void translate_body(Function& function);
  void mark_line(const Token& token);
  bool contraction_pragma();
  std::string unroll_pragma();
  void block(std::optional<Value>* last = nullptr);
  void statement(std::optional<Value>* last = nullptr);
  void expression_statement(std::optional<Value>* last);
  void substatement();
  bool label();
  void if_statement();
  void for_statement(const std::string& pragma);
  void switch_statement(const Token& keyword);
  void return_statement(const Token& keyword);
  void assembly();
  std::string assembly_operand(bool is_output);
  std::string condition();
  std::string parenthesized_condition();
  std::string discarded(Value value);
  Value statement_expression();

  const Token* token_;
  const Token* const first_own_;
  const Settings settings_;
  const std::map<std::string, Type> built_in_types_ = built_in_types();
  Operations operations_;
  std::deque<Scope> scopes_;
  size_t file_scope_ = 0;  // Its index in `scopes_`.
  std::deque<Record> records_;
  std::deque<Function> functions_;
  std::string types_;  // Their definitions in C++.
  Strings statics_;    // Likewise.
  std::map<std::string, size_t> static_indices_;
  // The variables that are only declared `extern`, each with a place that uses it, or null.
  std::map<std::string, const Token*> undefined_;
  size_t name_count_ = 0;
  int depth_ = 0;

  // Of the function whose body is being translated.
  Function* function_ = nullptr;
  std::string code_;
  std::vector<Type> switch_types_;
  int open_statement_expressions_ = 0;
  std::pair<const std::string*, uint32_t> marked_line_;
};

}  // namespace keel::compiler::without_clang
