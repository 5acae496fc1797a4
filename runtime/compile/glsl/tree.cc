#include "runtime/compile/glsl/tree.h"

#include <algorithm>
#include <charconv>

namespace keel::compile::glsl {
namespace {

// All that walks the tree recurses, perhaps on a small stack.
constexpr int kDeepest = 300;

class Reader {
 public:
  explicit Reader(std::string_view json) : rest_(json) {}

  void read_node(Node& node, int depth) {
    read_object([&](std::string_view key) {
      if (key != "inner" && key != "array_filler") return read_attribute(node, key);
      if (depth > kDeepest) refuse(node, "code that is nested more than ", kDeepest, " deep");
      node.has_filler |= key == "array_filler";
      expect('[');
      while (!accept(']')) read_node(node.inner.emplace_back(), depth + 1);
    });
  }

 private:
  // Commas and colons tell nothing that the order does not.
  char peek() {
    size_t at = 0;
    while (at < rest_.size() && (rest_[at] <= ' ' || rest_[at] == ',' || rest_[at] == ':')) ++at;
    rest_.remove_prefix(at);
    if (rest_.empty()) base::fail(KEEL_ERROR_INTERNAL, "clang's syntax tree is cut short");
    return rest_[0];
  }

  bool accept(char mark) {
    if (peek() != mark) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char mark) {
    if (!accept(mark)) base::fail(KEEL_ERROR_INTERNAL, "clang's syntax tree has an unknown form");
  }

  // A string without its quotes, a number or a word. Skips anything else.
  std::string_view read_value() {
    if (const char closer = accept('{') ? '}' : accept('[') ? ']' : '\0') {
      while (!accept(closer)) read_value();
      return {};
    }
    const bool quoted = accept('"');
    size_t end = quoted ? 0 : rest_.find_first_of(" ,\n]}", 1);
    while (end < rest_.size() && quoted && rest_[end] != '"') end += rest_[end] == '\\' ? 2 : 1;
    const std::string_view value = rest_.substr(0, end);
    rest_.remove_prefix(std::min(value.size() + quoted, rest_.size()));
    return value;
  }

  void read_object(const auto& read_member) {
    expect('{');
    while (!accept('}')) read_member(read_value());
  }

  // The value of the first of two keys that an object has.
  std::string_view read_member(std::string_view best, std::string_view second = "") {
    std::string_view found;
    read_object([&](std::string_view key) {
      const std::string_view value = read_value();
      if (key == best || (key == second && found.empty())) found = value;
    });
    return found;
  }

  void read_range(Node& node) {
    read_object([&](std::string_view key) {
      const std::string_view offset = read_member("offset");
      std::from_chars(offset.begin(), offset.end(),
                      key == "begin" ? node.first_offset : node.last_offset);
    });
  }

  void read_attribute(Node& node, std::string_view key) {
    if (key == "range") return read_range(node);
    if (key == "type" || key == "argType" || key == "computeResultType") {
      (key == "type" ? node.type_name : node.operand_type_name) =
          read_member("desugaredQualType", "qualType");
    } else if (key == "referencedDecl" || key == "field" || key == "ownedTagDecl") {
      read_object([&](std::string_view inner) {
        const std::string_view value = read_value();
        if (inner == "id") node.target = value;
        if (inner == "name") node.name = value;
      });
    } else if (key == "fpoptions") {
      node.forbids_contraction = read_member("FPContractMode") == "0";
    } else {
      const std::string_view value = read_value();
      if (key == "kind") node.kind = value;
      if (key == "id") node.id = value;
      if (key == "name") node.name = value;
      if (key == "opcode" || key == "castKind" || key == "tagUsed") node.operation = value;
      if (key == "value") node.value = value;
      if (key == "referencedMemberDecl" || key == "previousDecl") node.target = value;
      node.is_arrow |= key == "isArrow" && value == "true";
      node.is_postfix |= key == "isPostfix" && value == "true";
      node.is_bit_field |= key == "isBitfield";
      node.is_definition |= key == "completeDefinition";
      node.has_initializer |= key == "init";
    }
  }

  std::string_view rest_;
};

// Undoes the escapes that JSON and C share, and C's octal ones.
std::string unescape(std::string_view text) {
  constexpr std::string_view kLetters = "abfnrtv";
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\' || at + 1 == text.size()) {
      bytes += text[at];
      continue;
    }
    ++at;
    if (text[at] >= '0' && text[at] <= '3') {
      const std::string_view digits = text.substr(at, 3);
      uint8_t byte = 0;
      at += std::from_chars(digits.begin(), digits.end(), byte, 8).ptr - digits.begin() - 1;
      bytes += static_cast<char>(byte);
    } else {
      const size_t letter = kLetters.find(text[at]);
      bytes += letter == std::string_view::npos ? text[at] : "\a\b\f\n\r\t\v"[letter];
    }
  }
  return bytes;
}

}  // namespace

Node read_tree(std::string_view json) {
  Node root;
  Reader(json).read_node(root, 0);
  return root;
}

std::string string_bytes(const Node& literal) {
  const std::string quoted = unescape(literal.value);
  if (!quoted.starts_with('"')) refuse(literal, "a wide string");
  return unescape(std::string_view(quoted).substr(1, quoted.size() - 2));
}

}  // namespace keel::compile::glsl
