// Expressions. Each is written as statements, in C's order, and gives the names of its results.
#include <algorithm>
#include <bit>

#include "compiler/glsl/translator.h"

namespace keel::compiler::glsl {
namespace {

using base::concat;

// Values are lists of scalars, so copying a large struct makes a large shader.
constexpr uint64_t kLargestValue = 4096;

const Type& address_type() { return scalar_type(Type::kUnsigned, 8); }

bool is_comparison(std::string_view operation) {
  return operation == "==" || operation == "!=" || operation == "<" || operation == "<=" ||
         operation == ">" || operation == ">=";
}

// A true lane of a vector has all bits set.
std::string truth(const std::string& test, const Type& result) {
  return concat(result.kind == Type::kVector ? "-int(" : "int(", test, ')');
}

uint64_t stride_of(const Node& pointer) {
  const Type& element = *type_of(pointer).element;
  if (element.kind == Type::kRefused) refuse(pointer, element.refusal);
  return element.size;
}

}  // namespace

Value Translator::value(const Node& expression) {
  const Node& node = expression.bare();
  const std::string_view kind = node.kind;
  const Nesting nesting(*this, node);
  const Type& type = type_of(node);
  if (type.size > kLargestValue) refuse(node, "a copy of more than ", kLargestValue, " bytes");
  if (const std::optional<Number> number = program_.evaluate(node)) return {literal(*number, type)};
  if (kind == "ImplicitCastExpr" || kind == "CStyleCastExpr") return cast(node);
  if (kind == "UnaryOperator" && node.operation != "*") return unary(node);
  if (kind == "BinaryOperator") return binary(node);
  if (kind == "CompoundAssignOperator") return compound_assignment(node);
  if (kind == "ConditionalOperator") return conditional(node);
  if (kind == "CallExpr") return call(node);
  if (kind == "StmtExpr") return statement_expression(node);
  if (kind == "ConstantExpr") return value(node[0]);
  if (kind == "AsTypeExpr") return reinterpreted(value(node[0]), type_of(node[0]), type);
  if (kind == "InitListExpr" || kind == "ImplicitValueInitExpr") {
    Value lanes;
    for (const Node& part : node.inner) {
      for (std::string& lane : value(part)) lanes.push_back(std::move(lane));
    }
    lanes.resize(type.lanes(), literal({}, type.lane()));
    return lanes;
  }
  if (kind == "CompoundLiteralExpr" && !type.is_aggregate()) return value(node[0]);
  return shader_.load(place(node));
}

// Every name in the shader is its own, so the statements need no block, and the result stays
// visible.
Value Translator::statement_expression(const Node& node) {
  const Node* last = node.type->kind == Type::kVoid ? nullptr : result_of(node);
  for (const Node& child : node[0].inner) {
    if (&child == last || (child.kind == "LabelStmt" && &child[0] == last)) return value(*last);
    statement(child);
  }
  return {};
}

std::string Translator::condition(const Node& expression) {
  return is_true(value(expression).at(0), type_of(expression));
}

// An array is indexed where it is, which spares it an address.
Place Translator::pointee(const Node& pointer) {
  const Node& node = pointer.bare();
  stride_of(node);
  if (node.operation == "ArrayToPointerDecay") return place(node[0]);
  return dereference(value(node).at(0), *node.type->element, space_of(node));
}

Place Translator::place(const Node& expression) {
  const Node& node = expression.bare();
  const std::string_view kind = node.kind;
  const Type& type = type_of(node);
  Place result{};
  if (kind == "DeclRefExpr") {
    const Node* definition = program_.definition(node.target);
    if (const auto known = variables_.find(definition ? definition->id : node.target);
        known != variables_.end())
      return known->second;
    if (!definition || type.space != Space::kConstant)
      refuse(node, "the external or global variable ", node.name);
    return constant_variable(*definition, body_of(*definition));
  }
  if (kind == "PredefinedExpr") return place(node[0]);
  if (kind == "StringLiteral") {
    const std::string key = concat(type.size, node.value);
    if (!strings_.contains(key)) strings_.emplace(key, constant_variable(node, &node));
    result = strings_.at(key);
  } else if (kind == "CompoundLiteralExpr") {
    initialize(result = variable(node), node[0]);
  } else if (kind == "UnaryOperator" && node.operation == "*") {
    result = pointee(node[0]);
  } else if (kind == "ArraySubscriptExpr") {
    const bool swapped = type_of(node[1]).kind == Type::kPointer;
    const Node& index = node[!swapped];
    result = type_of(node[swapped]).kind == Type::kVector ? place(node[0]) : pointee(node[swapped]);
    if (!result.lanes.empty()) refuse(node, "a subscript of a swizzle");
    advance(result, value(index).at(0), type_of(index), type.size);
  } else if (kind == "MemberExpr") {
    result = node.is_arrow ? pointee(node[0]) : place(node[0]);
    advance(result, program_.field(node.target).offset);
  } else if (kind == "ExtVectorElementExpr") {
    const bool through_pointer = type_of(node[0]).kind == Type::kPointer;
    result = through_pointer ? pointee(node[0]) : place(node[0]);
    std::vector<uint32_t> lanes =
        program_.swizzle(node, (through_pointer ? node[0].type->element : node[0].type)->count);
    // The `.hi` of a 3-vector names a fourth lane that does not exist, so clamp the index.
    for (uint32_t& lane : lanes)
      lane = result.lanes.empty() ? lane
                                  : result.lanes[std::min<size_t>(lane, result.lanes.size() - 1)];
    result.lanes = lanes;
  } else if (kind.ends_with("Operator") || kind.ends_with("CastExpr") || kind == "CallExpr" ||
             kind == "AsTypeExpr" || kind == "StmtExpr") {
    // A member or lane of a temporary: store the value in a variable first.
    if (kind == "BinaryConditionalOperator") refuse(node, "?: without its middle operand");
    const Value whole = value(node);
    shader_.store(result = variable(node), whole);
  } else {
    refuse(node, "this kind of expression (", kind, ')');
  }
  result.type = &type;
  result.is_volatile |= type.is_volatile;
  return result;
}

std::string Translator::address(const Node& expression) {
  const Place target = place(expression);
  if (!target.owner) return shader_.temporary(address_type(), address_of(target));
  findings_.addressed.insert(target.owner);
  return "0ul";
}

Value Translator::converted(const Value& value, const Type& from, const Type& to) {
  // Mesa turns a conversion to an integer and back into its own trunc, which maths.glsl avoids.
  const bool truncates = lane_type(from) == "double" &&
                         (to.lane().kind == Type::kSigned || to.lane().kind == Type::kUnsigned);
  if (truncates) maths_types_.insert("double");
  Value result;
  for (size_t lane = 0; lane < to.lanes(); ++lane) {
    std::string scalar = lane_of(value, lane);
    if (truncates) scalar = shader_.temporary(from.lane(), concat("keel_trunc(", scalar, ')'));
    result.push_back(shader_.temporary(to.lane(), convert(scalar, from.lane(), to.lane())));
  }
  return result;
}

Value Translator::reinterpreted(const Value& value, const Type& from, const Type& to) {
  if (from.is_scalar() && to.is_scalar())
    return {shader_.temporary(to, from_bits(to_bits(value.at(0), from), to))};
  const Type bytes{Type::kArray, from.size};
  Place memory = shader_.declare(bytes);
  memory.type = &from;
  shader_.store(memory, value);
  memory.type = &to;
  return shader_.load(memory);
}

Value Translator::cast(const Node& node) {
  const std::string_view how = node.operation;
  const Type& to = *node.type;
  if (how == "ArrayToPointerDecay") return {address(node[0])};
  if (how == "NullToPointer" || how == "ZeroToOCLOpaqueType") return {"0ul"};
  if (how == "ToUnion") refuse(node, "a cast to a union");
  Value operand = value(node[0]);
  const Type& from = *node[0].type;
  if (how == "ToVoid") return {};
  if (how == "LValueToRValue" || how == "NoOp" || how.find("Atomic") != how.npos ||
      (from.kind == Type::kPointer && to.kind == Type::kPointer))
    return operand;
  if (how == "BitCast") return reinterpreted(operand, from, to);
  if (how == "BooleanToSignedIntegral")
    return {shader_.temporary(to, concat("-int(", operand.at(0), ')'))};
  return converted(operand, from, to);
}

std::string Translator::offset_pointer(const Node& node, const std::string& pointer,
                                       std::string_view operation, const std::string& index,
                                       const Type& index_type) {
  return shader_.temporary(address_type(), concat(pointer, ' ', operation, ' ',
                                                  convert(index, index_type, address_type()), " * ",
                                                  stride_of(node), "ul"));
}

Value Translator::unary(const Node& node) {
  const std::string_view operation = node.operation;
  const Type& type = *node.type;
  if (operation == "&") return {address(node[0])};
  if (operation == "++" || operation == "--") {
    const Place target = place(node[0]);
    const Value old = shader_.load(target);
    // Narrow scalars, bool among them, count as ints.
    const Type& counter =
        type.is_scalar() && type.size < 4 && !type.is_half() ? scalar_type(Type::kSigned, 4) : type;
    const Value changed =
        type.kind == Type::kPointer
            ? Value{offset_pointer(node, old[0], operation.substr(1), "1ul", address_type())}
            : converted(arithmetic(operation.substr(1), converted(old, type, counter),
                                   {lane_type(counter) + "(1)"}, counter),
                        counter, type);
    shader_.store(target, changed);
    return node.is_postfix ? old : changed;
  }
  Value lanes = value(node[0]);
  if (operation == "+" || operation == "__extension__") return lanes;
  if (operation.size() > 1) refuse(node, "the operator ", operation);
  for (std::string& lane : lanes) {
    lane = shader_.temporary(
        type.lane(), operation == "!" ? truth('!' + is_true(lane, node[0].type->lane()), type)
                                      : concat(operation, lane));
  }
  return lanes;
}

Value Translator::arithmetic(std::string_view operation, const Value& a, const Value& b,
                             const Type& type) {
  Value result;
  const Type& lane = type.lane();
  for (size_t index = 0; index < type.lanes(); ++index) {
    const std::string& x = lane_of(a, index);
    const std::string& y = lane_of(b, index);
    std::string formula = concat(x, ' ', operation, ' ', y);
    if (operation == "<<" || operation == ">>")
      formula = concat(x, ' ', operation, " (uint(", y, ") & ", 8 * lane.size - 1, "u)");
    // GLSL's is not defined for negative numbers.
    if (operation == "%" && lane.kind == Type::kSigned)
      formula = concat(x, " - ", x, " / ", y, " * ", y);
    const bool by_power_of_two = std::has_single_bit(number_in(y));
    if ((operation == "/" || operation == "%") && lane_type(lane) == "uint" && !by_power_of_two) {
      formula = concat("keel_divide(", x, ", ", y, ')');
      if (operation == "%") formula = concat(x, " - ", formula, " * ", y);
    }
    if (operation == "/" && lane_type(lane) == "float")
      formula = concat(lane.is_half() ? "keel_divide_half(" : "keel_divide(", x, ", ", y, ')');
    if (operation != "/" && lane.is_half())
      formula = concat("keel_round_half(", shader_.temporary(lane, formula), ')');
    result.push_back(shader_.temporary(lane, formula));
  }
  return result;
}

// Clang fuses the same ones for the other targets. Halves are rounded one by one.
bool Translator::is_product(const Node& node) const {
  const Node& bare = node.bare();
  return contracts_ && bare.kind == "BinaryOperator" && bare.operation == "*" &&
         type_of(bare).lane().kind == Type::kReal && !bare.type->lane().is_half();
}

Value Translator::multiply_add(const Value& a, const Value& b, bool negated, const Value& addend,
                               const Type& type) {
  Value result;
  for (size_t lane = 0; lane < type.lanes(); ++lane) {
    result.push_back(
        shader_.temporary(type.lane(), concat("fma(", negated ? "-" : "", lane_of(a, lane), ", ",
                                              lane_of(b, lane), ", ", lane_of(addend, lane), ')')));
  }
  return result;
}

Value Translator::binary(const Node& node) {
  const std::string_view operation = node.operation;
  const Type& type = *node.type;
  if (operation == "&&" || operation == "||") return logical(node);
  if (operation == "=") {
    Value assigned = value(node[1]);
    shader_.store(place(node[0]), assigned);
    return assigned;
  }
  if ((operation == "+" || operation == "-") && (is_product(node[0]) || is_product(node[1]))) {
    const bool second = !is_product(node[0]);
    Value addend = value(node[!second]);
    for (std::string& lane : addend) lane.insert(0, operation == "-" && !second ? "-" : "");
    const Value factor = value(node[second].bare()[0]);
    return multiply_add(factor, value(node[second].bare()[1]), operation == "-" && second, addend,
                        type);
  }
  const Value a = value(node[0]);
  Value b = value(node[1]);
  if (operation == ",") return b;
  const Type& left = *node[0].type;
  const Type& right = *node[1].type;
  if (is_comparison(operation)) {
    Value result;
    for (size_t lane = 0; lane < type.lanes(); ++lane)
      result.push_back(shader_.temporary(
          type.lane(),
          truth(concat(lane_of(a, lane), ' ', operation, ' ', lane_of(b, lane)), type)));
    return result;
  }
  if (left.kind == Type::kPointer && right.kind == Type::kPointer)
    return {shader_.temporary(
        type, concat("int64_t(", a[0], " - ", b[0], ") / ", stride_of(node[0]), 'l'))};
  if (left.kind == Type::kPointer) return {offset_pointer(node, a[0], operation, b[0], right)};
  if (right.kind == Type::kPointer) return {offset_pointer(node, b[0], operation, a[0], left)};
  return arithmetic(operation, a, b, type);
}

Value Translator::compound_assignment(const Node& node) {
  const std::string_view operation = node.operation.substr(0, node.operation.size() - 1);
  const Type& type = *node.type;
  const Type& working = *node.operand_type;
  const bool fuses = (operation == "+" || operation == "-") && is_product(node[1]) &&
                     node[1].type->size == working.size;
  // The operands come first, since they may call what changes the target.
  const Node& product = node[1].bare();
  const Value first = value(fuses ? product[0] : node[1]);
  const Value second = fuses ? value(product[1]) : Value();
  const Place target = place(node[0]);
  const Value old = converted(shader_.load(target), type, working);
  const bool shifts = operation == "<<" || operation == ">>";
  const Value result =
      type.kind == Type::kPointer
          ? Value{offset_pointer(node, old[0], operation, first[0], *node[1].type)}
      : fuses ? multiply_add(first, second, operation == "-", old, working)
              : arithmetic(operation, old,
                           shifts ? first : converted(first, *node[1].type, working), working);
  Value stored = converted(result, working, type);
  shader_.store(target, stored);
  return stored;
}

Value Translator::logical(const Node& node) {
  const Type& type = *node.type;
  if (type.kind == Type::kVector) {
    const Value a = value(node[0]);
    const Value b = value(node[1]);
    Value result;
    for (size_t lane = 0; lane < type.lanes(); ++lane) {
      const std::string test =
          concat(is_true(lane_of(a, lane), node[0].type->lane()), node.operation,
                 is_true(lane_of(b, lane), node[1].type->lane()));
      result.push_back(shader_.temporary(type.lane(), truth(test, type)));
    }
    return result;
  }
  const std::string result = shader_.new_name("test");
  shader_.line("bool ", result, " = ", condition(node[0]), ';');
  shader_.line(node.operation == "&&" ? "if (" : "if (!", result, ") {");
  shader_.line(result, " = ", condition(node[1]), ";\n}");
  return {shader_.temporary(type, result)};
}

Value Translator::conditional(const Node& node) {
  const Type& type = *node.type;
  Value result;
  if (type_of(node[0]).kind == Type::kVector) {
    const Value test = value(node[0]);
    const Value yes = converted(value(node[1]), *node[1].type, type);
    const Value no = converted(value(node[2]), *node[2].type, type);
    for (size_t lane = 0; lane < type.lanes(); ++lane)
      result.push_back(shader_.temporary(
          type.lane(),
          concat(top_bit(test[lane], node[0].type->lane()), " ? ", yes[lane], " : ", no[lane])));
    return result;
  }
  for (size_t lane = 0; lane < type.lanes(); ++lane)
    result.push_back(shader_.declare(type.lane()).base);
  shader_.line("if ", condition(node[0]), " {");
  for (const size_t branch : {1, 2}) {
    const Value chosen = value(node[branch]);
    for (size_t lane = 0; lane < result.size(); ++lane)
      shader_.line(result[lane], " = ", lane_of(chosen, lane), ';');
    shader_.line(branch == 1 ? "} else {" : "}");
  }
  return result;
}

}  // namespace keel::compiler::glsl
