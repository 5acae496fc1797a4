// The functions of a program, and the choice among those that have one name.
#pragma once

#include <array>
#include <set>

#include "compiler/without_clang/operations.h"

namespace keel::compiler::without_clang {

struct Parameter {
  const Token* name = nullptr;  // Null if it has none.
  Type type;
};

// Those of __attribute__ that change the code, and the keyword `kernel`.
struct Attributes {
  bool is_kernel = false;
  bool is_overloadable = false;
  bool is_always_inlined = false;
  bool is_never_inlined = false;
  bool is_packed = false;
  uint64_t alignment = 0;
  uint64_t lanes = 0;              // Of ext_vector_type.
  std::optional<uint64_t> unroll;  // 0 for "fully".
  std::optional<std::array<uint32_t, 3>> workgroup_size;
};

struct Function {
  const Token* name = nullptr;
  std::string code_name;
  Type result;
  std::vector<Parameter> parameters;
  Attributes attributes;
  bool is_keels = false;        // Of the library. If it has no body, CUDA or support.cuh has it.
  const Token* body = nullptr;  // Its opening brace.
  bool contracts = true;
  std::string code;  // Of the body, once that has been translated.
  // Each with a place that calls it. They are ordered as in the source, by their names' tokens.
  std::map<const Token*, std::pair<Function*, const Token*>> callees;
};

// The overloads that fit `arguments` at least as well as any other, by clang's rules. The arguments
// have been loaded.
std::vector<Function*> best_overloads(const std::vector<Function*>& overloads,
                                      const std::vector<Value>& arguments);

// Whether two declarations with these parameters are of one overload.
bool are_same_overload(const std::vector<Parameter>& a, const std::vector<Parameter>& b);

}  // namespace keel::compiler::without_clang
