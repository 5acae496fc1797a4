// Clang's syntax tree, read from its JSON dump.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/failure.h"

namespace keel::compiler::glsl {

struct Type;

// Its texts belong to its Tree.
struct Node {
  const Node& operator[](size_t index) const { return inner.at(index); }
  // Without parentheses.
  const Node& bare() const { return kind == "ParenExpr" ? inner.at(0).bare() : *this; }

  std::string_view kind;  // Empty for a part of a statement that is left out.
  std::string_view id;
  std::string_view name;       // Also of what it refers to.
  std::string_view operation;  // An operator, a kind of cast, or "struct" or "union".
  std::string_view value;
  std::string_view target;             // The id of what it refers to.
  std::string_view type_name;          // Without a typedef at the top.
  std::string_view written_type_name;  // As the source has it, also of what sizeof measures.
  std::string_view operand_type_name;  // What sizeof measures, or `+=` computes in.
  const Type* type = nullptr;
  const Type* operand_type = nullptr;
  size_t first_offset = 0;  // Of its first and last tokens in the preprocessed source.
  size_t last_offset = 0;
  bool is_arrow = false;
  bool is_postfix = false;
  bool is_bit_field = false;
  bool is_definition = false;
  bool has_initializer = false;
  bool has_filler = false;  // The first of `inner` stands for the elements that are left out.
  bool forbids_contraction = false;
  std::vector<Node> inner;
};

class Tree {
 public:
  explicit Tree(std::string_view json);
  Tree(const Tree&) = delete;

  Node root;

 private:
  class Reader;

  std::unordered_set<std::string> texts_;
};

// Removes the spaces and the identifier that `text` starts with, and gives the identifier.
std::string_view take_word(std::string_view& text);
// The whole number that `text` starts with. A negative one wraps round.
uint64_t number_in(std::string_view text);

// The bytes of a string literal, without the final zero.
std::string string_bytes(const Node& literal);

// Thrown for what is outside the subset.
struct Refusal {
  size_t offset;
  std::string construct;
};

[[noreturn]] void refuse(const Node& node, const auto&... construct) {
  throw Refusal{node.first_offset, base::concat(construct...)};
}

}  // namespace keel::compiler::glsl
