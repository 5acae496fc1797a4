// The operations that find, read and write places.
#include <algorithm>
#include <bit>
#include <set>

#include "compiler/without_clang/operations.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

// C++ cannot copy a struct that is volatile, which these are there.
bool is_volatile_struct(const Type& type) {
  return type.qualifiers.is_volatile &&
         (type.kind == Type::kVector || type.kind == Type::kRecord || type.is_half());
}

Value as_place(Value value, const Type& type, bool is_place = true) {
  value.type = type;
  value.is_place = is_place;
  return value;
}

// Empty if it is no swizzle of a vector of `count`.
std::vector<uint64_t> lanes_named(View name, uint64_t count) {
  std::vector<uint64_t> lanes;
  if (name == "lo" || name == "hi" || name == "even" || name == "odd") {
    const uint64_t half = std::bit_ceil(count) / 2;
    for (uint64_t at = 0; at < half; ++at)
      lanes.push_back(name == "lo" ? at : name == "hi" ? half + at : 2 * at + (name == "odd"));
    return lanes;
  }
  const bool is_numbered = name[0] == 's' || name[0] == 'S';
  const View letters = is_numbered                                ? "0123456789abcdef"
                       : View("rgba").find(name[0]) != View::npos ? "rgba"
                                                                  : "xyzw";
  for (const char letter : name.substr(is_numbered)) {
    lanes.push_back(letters.find(static_cast<char>(is_numbered ? letter | 32 : letter)));
    if (lanes.back() >= count) return {};
  }
  return lanes.size() <= 4 || lanes.size() == 8 || lanes.size() == 16 ? lanes
                                                                      : std::vector<uint64_t>();
}

}  // namespace

Value Operations::load(Value value) const {
  if (value.function)
    refuse("expected a call of ", value.function->text, ", or it is not declared");
  if (value.type.kind == Type::kArray) {
    const Type pointer = pointer_to(*value.type.element);
    return make(pointer, concat("((", spelled(pointer), ')', value.code, ')'), {&value});
  }
  if (!value.is_place) return value;
  if (value.constant) return value_of(*value.constant);
  if (!value.type.is_complete() && value.type.kind != Type::kVoid)
    refuse(described(value.type), " is not defined");
  std::string code =
      is_volatile_struct(value.type) ? concat("keel::load(", value.code, ')') : value.code;
  if (!value.lanes.empty())
    code = concat("keel::pick<", base::join(value.lanes, ","), ">(", code, ')');
  Value loaded = make(value.type, std::move(code), {&value});
  loaded.has_effects |= value.type.qualifiers.is_volatile;
  return loaded;
}

Value Operations::address_of(const Value& place) const {
  if (!place.is_place || !place.lanes.empty()) refuse("this has no address");
  const Type pointer = pointer_to(place.type);
  return make(pointer, concat("((", spelled(pointer), ")&", place.code, ')'), {&place});
}

Value Operations::dereference(Value pointer) const {
  pointer = load(std::move(pointer));
  if (pointer.type.kind != Type::kPointer) refuse(described(pointer.type), " is not a pointer");
  return as_place(make(*pointer.type.element, concat("(*", pointer.code, ')'), {&pointer}),
                  *pointer.type.element);
}

Value Operations::subscript(Value base, Value index) const {
  if (base.type.is_integer()) std::swap(base, index);
  if (!base.lanes.empty()) base = load(std::move(base));
  if (base.type.kind != Type::kVector && base.type.kind != Type::kArray)
    return dereference(binary("+", std::move(base), std::move(index)));
  if (!index.type.is_integer()) refuse("an index cannot be ", described(index.type));
  index = convert(std::move(index), number_type(Type::kSigned, 8));
  const Type type = base.type.element->with(base.type.qualifiers);
  Value element =
      make(type, concat(base.code, base.type.kind == Type::kVector ? ".s[" : "[", index.code, ']'),
           {&base, &index});
  element.is_packed = base.is_packed;
  return as_place(std::move(element), type, base.is_place);
}

Value Operations::swizzle(Value base, View name) const {
  std::vector<uint64_t> lanes = lanes_named(name, base.type.count);
  if (lanes.empty()) refuse(described(base.type), " has no lanes named ", name);
  const Type lane = *base.type.element;
  if (!base.lanes.empty()) {
    // The fourth lane of three has no defined value.
    for (uint64_t& index : lanes)
      index = base.lanes[std::min<uint64_t>(index, base.lanes.size() - 1)];
    base.type = base.whole;
    base.lanes.clear();
  }
  if (lanes.size() == 1)
    return subscript(std::move(base), value_of(integer_constant(int_type(), lanes[0])));
  Value picked = make(base.type, base.code, {&base});
  picked.whole = base.type;
  picked.is_packed = base.is_packed;
  picked = as_place(std::move(picked), vector_of(lane, lanes.size()).with(base.type.qualifiers));
  picked.lanes = std::move(lanes);
  return base.is_place ? picked : load(std::move(picked));
}

