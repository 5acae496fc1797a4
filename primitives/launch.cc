#include "primitives/launch.h"

#include <algorithm>
#include <bit>

namespace keel::primitives {
namespace {

using base::concat;

constexpr size_t kRankStep = 4;

// With these two numbers, K_DIVIDE in prelude.cl divides a number below 2^31 by multiplying
// (Granlund and Montgomery, 1994). A kernel that counts in 64 bits ignores them.
int64_t shift_for(int64_t divisor) { return log2_of(power_of_two_above(divisor)); }
int64_t multiplier_for(int64_t divisor) {
  if (divisor > INT32_MAX) return 0;
  return ((power_of_two_above(divisor) - divisor) << 32) / divisor + 1;
}

std::string offset_name(size_t offset) {
  return offset == Axis::kPosition ? "k_i" : concat("k_", offset);
}

keel_argument_t buffer_argument(keel_buffer_t* buffer, uint64_t offset = 0) {
  return {.kind = KEEL_ARGUMENT_BUFFER, .buffer = buffer, .offset = offset};
}

keel_argument_t value_argument(const void* bytes, uint64_t size) {
  return {.kind = KEEL_ARGUMENT_VALUE, .value = bytes, .size = size};
}

}  // namespace

Launch::Launch(Call& call, const Program& program, const Formula& formula, const Operands& operands)
    : call_(call), program_(program), formula_(formula), operands_(operands) {
  for (const Array& operand : operands) largest_ = std::max(largest_, operand.bounds().second);
}

Launch& Launch::constant(const char* macro, int64_t value) {
  constants_.add({macro, value});
  return *this;
}

Launch& Launch::choose(uint64_t variables) {
  chosen_ = variables;
  return *this;
}

Launch& Launch::number(const char* name, int64_t value) {
  numbers_.add({name, value});
  largest_ = std::max(largest_, std::abs(value));
  return *this;
}

Launch& Launch::space(const char* name, const Axes& axes, bool is_fitted) {
  const size_t rank =
      is_fitted && axes.size() == 1 ? 1 : parts_of(axes.size(), kRankStep) * kRankStep;
  spaces_.add({name, &axes, rank});
  largest_ = std::max(largest_, count_of(axes));
  return *this;
}

Launch& Launch::memory(const Array* array) {
  if (array) {
    largest_ = std::max(largest_, array->count());
  } else {  // Any buffer will do.
    array = &*std::find_if(operands_.begin(), operands_.end(),
                           [](const Array& it) { return it.buffer; });
  }
  memories_.add(array->buffer);
  return *this;
}

void Launch::for_each_offset(auto visit) const {
  for (size_t index = 0; index < operands_.size(); ++index) {
    if (formula_.variables[index].is_array()) visit(index);
  }
  if (formula_.uses_position) visit(Axis::kPosition);
}

// In the order of the struct that `layout_source` declares. A space's axes go from its last to its
// first, and any that it lacks have size 1.
template <typename Index>
std::vector<Index> Launch::numbers() const {
  size_t most = numbers_.size + operands_.size();
  for (const Space& space : spaces_) most += space.rank * (operands_.size() + 4);
  std::vector<Index> all(most);
  Index* next = all.data();
  const auto add = [&](int64_t number) { *next++ = static_cast<Index>(number); };
  for (const Named& number : numbers_) add(number.value);
  size_t offsets = formula_.uses_position;
  for (const Array& operand : operands_) {
    if (!operand.buffer) continue;
    add(operand.offset);
    ++offsets;
  }
  for (const auto& [name, axes, rank] : spaces_) {
    for (size_t back = 1; back <= rank; ++back) {
      const Axis* axis = back <= axes->size() ? &(*axes)[axes->size() - back] : nullptr;
      const int64_t size = axis ? std::max<int64_t>(axis->size, 1) : 1;
      if (back < rank) {
        add(size);
        add(size == 1 ? 1 : multiplier_for(size));
        add(shift_for(size));
      }
      if (axis)
        for_each_offset([&](size_t offset) { add(axis->strides[offset]); });
      else
        next += offsets;
    }
  }
  all.resize(next - all.data());
  return all;
}

std::string Launch::layout_source() const {
  std::vector<std::string> fields;
  for (const Named& number : numbers_) fields.emplace_back(number.name);
  std::string macros = "#define K_START(at) { (at).k_i = 0;";
  for_each_offset([&](size_t offset) {
    if (offset == Axis::kPosition) return;
    fields.push_back(offset_name(offset));
    macros += concat(" (at).", fields.back(), " = k_n.", fields.back(), ";");
  });
  macros += " }\n";
  for (const auto& [name, axes, rank] : spaces_) {
    macros +=
        concat("#define K_ADD_", name, "(at, position) { k_index k_rest = position, k_along;");
    for (size_t back = 1; back <= rank; ++back) {
      const std::string axis = concat("k_", name, back);
      macros += " \\\n  k_along = k_rest;";
      if (back < rank) {
        fields.insert(fields.end(), {axis, axis + "_multiplier", axis + "_shift"});
        macros += concat(" k_rest = K_DIVIDE(k_rest, k_n.", axis, ", k_n.", axis,
                         "_multiplier, k_n.", axis, "_shift); k_along -= k_rest * k_n.", axis, ";");
      }
      for_each_offset([&](size_t offset) {
        fields.push_back(concat(axis, "_", offset_name(offset)));
        macros += concat(" (at).", offset_name(offset), " += k_along * k_n.", fields.back(), ";");
      });
    }
    macros += " }\n";
  }
  return concat("typedef struct { k_index ", base::join(fields), "; } k_numbers;\n", macros);
}

keel_kernel_t* Launch::compile(bool is_wide) const {
  std::string source = concat("#define K_NAME ", program_.name, "_", formula_.name,
                              "\n#define K_WIDE ", int{is_wide}, "\n");
  for (const Named& it : constants_) source += concat("#define ", it.name, " ", it.value, "\n");
  source += concat(kernel_file("prelude.cl"), layout_source(), formula_.source());
  if (program_.macros) source += program_.macros(formula_, chosen_);
  for (const char* file : program_.files) source += file ? kernel_file(file) : "";

  keel_module_t* module = nullptr;
  const auto load = [&](const char* options) {
    const keel_module_desc_t desc{sizeof(desc), 0, nullptr, source.data(), source.size(), options};
    return keel_module_load(call_.library.device, &desc, &module);
  };
  const keel_status_t loaded =
      load(formula_.divides_exactly ? "-x cl -cl-fp32-correctly-rounded-divide-sqrt" : "-x cl");
  // OpenCL lets a vendor refuse that option. Any other failure must not cost the exact division.
  const bool was_refused =
      loaded == KEEL_ERROR_INVALID_ARGUMENT || loaded == KEEL_ERROR_COMPILE_FAILED;
  check(formula_.divides_exactly && was_refused ? load("-x cl") : loaded);
  keel_kernel_t* kernel = nullptr;
  const keel_status_t status = keel_module_kernel(module, nullptr, &kernel);
  keel_module_release(module);
  check(status);
  return kernel;
}

void Launch::run(int64_t groups, int64_t items) {
  constant("K_ITEMS", items);
  const bool is_wide = std::max(largest_, groups) > call_.limits.narrow;
  Formula::Variant variant{reinterpret_cast<intptr_t>(&program_), is_wide,
                           static_cast<int64_t>(chosen_)};
  size_t used = 3;
  for (const Named& it : constants_) variant[used++] = it.value;
  for (const Space& it : spaces_) variant[used++] = static_cast<int64_t>(it.rank);
  keel_kernel_t* kernel = formula_.find(variant);
  if (!kernel) kernel = formula_.keep(variant, compile(is_wide));

  std::array<keel_argument_t, KEEL_MAX_VARIABLES + 4> arguments;
  uint32_t count = 0;
  for (const Array& it : operands_) {
    const bool is_table = formula_.variables[count].access == KEEL_ACCESS_TABLE;
    arguments[count++] =
        it.buffer ? buffer_argument(it.buffer, is_table ? it.offset * it.element_size : 0)
                  : value_argument(it.value, it.element_size);
  }
  for (keel_buffer_t* buffer : memories_) arguments[count++] = buffer_argument(buffer);
  const auto wide = is_wide ? numbers<int64_t>() : std::vector<int64_t>();
  const auto narrow = is_wide ? std::vector<int32_t>() : numbers<int32_t>();
  arguments[count++] = is_wide ? value_argument(wide.data(), 8 * wide.size())
                               : value_argument(narrow.data(), 4 * narrow.size());

  const int64_t height = parts_of(groups, call_.limits.grid_width);
  if (height > UINT32_MAX) base::fail(KEEL_ERROR_UNSUPPORTED, groups, " workgroups are too many");
  const keel_launch_t launch{
      .struct_size = sizeof(launch),
      .kernel = kernel,
      .dimensions = 2,
      .grid = {static_cast<uint32_t>(parts_of(groups, height)), static_cast<uint32_t>(height)},
      .workgroup_size = {static_cast<uint32_t>(items)},
      .arguments = arguments.data(),
      .argument_count = count,
      .argument_size = sizeof(keel_argument_t)};
  check(keel_queue_launch(call_.queue, &launch, nullptr));
}

}  // namespace keel::primitives
