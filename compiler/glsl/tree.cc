#include "compiler/glsl/tree.h"

#include <charconv>
#include <nlohmann/json.hpp>

namespace keel::compiler::glsl {
namespace {

using Json = nlohmann::json;

// All that walks the tree recurses, perhaps on a small stack.
constexpr int kDeepest = 300;

// Null if it is absent.
const Json& member(const Json& object, const char* key) {
  static const auto* const kAbsent = new Json;
  const auto found = object.find(key);
  return found == object.end() ? *kAbsent : *found;
}

// The first of the members that is present.
const Json& member(const Json& object, const char* key, auto... others) {
  const Json& found = member(object, key);
  return found.is_null() ? member(object, others...) : found;
}

size_t offset_of(const Json& node, const char* end) {
  const Json& offset = member(member(member(node, "range"), end), "offset");
  return offset.is_number() ? offset.get<size_t>() : 0;
}

}  // namespace

class Tree::Reader {
 public:
  explicit Reader(Tree& tree) : tree_(tree) {}

  void read(const Json& json, Node& node, int depth) {
    read_attributes(json, node);
    for (const char* key : {"array_filler", "inner"}) {
      const Json& children = member(json, key);
      if (children.empty()) continue;
      if (depth > kDeepest) refuse(node, "code that is nested more than ", kDeepest, " deep");
      for (const Json& child : children) read(child, node.inner.emplace_back(), depth + 1);
    }
  }

 private:
  // A string, or the spelling of a number or a boolean.
  std::string_view text(const Json& value) {
    if (value.is_null()) return {};
    return *tree_.texts_.insert(value.is_string() ? value.get<std::string>() : value.dump()).first;
  }

  std::string_view type_name(const Json& type) {
    return text(member(type, "desugaredQualType", "qualType"));
  }

  void read_attributes(const Json& json, Node& node) {
    const Json& referenced = member(json, "referencedDecl", "field", "ownedTagDecl");
    const bool refers = referenced.is_object();
    node.kind = text(member(json, "kind"));
    node.id = text(member(json, "id"));
    node.name = text(member(refers ? referenced : json, "name"));
    node.operation = text(member(json, "opcode", "castKind", "tagUsed"));
    node.value = text(member(json, "value"));
    node.target = text(refers ? member(referenced, "id")
                              : member(json, "referencedMemberDecl", "previousDecl"));
    node.type_name = type_name(member(json, "type"));
    node.operand_type_name = type_name(member(json, "argType", "computeResultType"));
    node.first_offset = offset_of(json, "begin");
    node.last_offset = offset_of(json, "end");
    node.is_arrow = text(member(json, "isArrow")) == "true";
    node.is_postfix = text(member(json, "isPostfix")) == "true";
    node.is_bit_field = json.contains("isBitfield");
    node.is_definition = json.contains("completeDefinition");
    node.has_initializer = json.contains("init");
    node.has_filler = json.contains("array_filler");
    node.forbids_contraction = text(member(member(json, "fpoptions"), "FPContractMode")) == "0";
  }

  Tree& tree_;
};

Tree::Tree(std::string_view json) {
  const Json parsed = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (parsed.is_discarded()) base::fail(KEEL_ERROR_INTERNAL, "clang's syntax tree is not JSON");
  Reader(*this).read(parsed, root, 0);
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
