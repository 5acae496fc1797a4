#include "compiler/glsl/tree.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "compiler/source.h"

namespace keel::compiler::glsl {
namespace {

// All that walks the tree recurses.
constexpr size_t kDeepestNode = 300;

}  // namespace

// Builds the nodes from the parser's events, so that the JSON, which is far larger, is never held
// as a document.
class Tree::Reader final : public nlohmann::json::json_sax_t {
 public:
  explicit Reader(Tree& tree) : tree_(tree) {}

  bool start_object(size_t) override {
    const bool is_filler = path_ == "array_filler";
    if (objects_.empty()) {
      objects_.push_back({&tree_.root, "", 0});
    } else if (is_filler || path_ == "inner") {
      const Object& parent = objects_.back();
      if (parent.depth > kDeepestNode)
        refuse(*parent.node, "code that is nested more than ", kDeepestNode, " deep");
      parent.node->has_filler |= is_filler;
      objects_.push_back({&parent.node->inner.emplace_back(), "", parent.depth + 1, path_});
    } else {
      objects_.push_back({objects_.back().node, path_ + '.', objects_.back().depth, path_});
    }
    return true;
  }

  bool end_object() override {
    path_ = std::move(objects_.back().outer_path);
    objects_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    (path_ = objects_.back().prefix) += name;
    return true;
  }

  bool string(std::string& text) override { return take(text); }
  bool boolean(bool value) override { return take(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return take(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return take(std::to_string(value)); }
  bool number_float(double, const std::string& text) override { return take(text); }
  bool null() override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_array(size_t) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    base::fail(KEEL_ERROR_INTERNAL, "cannot read clang's syntax tree: ", error.what());
  }

 private:
  // A JSON object that is open: a node, or an attribute of one.
  struct Object {
    Node* node;
    std::string prefix;  // Of its members' paths.
    size_t depth;
    std::string outer_path;
  };

  bool at(auto... paths) const { return ((path_ == std::string_view(paths)) || ...); }

  // The field for the text at this path, or null. A type's spelling without typedefs is preferred.
  std::string_view* text_field(Node& node) const {
    if (at("kind")) return &node.kind;
    if (at("id")) return &node.id;
    if (at("value")) return &node.value;
    if (at("opcode", "castKind", "tagUsed")) return &node.operation;
    if (at("name", "referencedDecl.name", "field.name", "ownedTagDecl.name", "decl.name"))
      return &node.name;
    if (at("referencedMemberDecl", "previousDecl", "referencedDecl.id", "field.id",
           "ownedTagDecl.id", "decl.id"))
      return &node.target;
    if (at("type.desugaredQualType") || (at("type.qualType") && node.type_name.empty()))
      return &node.type_name;
    if (at("argType.desugaredQualType", "computeResultType.desugaredQualType") ||
        (at("argType.qualType", "computeResultType.qualType") && node.operand_type_name.empty()))
      return &node.operand_type_name;
    return nullptr;
  }

  bool take(const std::string& text) {
    if (objects_.empty()) return true;
    Node& node = *objects_.back().node;
    if (std::string_view* field = text_field(node)) *field = *tree_.texts_.insert(text).first;
    if (at("type.qualType", "argType.qualType"))
      node.written_type_name = *tree_.texts_.insert(text).first;
    if (at("range.begin.offset")) node.first_offset = std::stoull(text);
    if (at("range.end.offset")) node.last_offset = std::stoull(text);
    node.is_arrow |= at("isArrow") && text == "true";
    node.is_postfix |= at("isPostfix") && text == "true";
    node.is_bit_field |= at("isBitfield");
    node.is_definition |= at("completeDefinition");
    node.has_initializer |= at("init");
    node.forbids_contraction |= at("fpoptions.FPContractMode") && text == "0";
    return true;
  }

  Tree& tree_;
  std::vector<Object> objects_;
  std::string path_;  // From the current node to the current member, such as "range.begin.offset".
};

Tree::Tree(std::string_view json) {
  Reader reader(*this);
  nlohmann::json::sax_parse(json, &reader);
}

std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_word_character));
  text.remove_prefix(word.size());
  return word;
}

uint64_t number_in(std::string_view text) {
  uint64_t number = 0;
  const bool negative = text.starts_with('-');
  std::from_chars(text.begin() + negative, text.end(), number);
  return negative ? 0 - number : number;
}

// Clang spells the literal as C would, with letters or three octal digits for the escapes.
std::string string_bytes(const Node& literal) {
  if (!literal.value.starts_with('"')) refuse(literal, "a wide string");
  const std::string_view text = literal.value.substr(1, literal.value.size() - 2);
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

}  // namespace keel::compiler::glsl
