// Numbers that are known while compiling: their literals, their arithmetic, and their spelling in
// CUDA C++. The translator needs them for sizes and labels, and the preprocessor for #if.
#pragma once

#include <optional>

#include "compiler/without_clang/types.h"

namespace keel::compiler::without_clang {

__extension__ using Integer = __int128;
__extension__ using Bits = unsigned __int128;

struct Constant {
  bool is_true() const { return type.kind == Type::kReal ? real != 0 : integer != 0; }

  Type type;
  Integer integer = 0;  // Within the range of its type.
  double real = 0;      // Rounded to its type.
};

// Of a number or a character. With `prefers_float`, a fraction that has no suffix is a float.
Constant read_literal(const Token& token, bool prefers_float = false);
// The bytes between the quotes of a string or a character.
std::string read_text_literal(const Token& token);
// A string literal for these bytes.
std::string quoted(View bytes);

Constant integer_constant(const Type& type, Integer value);

// These are empty where the result is undefined, or is NaN, and so is the device's to decide.
std::optional<Constant> converted(const Constant& constant, const Type& to);
// Both have one type, except in a shift. A comparison gives an int.
std::optional<Constant> folded(View operation, const Constant& a, const Constant& b);

// As as_float and as_uint do. Empty for a NaN whose bits might change.
std::optional<Constant> reinterpreted(const Constant& constant, const Type& to);

std::string spelled(const Constant& constant);

// Higher for a binary operator that binds more tightly. 0 for any other token.
int precedence_of(View symbol);
bool is_comparison(View operation);
inline bool is_shift(View operation) { return operation == "<<" || operation == ">>"; }

}  // namespace keel::compiler::without_clang
