// The built-in functions that become GLSL's own. The rest are in compiler/library/.
#include <algorithm>
#include <array>

#include "compiler/glsl/translator.h"
#include "compiler/library.h"

namespace keel::compiler::glsl {

struct Translator::Call {
  const Type& type(size_t argument) const { return *node[argument + 1].type; }

  const Node& node;
  std::string_view name;
  std::vector<Value> arguments;
};

namespace {

using base::concat;
using View = std::string_view;

// $0, $1 and $2 are the arguments' lanes. Of the first, $T is the GLSL type, $U the unsigned one,
// $B the bits, and $L and $H the lowest and highest values. $W goes before a function that rounds
// to a whole number: it picks GLSL's for float, and that of maths.glsl for double.
struct Formula {
  View name;
  View result;
};

constexpr auto kIntegerFormulas = std::to_array<Formula>({
    {"abs", "$0 < $T(0) ? $U(0) - $U($0) : $U($0)"},
    {"abs_diff", "$U(max($0, $1)) - $U(min($0, $1))"},
    {"add_sat", "$1 > $T(0) ? min($0, $H - $1) + $1 : max($0, $L - $1) + $1"},
    {"clamp", "min(max($0, $1), $2)"},
    {"clz", "$B - 1 - keel_highest_bit(keel_low_bits($U($0), $B))"},
    {"hadd", "($0 >> 1) + ($1 >> 1) + ($0 & $1 & $T(1))"},
    {"mad24", "$0 * $1 + $2"},
    {"mad_hi", "keel_mul_hi($0, $1, $B) + $2"},
    {"max", "max($0, $1)"},
    {"min", "min($0, $1)"},
    {"mul24", "$0 * $1"},
    {"mul_hi", "keel_mul_hi($0, $1, $B)"},
    {"popcount", "keel_count_bits(keel_low_bits($U($0), $B))"},
    {"rhadd", "($0 >> 1) + ($1 >> 1) + (($0 | $1) & $T(1))"},
    {"rotate", "$U($0) << (int($1) & $B - 1) | keel_low_bits($U($0), $B) >> (-int($1) & $B - 1)"},
    {"sub_sat", "$1 > $T(0) ? max($0, $L + $1) - $1 : min($0, $H + $1) - $1"},
    {"upsample", "uint64_t($0) << $B | uint64_t($1)"},
});

constexpr auto kRealFormulas = std::to_array<Formula>({
    {"acospi", "keel_acos($0) / $T(keel_pi)"},
    {"asinpi", "keel_asin($0) / $T(keel_pi)"},
    {"atan2pi", "keel_atan2($0, $1) / $T(keel_pi)"},
    {"atanpi", "keel_atan($0) / $T(keel_pi)"},
    {"ceil", "$Wceil($0)"},
    {"clamp", "keel_fmin(keel_fmax($0, $1), $2)"},
    {"degrees", "$0 * $T(180 / keel_pi)"},
    {"divide", "$0 / $1"},
    {"fabs", "abs($0)"},
    {"fdim", "$0 <= $1 ? $T(0) : $0 - $1"},
    {"floor", "$Wfloor($0)"},
    {"fma", "fma($0, $1, $2)"},
    {"isequal", "$0 == $1"},
    {"isgreater", "$0 > $1"},
    {"isgreaterequal", "$0 >= $1"},
    {"isless", "$0 < $1"},
    {"islessequal", "$0 <= $1"},
    {"islessgreater", "$0 < $1 || $0 > $1"},
    {"isnotequal", "!($0 == $1)"},
    {"isordered", "!keel_isnan($0) && !keel_isnan($1)"},
    {"isunordered", "keel_isnan($0) || keel_isnan($1)"},
    {"mad", "fma($0, $1, $2)"},
    {"max", "max($0, $1)"},
    {"min", "min($0, $1)"},
    {"mix", "$0 + ($1 - $0) * $2"},
    {"native_cos", "cos($0)"},
    {"native_exp", "exp($0)"},
    {"native_exp2", "exp2($0)"},
    {"native_log", "log($0)"},
    {"native_log2", "log2($0)"},
    {"native_powr", "pow($0, $1)"},
    {"native_rsqrt", "inversesqrt($0)"},
    {"native_sin", "sin($0)"},
    {"native_tan", "tan($0)"},
    {"pown", "keel_pown($0, $1)"},
    {"powr", "keel_powr($0, $1)"},
    {"radians", "$0 * $T(keel_pi / 180)"},
    {"recip", "$T(1) / $0"},
    {"rint", "$WroundEven($0)"},
    {"rsqrt", "$T(1) / sqrt($0)"},
    {"sign", "keel_isnan($0) ? $T(0) : $0 == $T(0) ? $0 : keel_copysign($T(1), $0)"},
    {"smoothstep", "smoothstep($0, $1, $2)"},
    {"sqrt", "sqrt($0)"},
    {"step", "step($0, $1)"},
    {"trunc", "$Wtrunc($0)"},
});

// maths.glsl has each of these, after "keel_".
constexpr View kLibrary =
    "acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh erf erfc exp exp10 exp2 expm1 "
    "fmax "
    "fmin fmod hypot isfinite isinf isnan isnormal ldexp log log10 log1p log2 pow round signbit "
    "sin sinh tan tanh";

bool take_prefix(View& text, View prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

uint64_t highest(const Type& type) {
  return UINT64_MAX >> (64 - 8 * type.size + (type.kind == Type::kSigned));
}

uint64_t lowest(const Type& type) { return type.kind == Type::kSigned ? ~highest(type) : 0; }

std::string saturated(const std::string& x, const Type& from, const Type& to) {
  const std::string low = literal({lowest(to)}, to);
  const std::string high = literal({highest(to)}, to);
  if (from.kind == Type::kReal) {
    const std::string top = literal({0, static_cast<double>(highest(to))}, from);
    const std::string bottom =
        literal({0, static_cast<double>(static_cast<int64_t>(lowest(to)))}, from);
    return concat(x, " >= ", top, " ? ", high, " : ", x, " > ", bottom, " ? ", convert(x, from, to),
                  " : isnan(", x, ") ? ", literal({}, to), " : ", low);
  }
  const bool may_be_low = static_cast<int64_t>(lowest(from)) < static_cast<int64_t>(lowest(to));
  return concat(highest(from) > highest(to)
                    ? concat(x, " > ", literal({highest(to)}, from), " ? ", high, " : ")
                    : "",
                may_be_low ? concat(x, " < ", literal({lowest(to)}, from), " ? ", low, " : ") : "",
                convert(x, from, to));
}

}  // namespace

Value Translator::builtin(const Node& node, View name) {
  if (has_word("__builtin_assume __builtin_unreachable", name)) return {};  // Only hints.
  Call call{node, name};
  for (size_t index = 1; index < node.inner.size(); ++index)
    call.arguments.push_back(value(node[index]));
  if (std::optional<Value> result = primitive(call)) return *result;
  for (const auto family : {&Translator::work_item, &Translator::synchronization,
                            &Translator::atomic, &Translator::conversion, &Translator::across_lanes,
                            &Translator::selection, &Translator::lane_by_lane}) {
    if (call.arguments.empty() || call.type(0).lane().is_half()) break;
    if (std::optional<Value> result = (this->*family)(call)) return *result;
  }
  refuse(node, "the function ", name);
}

// What the library is built on, and clang's hints.
std::optional<Value> Translator::primitive(const Call& call) {
  constexpr auto kPrimitives = std::to_array<Formula>({
      {kServicesFunction, "keel_services"},
      {"keel_fma_is_fused", "keel_fma_is_fused"},
      {"keel_subgroup_width", "gl_SubgroupSize"},
      {"keel_subgroup_id", "gl_SubgroupID"},
      {"keel_lane", "gl_SubgroupInvocationID"},
  });
  const View name = call.name;
  const auto scalar = [&](const std::string& formula) {
    return Value{shader_.temporary(*call.node.type, formula)};
  };
  uses_services_ |= name == kServicesFunction;
  if (const auto* found = std::ranges::find(kPrimitives, name, &Formula::name);
      found != kPrimitives.end())
    return scalar(concat(found->result));
  if (name == "keel_subgroup_barrier") {
    shader_.fences_global_memory = true;
    shader_.line("subgroupMemoryBarrier();\nsubgroupBarrier();");
    return Value();
  }
  if (call.arguments.empty()) return std::nullopt;
  const Value& first = call.arguments[0];
  if (name == "keel_ballot") {
    const std::string lanes = shader_.new_name("t");
    shader_.line("uvec4 ", lanes, " = subgroupBallot(", first[0], " != 0);");
    return unpack(lanes, *call.node.type);
  }
  if (name == "keel_shuffle_word")
    return scalar(
        concat("subgroupShuffle(", call.arguments.at(1)[0], ", ", call.arguments.at(2)[0], ')'));
  if (name == "keel_is_local") return scalar(has_tag(first[0], kOffsetTag));
  if (name == "keel_is_private") return scalar(has_tag(first[0], kPrivateTag));
  if (has_word("__builtin_expect __builtin_unpredictable __builtin_assume_aligned", name))
    return first;
  if (has_word("prefetch __builtin_prefetch", name)) return Value();
  return std::nullopt;
}

std::optional<Value> Translator::work_item(const Call& call) {
  const auto axis = [&](View vector, int otherwise) {
    const std::string& index = call.arguments[0][0];
    return concat("uint64_t(", index, " == 0u ? ", vector, ".x : ", index, " == 1u ? ", vector,
                  ".y : ", index, " == 2u ? ", vector, ".z : ", otherwise, "u)");
  };
  const std::string group = axis("gl_WorkGroupID", 0);
  const std::string groups = axis("gl_NumWorkGroups", 1);
  const std::string item = axis("gl_LocalInvocationID", 0);
  const std::string items = axis("gl_WorkGroupSize", 1);
  for (const auto& [name, formula] : {std::pair("get_group_id", group),
                                      {"get_num_groups", groups},
                                      {"get_local_id", item},
                                      {"get_local_size", items},
                                      {"get_global_id", concat(group, " * ", items, " + ", item)},
                                      {"get_global_size", concat(groups, " * ", items)},
                                      {"get_global_offset", "0"}}) {
    if (call.name == name) return Value{shader_.temporary(*call.node.type, formula)};
  }
  return std::nullopt;
}

std::optional<Value> Translator::synchronization(const Call& call) {
  constexpr uint64_t kGlobalFence = 2;
  const bool waits = call.name == "barrier";
  if (!waits && !has_word("mem_fence read_mem_fence write_mem_fence", call.name))
    return std::nullopt;
  const bool global =
      program_.evaluate(call.node[1]).value_or(Number{kGlobalFence}).bits & kGlobalFence;
  shader_.fences_global_memory |= global;
  if (global) shader_.line(waits ? "groupMemoryBarrier();" : "memoryBarrier();");
  if (waits || !global) shader_.line(waits ? "barrier();" : "memoryBarrierShared();");
  return Value();
}

std::optional<Value> Translator::atomic(const Call& call) {
  View name = call.name;
  take_prefix(name, "keel_");
  if (!take_prefix(name, "atomic_") && !take_prefix(name, "atom_")) return std::nullopt;
  if (!has_word("add sub inc dec min max and or xor xchg cmpxchg", name)) return std::nullopt;
  const Type& type = *call.node.type;
  const Space space = space_of(call.node[1]);
  if (space == Space::kPrivate) refuse(call.node, "an atomic operation on private memory");
  Value operands;
  for (const Value& operand : std::span(call.arguments).subspan(1))
    operands.push_back(to_bits(operand[0], type));
  if (operands.empty()) operands.emplace_back(type.size == 8 ? "1ul" : "1u");
  if (name == "sub" || name == "dec") operands[0].insert(0, "0u - ");
  const std::string old = shader_.atomic(dereference(call.arguments[0][0], type, space),
                                         has_word("sub inc dec", name) ? "add" : name, operands);
  return Value{shader_.temporary(type, from_bits(old, type))};
}

std::optional<Value> Translator::conversion(const Call& call) {
  const View name = call.name;
  if (!name.starts_with("convert_")) return std::nullopt;
  const Type& from = call.type(0).lane();
  const Type& to = call.node.type->lane();
  const char* const rounding = name.ends_with("_rte")   ? "$WroundEven($0)"
                               : name.ends_with("_rtp") ? "$Wceil($0)"
                               : name.ends_with("_rtn") ? "$Wfloor($0)"
                               : from.size == 8         ? "$Wtrunc($0)"  // As in `converted`.
                                                        : "$0";
  const bool rounds = from.kind == Type::kReal && to.kind != Type::kReal;
  Value lanes = rounds ? apply(rounding, call, call.type(0)) : call.arguments[0];
  for (std::string& lane : lanes) {
    lane = shader_.temporary(
        to, name.find("_sat") == View::npos ? convert(lane, from, to) : saturated(lane, from, to));
  }
  return lanes;
}

std::optional<Value> Translator::across_lanes(const Call& call) {
  const View name = call.name;
  const Type& type = call.type(0);
  const Type& lane = type.lane();
  Value a = call.arguments[0];
  if (name == "any" || name == "all") {
    const auto test = [&](const std::string& scalar) { return top_bit(scalar, lane); };
    return Value{
        shader_.temporary(*call.node.type, base::join(a, name == "any" ? " || " : " && ", test))};
  }
  if (name == "cross") {
    const Value& b = call.arguments.at(1);
    Value result(a.size(), literal({}, lane));
    for (size_t axis = 0; axis < 3; ++axis) {
      const size_t next = (axis + 1) % 3;
      const size_t last = (axis + 2) % 3;
      result[axis] =
          shader_.temporary(lane, concat(a[next], " * ", b[last], " - ", a[last], " * ", b[next]));
    }
    return result;
  }
  if (!has_word("dot fast_length fast_distance fast_normalize", name)) return std::nullopt;
  if (name == "fast_distance") a = arithmetic("-", a, call.arguments.at(1), type);
  const std::string sum =
      base::join(arithmetic("*", a, name == "dot" ? call.arguments.at(1) : a, type), " + ");
  const std::string result =
      shader_.temporary(lane, name == "dot" ? sum : concat("sqrt(", sum, ')'));
  if (name != "fast_normalize") return Value{result};
  return arithmetic("/", a, {concat('(', is_true(result, lane), " ? ", result, " : 1)")}, type);
}

std::optional<Value> Translator::selection(const Call& call) {
  if (call.name != "select" && call.name != "bitselect") return std::nullopt;
  const Type& type = call.node.type->lane();
  Value result;
  for (size_t lane = 0; lane < call.arguments[0].size(); ++lane) {
    const std::string& a = call.arguments[0][lane];
    const std::string& b = call.arguments.at(1)[lane];
    const std::string& c = call.arguments.at(2)[lane];
    const Type& test = call.type(2).lane();
    result.push_back(shader_.temporary(
        type, call.name == "select"
                  ? concat(call.type(2).is_scalar() ? is_true(c, test) : top_bit(c, test), " ? ", b,
                           " : ", a)
                  : from_bits(concat(to_bits(a, type), " & ~", to_bits(c, type), " | ",
                                     to_bits(b, type), " & ", to_bits(c, type)),
                              type)));
  }
  return result;
}

Value Translator::apply(View formula, const Call& call, const Type& result) {
  const Type& type = call.type(0).lane();
  const bool is_real = type.kind == Type::kReal;
  std::string general(formula);
  if (is_real && result.kind == Type::kVector &&
      (call.name.starts_with("is") || call.name == "signbit"))
    general = concat("-int(", formula, ')');
  replace_all(general, "$W", type.size == 8 ? "keel_" : "");
  if (is_real && general.find("keel_") != View::npos) maths_types_.insert(lane_type(type));
  replace_all(general, "$T", lane_type(type));
  replace_all(general, "$U", type.size == 8 ? "uint64_t" : "uint");
  replace_all(general, "$B", concat(8 * type.size));
  replace_all(general, "$L", literal({lowest(type)}, type));
  replace_all(general, "$H", literal({highest(type)}, type));
  Value lanes(result.lanes(), general);
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    for (size_t index = 0; index < call.arguments.size(); ++index)
      replace_all(lanes[lane], concat('$', index), lane_of(call.arguments[index], lane));
    lanes[lane] = shader_.temporary(result.lane(), lanes[lane]);
  }
  return lanes;
}

std::optional<Value> Translator::lane_by_lane(const Call& call) {
  const Type& type = call.type(0).lane();
  if (!type.is_scalar() || type.kind == Type::kPointer || call.type(0).is_aggregate())
    return std::nullopt;
  const bool is_real = type.kind == Type::kReal;
  const auto formulas = is_real ? std::span<const Formula>(kRealFormulas) : kIntegerFormulas;
  View name = call.name;
  auto found = std::ranges::find(formulas, name, &Formula::name);
  if (found == formulas.end() && (take_prefix(name, "native_") || take_prefix(name, "half_")))
    found = std::ranges::find(formulas, name, &Formula::name);
  if (found == formulas.end()) {
    if (!is_real || !has_word(kLibrary, name)) return std::nullopt;
    return apply(concat("keel_", name, call.arguments.size() > 1 ? "($0, $1)" : "($0)"), call,
                 *call.node.type);
  }
  return apply(found->result, call, *call.node.type);
}

}  // namespace keel::compiler::glsl
