// Initializers. C lets a list leave out braces and name its elements in any order. They are
// gathered here, and written in order with all their braces.
#include "compiler/without_clang/translator.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

// The elements before it are written out.
constexpr uint64_t kHighestDesignator = 1 << 20;

bool is_aggregate(const Type& type) {
  return type.kind == Type::kArray || type.kind == Type::kRecord;
}

bool is_text(const Type& type) {
  return type.kind == Type::kArray && type.element->is_integer() && type.element->bytes == 1;
}

uint64_t part_count(const Type& type) {
  return type.kind == Type::kArray ? type.count : type.record->members.size();
}

const Type& part_type(const Type& type, uint64_t index) {
  return type.kind == Type::kArray ? *type.element : type.record->members[index].type;
}

// Whether the value is for all of the type, and not for its first part.
bool fills(const Value& value, const Type& type) {
  return !is_aggregate(type) ||
         (is_text(type) ? value.text.has_value() : type.record && value.type.record == type.record);
}

}  // namespace

void Translator::set(const Type& type, Initializer& result, Value value) {
  result = {};
  if (value.text && is_text(type)) {
    const std::string bytes = *value.text + '\0';
    for (uint64_t index = 0; index < bytes.size() && index < type.count; ++index)
      result.parts[index].code = spelled(integer_constant(*type.element, bytes[index]));
    return;
  }
  value = at(token_[-1]).convert(std::move(value), type);
  if (value.has_effects && !operations_.in_function) refuse(token_[-1], "this is not a constant");
  result.code = std::move(value.code);
  if (type.is_number()) result.constant = value.constant;
}

// The part that the cursor is at. A union has only the member that was given last.
Translator::Cursor Translator::enter(const Cursor& cursor) {
  Initializer& whole = *cursor.initializer;
  if (!whole.code.empty())
    refuse(*token_, "without clang, a part of a value that is already given cannot be replaced");
  if (cursor.type->record && cursor.type->record->is_union && !whole.parts.contains(cursor.index))
    whole.parts.clear();
  return {&part_type(*cursor.type, cursor.index), &whole.parts[cursor.index]};
}

void Translator::designate(std::vector<Cursor>& path) {
  path.resize(1);
  for (;; path.push_back(enter(path.back()))) {
    const Token& mark = take();
    const Type& type = *path.back().type;
    if (type.kind != (mark.text == "[" ? Type::kArray : Type::kRecord))
      refuse(mark, described(type), " has no such part");
    if (mark.text == "[") {
      path.back().index = count(std::min(type.count - 1, kHighestDesignator));
      expect("]");
    } else {
      for (const Token& name = take_name();; path.push_back(enter(path.back()))) {
        const Record& record = *path.back().type->record;
        if (!record.indices.contains(name.text))
          refuse(name, record.name, " has no member named ", name.text);
        path.back().index = record.indices.at(name.text);
        if (!record.members[path.back().index].is_anonymous) break;
      }
    }
    if (token_->text != "[" && token_->text != ".") return expect("=");
  }
}

void Translator::braced_list(const Type& type, Initializer& result) {
  const Nesting nesting(depth_, *token_);
  const Token& brace = take();
  result = {};
  if (accept("}")) return;
  if (!is_aggregate(type) ||
      (is_text(type) && token_->kind == Token::kString && token_[1].text != "[")) {
    std::vector<Value> parts;
    do {
      parts.push_back(assignment());
    } while (accept(",") && token_->text != "}");
    const bool is_vector = type.kind == Type::kVector;
    if (parts.size() == 1 ? is_vector && parts[0].type.kind != Type::kVector : !is_vector)
      refuse(brace, described(type), " cannot be initialized from ", parts.size(), " values");
    set(type, result,
        is_vector ? at(brace).vector_literal(type, std::move(parts)) : std::move(parts[0]));
    return expect("}");
  }
  std::vector<Cursor> path = {{&type, &result}};
  do {
    if (token_->text == "[" || token_->text == ".") designate(path);
    if (path.back().index >= part_count(*path.back().type))
      refuse(*token_, "too many values for ", described(type));
    Cursor part = enter(path.back());
    if (token_->text == "{") {
      braced_list(*part.type, *part.initializer);
    } else {
      Value value = assignment();
      while (!fills(value, *part.type)) part = enter(path.emplace_back(part));
      set(*part.type, *part.initializer, std::move(value));
    }
    for (;; path.pop_back()) {
      Cursor& cursor = path.back();
      const uint64_t end = part_count(*cursor.type);
      cursor.index = cursor.type->record && cursor.type->record->is_union ? end : cursor.index + 1;
      if (cursor.index < end || path.size() == 1) break;
    }
  } while (accept(",") && token_->text != "}");
  expect("}");
}

std::string Translator::spell(const Type& type, const Initializer& initializer) {
  const Nesting nesting(depth_, *token_);
  if (!initializer.code.empty()) return initializer.code;
  std::string code = "{";
  uint64_t next = 0;
  for (const auto& [index, part] : initializer.parts) {
    for (; type.kind == Type::kArray && next < index; ++next) code += "{},";
    ++next;
    code += concat(type.kind == Type::kRecord ? concat(".m", index, '=') : "",
                   spell(part_type(type, index), part), ',');
  }
  return code + '}';
}

std::string Translator::initializer(Type& type, std::optional<Constant>* constant) {
  if (!type.is_complete() && type.kind != Type::kArray)
    refuse(*token_, described(type), " is not defined");
  Initializer result;
  token_->text == "{" ? braced_list(type, result) : set(type, result, assignment());
  if (type.kind == Type::kArray && type.count == Type::kOpen && !result.parts.empty())
    type.count = result.parts.rbegin()->first + 1;
  if (constant) *constant = result.constant;
  return spell(type, result);
}

}  // namespace keel::compiler::without_clang
