// The operations that compute a value. For those on places, see places.cc.
#include "compiler/without_clang/operations.h"

#include <algorithm>

namespace keel::compiler::without_clang {
namespace {

using base::concat;

// NVRTC recurses through an expression, and its code is copied once for each operation around it.
constexpr uint32_t kDeepestExpression = 5000;

// What comparing two vectors gives.
Type mask_type(const Type& vector) {
  return vector_of(number_type(Type::kSigned, vector.element->bytes), vector.count);
}

bool takes_only_integers(View operation) {
  return is_shift(operation) || operation == "%" || operation == "&" || operation == "|" ||
         operation == "^";
}

}  // namespace

Value value_of(const Constant& constant) {
  return {.type = constant.type, .code = spelled(constant), .constant = constant};
}

void Operations::depend(Value& result, const Value& operand) const {
  result.has_effects |= operand.has_effects;
  result.depth = std::max(result.depth, operand.depth + 1);
  if (result.depth > kDeepestExpression)
    refuse("without clang, an expression may be only ", kDeepestExpression, " operations deep");
}

Value Operations::make(const Type& type, std::string code,
                       std::initializer_list<const Value*> operands) const {
  Value result{.type = type.unqualified(), .code = std::move(code)};
  for (const Value* operand : operands) depend(result, *operand);
  return result;
}

Value Operations::convert_scalar(Value value, const Type& to) const {
  const Type& from = value.type;
  if (are_alike(from, to)) {
    // Pointers that are alike may differ in `volatile`.
    if (to.kind != Type::kPointer || spelled(from) == spelled(to.unqualified())) {
      value.type = to.unqualified();
      return value;
    }
  }
  const bool has_pointer = from.kind == Type::kPointer || to.kind == Type::kPointer;
  if (!from.is_scalar() || !to.is_scalar() ||
      (has_pointer && (from.kind == Type::kReal || to.kind == Type::kReal)))
    refuse("cannot convert ", described(from), " to ", described(to));
  if (value.constant && !has_pointer) {
    if (const auto constant = converted(*value.constant, to)) return value_of(*constant);
  }
  std::string code = from.is_half() ? concat("keel::widen(", value.code, ')') : value.code;
  if (from.kind == Type::kPointer && to.is_integer()) code = concat("(unsigned long)", code);
  if (from.is_integer() && to.kind == Type::kPointer) code = concat("(long)", code);
  // An integer that a float would round is beyond every half.
  if (to.is_half() && from.is_integer()) code = concat("(float)", code);
  Value result = make(to,
                      to.is_half() ? concat("keel::narrow(", code, ')')
                                   : concat("((", spelled(to.unqualified()), ')', code, ')'),
                      {&value});
  if (to.kind == Type::kPointer && value.constant && !value.constant->is_true())
    result.constant = value.constant;
  return result;
}

Value Operations::cast(Value value, const Type& to) const {
  value = load(std::move(value));
  if (to.kind == Type::kVoid) return make(to, concat("((void)", value.code, ')'), {&value});
  if (to.kind != Type::kVector || !value.type.is_number())
    return convert_scalar(std::move(value), to);
  // In a vector of integers, true has all bits set.
  if (value.type.kind == Type::kBool && to.element->is_integer())
    value = unary("-", std::move(value));
  value = convert_scalar(std::move(value), *to.element);
  return make(to, concat("keel::splat<", to.count, ">(", value.code, ')'), {&value});
}

Value Operations::convert(Value value, const Type& to) const {
  value = load(std::move(value));
  if (to.kind == Type::kPointer && value.type.is_integer() &&
      !(value.constant && !value.constant->is_true()))
    refuse("converting an integer to a pointer needs a cast");
  if (value.type.kind == Type::kPointer && to.is_integer() && to.kind != Type::kBool)
    refuse("converting a pointer to an integer needs a cast");
  if (value.type.kind == Type::kPointer && to.kind == Type::kPointer) {
    const Space from = value.type.element->qualifiers.space;
    const Space wanted = to.element->qualifiers.space;
    if (from != wanted && from != Space::kAny && wanted != Space::kAny)
      refuse("converting ", described(value.type), " to ", described(to),
             " changes the address space");
  }
  return cast(std::move(value), to);
}

Value Operations::truth(Value value) const { return cast(std::move(value), bool_type()); }

Integer Operations::integer(Value value) const {
  value = load(std::move(value));
  if (!value.constant || !value.type.is_integer()) refuse("expected a constant integer");
  return value.constant->integer;
}

Value Operations::unary(View operation, Value operand) const {
  operand = load(std::move(operand));
  const Type lane = operand.type.lane();
  const bool is_vector = operand.type.kind == Type::kVector;
  if (operation == "!") {
    if (!is_vector) operand = truth(std::move(operand));
    return binary("==", std::move(operand), value_of(integer_constant(int_type(), 0)));
  }
  if (operation == "~" ? !lane.is_integer() : !lane.is_number())
    refuse(operation, " cannot take ", described(operand.type));
  const Type type = promoted(operand.type);
  operand = convert(std::move(operand), type);
  if (operation == "+") return operand;
  if (operand.constant) {
    const Constant& constant = *operand.constant;
    if (type.kind == Type::kReal) return value_of({.type = type, .real = -constant.real});
    return value_of(*folded("-", integer_constant(type, operation == "~" ? -1 : 0), constant));
  }
  Value result = make(type, concat('(', operation, operand.code, ')'), {&operand});
  if (!operand.factors.empty())
    result.factors = {concat("(-", operand.factors[0], ')'), operand.factors[1]};
  return result;
}

// Both have one type, except in a shift of scalars. NVRTC is told to fuse nothing, so a product
// and a sum are fused just where clang does it: within one expression.
Value Operations::arithmetic(View operation, const Value& left, const Value& right) const {
  const Type& type = left.type;
  if (left.constant && right.constant) {
    if (const auto constant = folded(operation, *left.constant, *right.constant))
      return value_of(*constant);
  }
  std::string code = concat('(', left.code, ' ', operation, ' ', right.code, ')');
  if (is_comparison(operation)) {
    if (type.kind == Type::kVector) return make(mask_type(type), std::move(code), {&left, &right});
    return make(int_type(), concat("((int)", code, ')'), {&left, &right});
  }
  if (operation == "+" || operation == "-") {
    const View sign = operation == "-" ? "-" : "";
    if (!left.factors.empty()) {
      code =
          concat("keel::fused(", left.factors[0], ',', left.factors[1], ',', sign, right.code, ')');
    } else if (!right.factors.empty()) {
      code = concat("keel::add_product(", left.code, ',', sign, right.factors[0], ',',
                    right.factors[1], ')');
    }
  }
  Value result = make(type, std::move(code), {&left, &right});
  if (operation == "*" && contracts && in_function && type.lane().kind == Type::kReal &&
      !type.lane().is_half())
    result.factors = {left.code, right.code};
  return result;
}

Value Operations::logical(View operation, Value left, Value right) const {
  left = truth(std::move(left));
  right = truth(std::move(right));
  if (!left.constant)
    return make(int_type(), concat("((int)(", left.code, operation, right.code, "))"),
                {&left, &right});
  return convert(
      left.constant->is_true() == (operation == "||") ? std::move(left) : std::move(right),
      int_type());
}

Value Operations::with_vectors(View operation, Value left, Value right) const {
  const Type type = left.type.kind == Type::kVector ? left.type : right.type;
  const bool has_reals =
      left.type.lane().kind == Type::kReal || right.type.lane().kind == Type::kReal;
  if ((has_reals && (takes_only_integers(operation) || type.element->is_integer())) ||
      (is_shift(operation) && left.type.kind != Type::kVector))
    refuse(operation, " cannot take ", described(left.type), " and ", described(right.type));
  if (is_shift(operation) && right.type.kind == Type::kVector && right.type.count == type.count)
    right = make(type, concat("keel::convert<", spelled(*type.element), ">(", right.code, ')'),
                 {&right});
  for (Value* operand : {&left, &right}) {
    if (operand->type.kind != Type::kVector) *operand = convert(std::move(*operand), *type.element);
    *operand = convert(std::move(*operand), type);
  }
  return arithmetic(operation, left, right);
}

Value Operations::with_pointers(View operation, Value left, Value right) const {
  const Type bytes = pointer_to(number_type(Type::kSigned, 1));
  const Type offset = number_type(Type::kSigned, 8);
  if (is_comparison(operation)) {
    left = cast(std::move(left), bytes);
    right = cast(std::move(right), bytes);
    left.constant.reset();
    return arithmetic(operation, left, right);
  }
  if (operation == "+" && right.type.kind == Type::kPointer) std::swap(left, right);
  const Type type = left.type;
  const bool is_distance = operation == "-" && right.type.kind == Type::kPointer;
  if ((operation != "+" && operation != "-") || type.kind != Type::kPointer ||
      (is_distance ? !are_alike(type, right.type) : !right.type.is_integer()))
    refuse(operation, " cannot take ", described(left.type), " and ", described(right.type));
  const Type stepped = type.element->kind == Type::kVoid ? bytes : type;
  left = cast(std::move(left), stepped);
  right = cast(std::move(right), is_distance ? stepped : offset);
  Value result = make(is_distance ? offset : stepped,
                      concat('(', left.code, operation, right.code, ')'), {&left, &right});
  return is_distance ? result : cast(std::move(result), type);
}

Value Operations::binary(View operation, Value left, Value right) const {
  left = load(std::move(left));
  right = load(std::move(right));
  const bool has_vector = left.type.kind == Type::kVector || right.type.kind == Type::kVector;
  if (operation == "&&" || operation == "||") {
    if (!has_vector) return logical(operation, std::move(left), std::move(right));
    const Value zero = value_of(integer_constant(int_type(), 0));
    const Type type = left.type.kind == Type::kVector ? left.type : right.type;
    const auto mask = [&](Value& side) {
      return binary("!=", convert(std::move(side), type), zero);
    };
    return with_vectors(operation.substr(1), mask(left), mask(right));
  }
  if (has_vector) return with_vectors(operation, std::move(left), std::move(right));
  if (left.type.kind == Type::kPointer || right.type.kind == Type::kPointer)
    return with_pointers(operation, std::move(left), std::move(right));
  for (const Value* operand : {&left, &right}) {
    if (takes_only_integers(operation) ? !operand->type.is_integer() : !operand->type.is_number())
      refuse(operation, " cannot take ", described(left.type), " and ", described(right.type));
  }
  const Type type = is_shift(operation) ? promoted(left.type) : common_type(left.type, right.type);
  // Only the count's low bits are used.
  if (is_shift(operation))
    right = binary("&", convert(std::move(right), int_type()),
                   value_of(integer_constant(int_type(), 8 * type.bytes - 1)));
  if (!is_shift(operation)) right = convert(std::move(right), type);
  return arithmetic(operation, convert(std::move(left), type), right);
}

// Both sides are evaluated, and the top bit of each of the test's lanes chooses.
Value Operations::select_lanes(const Value& test, Value yes, Value no) const {
  const Type& first = yes.type;
  const Type& second = no.type;
  const Type lane =
      first.kind == Type::kVector || are_alike(first, second) ? first.lane()
      : second.kind == Type::kVector                          ? second.lane()
      : std::max(first.bytes, second.bytes) < 4 && first.is_integer() && second.is_integer()
          ? std::ranges::max(
                first, second, {}, [](const Type& it) { return std::pair(it.bytes, it.kind); })
          : common_type(first, second);
  if (!test.type.element->is_integer() || !lane.is_number() ||
      lane.bytes != test.type.element->bytes)
    refuse("?: cannot choose ", described(lane), " by ", described(test.type));
  const Type type = vector_of(lane, test.type.count);
  yes = convert(std::move(yes), type);
  no = convert(std::move(no), type);
  return make(type, concat("keel::choose(", test.code, ',', yes.code, ',', no.code, ')'),
              {&test, &yes, &no});
}

Value Operations::conditional(Value test, Value yes, Value no) const {
  test = load(std::move(test));
  yes = load(std::move(yes));
  no = load(std::move(no));
  if (test.type.kind == Type::kVector) return select_lanes(test, std::move(yes), std::move(no));
  test = truth(std::move(test));
  // The side whose type the result has. A null pointer takes that of the other side.
  const auto claim = [](const Value& side) {
    if (side.type.kind == Type::kPointer)
      return side.constant ? 1 : side.type.element->kind == Type::kVoid ? 3 : 2;
    return side.type.kind == Type::kVoid ? 4 : side.type.is_number() ? 0 : 2;
  };
  Type type = claim(no) > claim(yes) ? no.type : yes.type;
  if (type.is_number()) type = common_type(yes.type, no.type);
  if (yes.type.kind == Type::kPointer && no.type.kind == Type::kPointer)
    type = pointer_to(type.element->with({.is_volatile = yes.type.element->qualifiers.is_volatile ||
                                                         no.type.element->qualifiers.is_volatile}));
  yes = convert(std::move(yes), type);
  no = convert(std::move(no), type);
  if (test.constant) {
    yes.factors = no.factors = {};
    return test.constant->is_true() ? yes : no;
  }
  return make(type, concat('(', test.code, '?', yes.code, ':', no.code, ')'), {&test, &yes, &no});
}

Value Operations::sequence(Value first, Value second) const {
  first = load(std::move(first));
  second = load(std::move(second));
  return make(second.type, concat("((void)", first.code, ',', second.code, ')'), {&first, &second});
}

Value Operations::vector_literal(const Type& type, std::vector<Value> parts) const {
  Value result{.type = type.unqualified()};
  Strings codes;
  uint64_t count = 0;
  for (Value& part : parts) {
    part = load(std::move(part));
    const bool is_vector = part.type.kind == Type::kVector;
    const Type wanted = is_vector ? vector_of(*type.element, part.type.count) : *type.element;
    part = convert(std::move(part), wanted);
    count += is_vector ? part.type.count : 1;
    codes.push_back(part.code);
    depend(result, part);
  }
  if (count == 1) return cast(std::move(parts[0]), type);
  if (count != type.count)
    refuse(described(type), " has ", type.count, " lanes, and is given ", count);
  const std::string list = base::join(codes, ",");
  result.code = count == parts.size()
                    ? concat('(', spelled(result.type), "{{", list, "}})")
                    : concat("keel::join<", spelled(result.type), ">(", list, ')');
  return result;
}

Value Operations::reinterpret(Value value, const Type& to) const {
  value = load(std::move(value));
  if (value.type.kind == Type::kPointer) value = cast(std::move(value), size_type());
  if (!value.type.lane().is_number() || !to.lane().is_number() || value.type.size() != to.size())
    refuse("cannot take the bits of ", described(value.type), " for ", described(to));
  if (value.constant && to.is_number()) {
    if (const auto constant = reinterpreted(*value.constant, to)) return value_of(*constant);
  }
  return make(to, concat("keel::as<", spelled(to.unqualified()), ">(", value.code, ')'), {&value});
}

}  // namespace keel::compiler::without_clang
