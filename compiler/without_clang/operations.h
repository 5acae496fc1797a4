// What the operators of OpenCL C mean, as CUDA C++.
//
// Every conversion is spelled out, so none of C++'s own rules comes into play: its operators only
// ever see operands that already have the type in which OpenCL C computes.
#pragma once

#include "compiler/source.h"
#include "compiler/without_clang/constants.h"

namespace keel::compiler::without_clang {

// An expression that has been translated.
struct Value {
  Type type;
  std::string code;       // It binds as tightly as a name does.
  bool is_place = false;  // An lvalue.
  bool has_effects = false;
  bool is_packed = false;  // A place that may be misaligned.
  uint32_t depth = 0;      // Of the operations in it.
  // For a number, also a `const` variable. For a pointer, it marks a null one.
  std::optional<Constant> constant;
  // A place that is several lanes of the vector `whole`, which is what `code` then stands for.
  std::vector<uint64_t> lanes;
  Type whole;
  Strings factors;                  // The two of a product that a sum may fuse with.
  std::optional<std::string> text;  // Of a string literal.
  const Token* function = nullptr;  // The name of one, which can only be called.
};

Value value_of(const Constant& constant);

class Operations {
 public:
  // Of the type `type`, computed by `code` from `operands`.
  Value make(const Type& type, std::string code,
             std::initializer_list<const Value*> operands) const;
  // Adds `operand` to those that `result` was made from.
  void depend(Value& result, const Value& operand) const;

  // Reads a place, and turns an array into a pointer.
  Value load(Value value) const;
  Value convert(Value value, const Type& to) const;  // As an assignment does.
  Value cast(Value value, const Type& to) const;
  // A bool, for an `if` or the like.
  Value truth(Value value) const;
  Integer integer(Value value) const;  // It must be a constant.

  Value unary(View operation, Value operand) const;  // + - ~ !
  Value binary(View operation, Value left, Value right) const;
  Value conditional(Value test, Value yes, Value no) const;
  Value sequence(Value first, Value second) const;  // The comma.
  Value vector_literal(const Type& type, std::vector<Value> parts) const;
  Value reinterpret(Value value, const Type& to) const;

  Value address_of(const Value& place) const;
  Value dereference(Value pointer) const;
  Value subscript(Value base, Value index) const;
  Value member(Value base, View name) const;  // Or a swizzle.

  Value assign(Value place, Value value);
  // As `+=` does for "+". It gives the former value if `gives_old`, as `x++` does.
  Value update(View operation, Value place, Value amount, bool gives_old = false);
  // A new variable that lasts until the function ends.
  Value temporary(const Type& type);

  [[noreturn]] void refuse(const auto&... parts) const { without_clang::refuse(*at, parts...); }

  const Token* at = nullptr;  // Where to report errors.
  bool contracts = true;      // Whether a * b + c is one operation.
  bool in_function = false;
  std::string temporaries;  // Their declarations, for the start of the function.

 private:
  Value convert_scalar(Value value, const Type& to) const;
  Value arithmetic(View operation, const Value& left, const Value& right) const;
  Value logical(View operation, Value left, Value right) const;
  Value with_vectors(View operation, Value left, Value right) const;
  Value with_pointers(View operation, Value left, Value right) const;
  Value select_lanes(const Value& test, Value yes, Value no) const;
  Value swizzle(Value base, View name) const;
  // Each adds to `steps` what evaluates its argument, and gives a form that may be used repeatedly.
  Value pin_place(Value place, std::string& steps);
  Value pin_value(const Value& value, std::string& steps);
  // The C++ that stores a value of the place's type. For several lanes, both must be pinned.
  static std::string store(const Value& place, const Value& value);

  size_t temporary_count_ = 0;
};

}  // namespace keel::compiler::without_clang
