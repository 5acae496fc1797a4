#include "runtime/code/mangled_name.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

#include "base/scalar_types.h"
#include "codeobj/value_types.h"
#include "compiler/source.h"

namespace keel::runtime {
namespace {

using View = std::string_view;

// Longer symbols are not demangled. Such kernels usually take structs, which give no types.
constexpr size_t kLongestSymbol = 256;

// Empty if it is not mangled.
std::string demangled(const std::string& symbol) {
  if (!symbol.starts_with("_Z") || symbol.size() > kLongestSymbol) return "";
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : "";
}

// One spelling for the usual ways to write a name.
std::string normalized(View name) {
  std::string result;
  View previous;
  while (!name.empty()) {
    const size_t length =
        std::ranges::find_if_not(name, compiler::is_word_character) - name.begin();
    View token = name.substr(0, std::max<size_t>(length, 1));
    name.remove_prefix(token.size());
    const bool implied =
        token == "int" && (previous == "unsigned" || previous == "long" || previous == "short");
    if (token == " " || implied || (token == ":" && result.empty())) continue;
    if (token[0] >= '0' && token[0] <= '9') token = token.substr(0, token.find_first_of("uUlL"));
    result.append(token) += ' ';
    previous = token;
  }
  return result;
}

View without_parameters(View text) {
  int depth = 0;
  for (size_t at = text.size(); text.ends_with(')') && at-- > 0;) {
    depth += (text[at] == ')') - (text[at] == '(');
    if (depth == 0) return text.substr(0, at);
  }
  return text;
}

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
  const std::string text = demangled(kernel.name);
  const std::vector<View> types = parameter_types(text);
  if (types.size() != kernel.parameters.size()) return;
  for (size_t index = 0; index < types.size(); ++index)
    add_type(without_qualifiers(types[index]), kernel.parameters[index]);
}

std::string cpp_name(const std::string& symbol) {
  std::string text = demangled(symbol);
  if (text.starts_with("void ")) text.erase(0, View("void ").size());
  compiler::replace_all(text, "(anonymous namespace)::", "");
  return text.empty() ? symbol : text;
}

bool is_same_name(View first, View second) { return normalized(first) == normalized(second); }

bool has_cpp_name(const std::string& symbol, View name) {
  // Demangling is slow, and a library may have thousands of kernels.
  const View qualified = name.substr(0, name.find_first_of("<("));
  const View last = qualified.substr(qualified.rfind(':') + 1);
  if (symbol.find(last.substr(0, last.find(' '))) == std::string::npos) return false;
  const std::string own = cpp_name(symbol);
  return is_same_name(name.ends_with(')') ? own : without_parameters(own), name);
}

}  // namespace keel::runtime
