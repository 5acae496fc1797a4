#include "primitives/formula.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/embedded_files.h"
#include "primitives/array.h"

namespace keel::primitives {

base::EmbeddedFiles kernel_files();

namespace {

using base::concat;

bool is_word_character(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool is_word(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_word_character);
}

bool mentions_position(std::string_view text) {
  for (size_t at = text.find('i'); at != text.npos; at = text.find('i', at + 1)) {
    if ((at == 0 || !is_word_character(text[at - 1])) &&
        (at + 1 == text.size() || !is_word_character(text[at + 1]))) {
      return true;
    }
  }
  return false;
}

std::string define_type(const std::string& alias, const std::string& type, const std::string& user,
                        int64_t size) {
  return concat("typedef ", type, " ", alias, ";\n_Static_assert(sizeof(", alias, ") == ", size,
                ", \"the size of ", user, " is not ", size, "\");\n");
}

// Which variables a function shows to the caller's text, besides the values and the tables.
enum : unsigned { kInputs = 1, kOutputs = 2, kPointers = 4 };

// The caller's statements, between the declarations of its variables and the writing of outputs.
std::string with_variables(const Formula& formula, unsigned shown, const std::string& statements) {
  std::string before = shown ? "  const long i = k_at.k_i;\n" : "", after;
  for (size_t index = 0; index < formula.variables.size(); ++index) {
    const Variable& it = formula.variables[index];
    const std::string own = concat("k_", index), declared = concat(own, "_type ", it.name),
                      element = concat(own, "[k_at.", own, "]");
    if (it.access == KEEL_ACCESS_VALUE) {
      before += concat("  const ", declared, " = ", own, ";\n");
    } else if (it.access == KEEL_ACCESS_TABLE) {
      before += concat("  global ", own, "_type* ", it.name, " = ", own, ";\n");
    } else if (it.access == KEEL_ACCESS_POINTER && (shown & kPointers)) {
      before += concat("  global ", own, "_type* ", it.name, " = ", own, " + k_at.", own, ";\n");
    } else if (it.access == KEEL_ACCESS_READ && (shown & kInputs)) {
      before += concat("  const ", declared, " = k_in.", own, ";\n");
    } else if (it.is_output() && (shown & kOutputs)) {
      const std::string old = formula.is_fetched(index) ? "k_in." + own : element;
      before += concat("  ", declared, it.access == KEEL_ACCESS_UPDATE ? " = " + old : "", ";\n");
      after += concat("  ", element, " = ", it.name, ";\n");
    }
  }
  return concat(before, statements, after);
}

// On lines of its own, since it may end in a comment.
std::string block(const std::string& statements) { return concat("  {\n", statements, "\n;}\n"); }

}  // namespace

std::string_view kernel_file(std::string_view name) { return kernel_files().find(name); }

Formula::Formula(FormulaText text)
    : FormulaText(std::move(text)),
      uses_position(is_indexed || mentions_position(concat(body, ' ', store, ' ', preamble))) {
  if (name.empty()) name = "formula";
  if (!is_word(name)) refuse("the name '", name, "' must be of letters, digits and underscores");
  if (variables.empty() || variables.size() > KEEL_MAX_VARIABLES)
    refuse("a formula has 1 to ", KEEL_MAX_VARIABLES + 0, " variables, not ", variables.size());
  for (Variable& it : variables) {
    if (!is_word(it.name) || it.name == "i") refuse("'", it.name, "' cannot name a variable");
    if (it.access > KEEL_ACCESS_TABLE) refuse("'", it.name, "' has the unknown access ", it.access);
    if (it.type.empty() || it.size == 0) refuse("'", it.name, "' needs a type and a size");
    if (it.alignment == 0) it.alignment = alignment_of(it.size);
    if (it.size % it.alignment != 0 || (it.alignment & (it.alignment - 1)) != 0)
      refuse("'", it.name, "' cannot have the alignment ", it.alignment, " at a size of ", it.size);
  }
  if (std::none_of(variables.begin(), variables.end(),
                   [](const Variable& it) { return it.is_array(); }))
    refuse("a formula needs a variable that is not a value");
  if (body.empty()) refuse("a formula needs a body");
  const bool has_items = !item_type.empty();
  if (has_items != (item_size > 0) || has_items == store.empty() ||
      combine.empty() + precedes.empty() != (has_items ? 1 : 2)) {
    refuse("an item's type and size, `store`, and one of `combine` and `precedes` go together");
  }
  if (is_indexed && precedes.empty()) refuse("only a formula with `precedes` can be indexed");
  if (has_numeric_order && (precedes.empty() || 8 % item_size != 0))
    refuse("a numeric order needs `precedes`, and items of 1, 2, 4 or 8 bytes");
  if (!identity.empty() && combine.empty()) refuse("only a formula with `combine` has an identity");
}

Formula::~Formula() {
  for (const auto& [variant, kernel] : kernels_) keel_kernel_release(kernel);
}

bool Formula::is_fetched(size_t variable) const {
  const keel_access_t access = variables[variable].access;
  return access == KEEL_ACCESS_READ || (access == KEEL_ACCESS_UPDATE && item_type.empty());
}

int64_t Formula::kernel_item_size(int64_t positions) const {
  if (!is_indexed) return item_size;
  const int64_t index_size = positions > INT32_MAX ? 8 : 4;
  const int64_t most_alignment = std::max(item_size & -item_size, index_size);
  return base::round_up(base::round_up(item_size, index_size) + index_size, most_alignment);
}

std::string Formula::source() const {
  std::string types, parameters, arguments, offsets, inputs, fetches;
  for (size_t index = 0; index < variables.size(); ++index) {
    const Variable& it = variables[index];
    const std::string own = concat("k_", index);
    const char* comma = index > 0 ? ", " : "";
    types += define_type(own + "_type", it.type, it.name, it.size);
    parameters +=
        concat(comma, it.is_array() ? "global " : "", it.access == KEEL_ACCESS_READ ? "const " : "",
               own, it.is_array() ? "_type* " : "_type ", own);
    arguments += comma + own;
    if (it.is_array()) offsets += own + ", ";
    if (is_fetched(index)) {
      inputs += concat(own, "_type ", own, "; ");
      fetches += concat("  k_in.", own, " = ", own, "[k_at.", own, "];\n");
    }
  }
  if (inputs.empty()) {
    inputs = "int k_none; ";
    fetches = "  k_in.k_none = 0;\n";
  }
  const std::string functions =
      item_type.empty()
          ? concat("K_FUNCTION void k_apply(K_PARAMETERS, k_inputs k_in, k_offsets k_at) {\n",
                   with_variables(*this, kInputs | kOutputs | kPointers, block(body)), "}\n")
          : item_functions();
  const bool uses_halves = concat(preamble, functions).find("_half") != std::string::npos;
  return concat(uses_halves ? kernel_file("half.cl") : "", preamble, "\n\n", types,
                "#define K_PARAMETERS ", parameters, "\n#define K_ARGUMENTS ", arguments,
                "\ntypedef struct { k_index ", offsets, "k_i; } k_offsets;\ntypedef struct { ",
                inputs, "} k_inputs;\n",
                "K_FUNCTION k_inputs k_fetch(K_PARAMETERS, k_offsets k_at) {\n  k_inputs k_in;\n",
                fetches, "  return k_in;\n}\n", functions);
}

std::string Formula::item_functions() const {
  const auto expression = [&](const char* head, const std::string& text) {
    return concat("K_FUNCTION ", head, " {\n",
                  with_variables(*this, 0, concat("  return (\n", text, "\n);\n")), "}\n");
  };
  std::string text = concat(
      define_type("k_plain_item", item_type, "the_item", item_size),
      "K_FUNCTION k_plain_item k_plain_load(K_PARAMETERS, k_inputs k_in, k_offsets k_at) {\n",
      "  k_plain_item item;\n", with_variables(*this, kInputs | kPointers, block(body)),
      "  return item;\n}\n",
      "K_FUNCTION void k_plain_store(K_PARAMETERS, k_plain_item item, k_offsets k_at",
      is_indexed ? ", long index" : "", ") {\n",
      with_variables(*this, kOutputs | kPointers, block(store)), "}\n");
  if (!combine.empty())
    text +=
        expression("k_plain_item k_combine(K_PARAMETERS, k_plain_item a, k_plain_item b)", combine);
  if (!precedes.empty()) {
    text +=
        expression("bool k_plain_precedes(K_PARAMETERS, k_plain_item a, k_plain_item b)", precedes);
  }
  if (!identity.empty()) text += expression("k_plain_item k_identity(K_PARAMETERS)", identity);
  return concat(text, "#define K_INDEXED ", int{is_indexed}, "\n#define K_ORDERED ",
                int{!precedes.empty()}, "\n#define K_HAS_IDENTITY ", int{!identity.empty()}, "\n",
                kernel_file("items.cl"));
}

keel_kernel_t* Formula::find(const Variant& variant) const {
  const std::lock_guard lock(mutex_);
  const auto found = kernels_.find(variant);
  return found == kernels_.end() ? nullptr : found->second;
}

keel_kernel_t* Formula::keep(const Variant& variant, keel_kernel_t* kernel) const {
  try {
    const std::lock_guard lock(mutex_);
    const auto [place, is_new] = kernels_.emplace(variant, kernel);
    if (!is_new) keel_kernel_release(kernel);
    return place->second;
  } catch (...) {
    keel_kernel_release(kernel);
    throw;
  }
}

}  // namespace keel::primitives