Value Operations::member(Value base, View name) const {
  if (base.type.kind == Type::kVector) return swizzle(std::move(base), name);
  for (;;) {
    const Record* record = base.type.record;
    if (!record || !record->indices.contains(name))
      refuse(described(base.type), " has no member named ", name);
    const size_t index = record->indices.at(name);
    const Member& found = record->members[index];
    Value part = make(found.type, concat(base.code, ".m", index), {&base});
    part.is_packed = base.is_packed || record->is_packed;
    base = as_place(std::move(part), found.type.with(base.type.qualifiers), base.is_place);
    if (!found.is_anonymous) return base;
  }
}

Value Operations::temporary(const Type& type) {
  if (!in_function) refuse("this is not a constant");
  Value place{
      .type = type.unqualified(), .code = concat('t', temporary_count_++), .is_place = true};
  temporaries += concat(spelled(place.type), ' ', place.code, ';');
  return place;
}

Value Operations::pin_value(const Value& value, std::string& steps) {
  if (value.constant) return value;
  const auto keep = [&](const std::string& code) {
    std::string name = temporary(value.type).code;
    steps += concat(name, '=', code, ',');
    return name;
  };
  if (value.factors.empty()) return {.type = value.type, .code = keep(value.code)};
  const Strings factors = {keep(value.factors[0]), keep(value.factors[1])};
  return {.type = value.type,
          .code = concat('(', factors[0], '*', factors[1], ')'),
          .factors = factors};
}

Value Operations::pin_place(Value place, std::string& steps) {
  if (!place.has_effects) return place;
  const Type& type = place.lanes.empty() ? place.type : place.whole;
  const std::string pointer =
      pin_value({.type = pointer_to(type), .code = concat('&', place.code)}, steps).code;
  place.code = place.is_packed
                   ? concat("((keel::Misaligned<", spelled(type), ">*)", pointer, ")->value")
                   : concat("(*", pointer, ')');
  return place;
}

std::string Operations::store(const Value& place, const Value& value) {
  const auto store_one = [](const Type& type, const std::string& to, const std::string& from) {
    return is_volatile_struct(type) ? concat("keel::store(", to, ',', from, ')')
                                    : concat(to, '=', from);
  };
  if (place.lanes.empty()) return store_one(place.type, place.code, value.code);
  Strings stores;
  for (const uint64_t lane : place.lanes) {
    stores.push_back(store_one(place.type.element->with(place.type.qualifiers),
                               concat(place.code, ".s[", lane, ']'),
                               concat(value.code, ".s[", stores.size(), ']')));
  }
  return base::join(stores, ",");
}

Value Operations::assign(Value place, Value value) {
  const Qualifiers& qualifiers = place.type.qualifiers;
  if (!place.is_place || place.type.kind == Type::kArray || qualifiers.is_const ||
      qualifiers.space == Space::kConstant ||
      std::set(place.lanes.begin(), place.lanes.end()).size() != place.lanes.size())
    refuse("this cannot be assigned to");
  value = convert(std::move(value), place.type);
  Value result = make(place.type, "", {&place, &value});
  result.has_effects = true;
  if (place.lanes.empty() && !qualifiers.is_volatile) {
    result.code = concat('(', store(place, value), ')');
    return result;
  }
  std::string steps;
  value.factors.clear();
  value = pin_value(value, steps);
  if (!place.lanes.empty()) place = pin_place(std::move(place), steps);
  result.code = concat('(', steps, store(place, value), ',', value.code, ')');
  return result;
}

// The amount is computed first, since a call in it may change the place.
Value Operations::update(View operation, Value place, Value amount, bool gives_old) {
  amount = load(std::move(amount));
  Value result = make(place.type, "", {&place, &amount});
  result.has_effects = true;
  std::string steps;
  if (amount.has_effects) amount = pin_value(amount, steps);
  place = pin_place(std::move(place), steps);
  Value old = load(place);
  if (gives_old) old = pin_value(old, steps);
  steps += assign(std::move(place), binary(operation, old, std::move(amount))).code;
  result.code = concat('(', steps, gives_old ? ',' + old.code : "", ')');
  return result;
}

}  // namespace keel::compiler::without_clang
