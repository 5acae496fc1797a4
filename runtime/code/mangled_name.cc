#include "runtime/code/mangled_name.h"

#include <cxxabi.h>

#include <cstdlib>

#include "base/scalar_types.h"
#include "codeobj/value_types.h"

namespace keel::runtime {
namespace {

using View = std::string_view;

// Longer symbols are not demangled. Such kernels usually take structs, which give no types.
constexpr size_t kLongestSymbol = 256;

// The items of the list in parentheses that ends `text`, such as "f<1, 2>(float, int*)".
std::vector<View> parameter_types(View text) {
  std::vector<View> types;
  if (!text.ends_with(')')) return types;
  int depth = 0;
  for (size_t end = text.size() - 1, at = end; at-- > 0 && depth >= 0;) {
    depth += (text[at] == ')' || text[at] == '>') - (text[at] == '(' || text[at] == '<');
    if (depth > 0 || (depth == 0 && text[at] != ',')) continue;
    const size_t start = at + (depth == 0 ? 2 : 1);
    types.insert(types.begin(), text.substr(start, end - start));
    end = at;
  }
  return types;
}

View without_qualifiers(View type) {
  for (const View qualifier : {" restrict", " volatile", " const"}) {
    if (type.ends_with(qualifier)) type.remove_suffix(qualifier.size());
  }
  return type;
}

void add_type(View type, codeobj::Parameter& parameter) {
  if (type.ends_with('*')) {
    if (parameter.pointee == KEEL_SCALAR_UNKNOWN && parameter.kind != KEEL_PARAMETER_VALUE)
      parameter.pointee =
          codeobj::cpp_scalar_type(without_qualifiers(type.substr(0, type.size() - 1)));
    if (parameter.kind == KEEL_PARAMETER_UNKNOWN) parameter.type = KEEL_VALUE_INTEGER;
    return;
  }
  // A vector is larger than its numbers.
  const base::ScalarType& scalar = base::kScalarTypes[codeobj::cpp_scalar_type(type)];
  if (parameter.type == KEEL_VALUE_UNKNOWN && parameter.size == scalar.size &&
      type != "__nv_bfloat16")
    parameter.type = scalar.kind;
}

}  // namespace

void add_types_from_mangled_name(codeobj::Kernel& kernel) {
  if (!kernel.name.starts_with("_Z") || kernel.name.size() > kLongestSymbol) return;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(kernel.name.c_str(), nullptr, nullptr, nullptr), std::free);
  const std::vector<View> types = parameter_types(text ? text.get() : "");
  if (types.size() != kernel.parameters.size()) return;
  for (size_t index = 0; index < types.size(); ++index)
    add_type(without_qualifiers(types[index]), kernel.parameters[index]);
}

}  // namespace keel::runtime
