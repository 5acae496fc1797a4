// What a declaration starts with: its type, qualifiers, storage class and attributes.
#include <algorithm>
#include <bit>

#include "compiler/without_clang/translator.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

enum class Word { kNone, kNumber, kType, kQualifier, kStorage, kOther, kImage, kUnsupported };

// The keyword that a spelling such as __global or __restrict__ stands for.
View plain(View name) {
  if (!name.starts_with("__")) return name;
  name.remove_prefix(2);
  if (name.ends_with("__")) name.remove_suffix(2);
  return name;
}

Word word_of(const Token& token) {
  static const auto* const kWords = [] {
    auto* words = new std::map<std::string, Word, std::less<>>;
    const auto add = [&](Word word, View names) {
      for (const std::string& name : base::split(names, ' ')) words->emplace(name, word);
    };
    add(Word::kNumber, "char short int long signed __signed __signed__ unsigned");
    add(Word::kType, "void bool _Bool half float double struct union enum __typeof __typeof__");
    add(Word::kQualifier,
        "const __const __const__ volatile __volatile __volatile__ restrict __restrict __restrict__ "
        "global __global local __local constant __constant private __private generic __generic "
        "read_only __read_only write_only __write_only read_write __read_write");
    add(Word::kStorage, "typedef static extern");
    add(Word::kOther,
        "kernel __kernel inline __inline __inline__ register auto _Noreturn _Alignas __attribute "
        "__attribute__");
    add(Word::kImage,
        "image1d_t image1d_array_t image1d_buffer_t image2d_t image2d_array_t image2d_depth_t "
        "image2d_array_depth_t image3d_t sampler_t");
    add(Word::kUnsupported, "_Atomic _Complex __auto_type __int128");
    return words;
  }();
  const auto found = token.kind == Token::kName ? kWords->find(token.text) : kWords->end();
  return found == kWords->end() ? Word::kNone : found->second;
}

// Of words such as "unsigned" and "long", in any order.
Type integer_type(const std::multiset<View>& words) {
  const int bytes = words.contains("char")    ? 1
                    : words.contains("short") ? 2
                                              : 4 << std::min<size_t>(words.count("long"), 2);
  return number_type(words.contains("unsigned") ? Type::kUnsigned : Type::kSigned, bytes);
}

}  // namespace

bool Translator::starts_declaration(const Token& token) const {
  if (token.kind != Token::kName) return false;
  if (word_of(token) != Word::kNone || token.text == "_Static_assert") return true;
  const Symbol* symbol = find(token.text);
  return symbol && symbol->type;
}

bool Translator::qualifier(Qualifiers& qualifiers) {
  if (word_of(*token_) != Word::kQualifier) return false;
  const View name = plain(take().text);
  qualifiers.is_const |= name == "const";
  qualifiers.is_volatile |= name == "volatile";
  qualifiers.is_restrict |= name == "restrict";
  if (name == "private") qualifiers.space = Space::kPrivate;
  if (name == "global") qualifiers.space = Space::kGlobal;
  if (name == "constant") qualifiers.space = Space::kConstant;
  if (name == "local") qualifiers.space = Space::kLocal;
  return true;
}

std::optional<Type> Translator::named_type(Specifiers& specifiers) {
  if (token_->text == "struct" || token_->text == "union") return record_type(specifiers);
  if (accept("enum")) return enum_type();
  if (accept("void")) return Type{};
  if (accept("_Bool")) return bool_type();
  if (accept("__typeof__") || accept("__typeof")) {
    expect("(");
    Type type = starts_declaration(*token_) ? type_name() : type_of(&Translator::expression);
    expect(")");
    return type;
  }
  const Symbol* symbol = token_->kind == Token::kName ? find(token_->text) : nullptr;
  if (!symbol || !symbol->type) return std::nullopt;
  take();
  return symbol->type;
}

Translator::Specifiers Translator::specifiers() {
  const Nesting nesting(depth_, *token_);
  Specifiers result;
  Qualifiers qualifiers;
  std::multiset<View> words;
  std::optional<Type> type;
  for (;;) {
    const Token& token = *token_;
    const Word word = word_of(token);
    if (word == Word::kImage)
      refuse(token, token.text, " is for images, which Keel does not support");
    if (word == Word::kUnsupported) refuse(token, "without clang, there is no ", token.text);
    if (qualifier(qualifiers)) continue;
    if (word == Word::kNumber) {
      words.insert(take().text);
    } else if (word == Word::kStorage) {
      result.storage = take().text;
    } else if (token.text.starts_with("__attribute") && word == Word::kOther) {
      attributes(result.attributes);
    } else if (accept("_Alignas")) {
      attribute(token, result.attributes);
    } else if (word == Word::kOther) {
      result.attributes.is_kernel |= plain(take().text) == "kernel";
    } else if (type || !words.empty()) {
      if (word == Word::kType || (type && !words.empty()))
        refuse(token, "without clang, this is not a type");
      break;
    } else {
      type = named_type(result);
      if (!type)
        refuse(token,
               token.kind == Token::kName ? "unknown type name " : "expected a type, and found ",
               token.text);
    }
  }
  result.type = (type ? *type : integer_type(words)).with(qualifiers);
  return result;
}

void Translator::attributes(Attributes& attributes) {
  while (accept("__attribute__") || accept("__attribute")) {
    expect("(");
    expect("(");
    do {
      if (token_->kind == Token::kName) attribute(take(), attributes);
    } while (accept(","));
    expect(")");
    expect(")");
  }
}

// Any other attribute is a hint, or one that clang would ignore too.
void Translator::attribute(const Token& token, Attributes& attributes) {
  constexpr uint64_t kMost = 1 << 20;
  const View name = plain(token.text);
  if (has_word("address_space alias cleanup enable_if matrix_type mode transparent_union "
               "unavailable vector_size",
               name) ||
      (name.starts_with("opencl_") && name != "opencl_unroll_hint"))
    refuse(token, "without clang, there is no attribute ", name);
  attributes.is_overloadable |= name == "overloadable";
  attributes.is_always_inlined |= name == "always_inline";
  attributes.is_never_inlined |= name == "noinline";
  attributes.is_packed |= name == "packed";
  const bool aligns = name == "aligned" || name == "_Alignas";
  if (name == "opencl_unroll_hint") attributes.unroll = 0;
  if (token_->text != "(") {
    if (aligns) attributes.alignment = std::max<uint64_t>(attributes.alignment, 16);
    return;
  }
  if (!aligns && !has_word("ext_vector_type opencl_unroll_hint reqd_work_group_size", name))
    return skip_brackets();
  take();
  const uint64_t first =
      aligns && starts_declaration(*token_) ? type_name().alignment() : count(kMost);
  if (aligns && !std::has_single_bit(first)) refuse(token, "an alignment must be a power of two");
  if (aligns) attributes.alignment = std::max(attributes.alignment, first);
  if (name == "ext_vector_type") attributes.lanes = first;
  if (name == "opencl_unroll_hint") attributes.unroll = first;
  if (name == "reqd_work_group_size") {
    std::array<uint32_t, 3>& size = attributes.workgroup_size.emplace();
    size[0] = first;
    for (const size_t axis : {1, 2}) {
      expect(",");
      size[axis] = count(kMost);
    }
    if (std::ranges::count(size, 0) > 0) refuse(token, "a workgroup's size cannot be 0");
  }
  expect(")");
}

Type Translator::record_type(Specifiers& specifiers) {
  const Token& keyword = take();
  Attributes own;
  attributes(own);
  const View tag = token_->kind == Token::kName ? take().text : "";
  const bool defines = token_->text == "{";
  if (tag.empty() && !defines) refuse(keyword, "expected a name or '{' after ", keyword.text);
  Record* record = nullptr;
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend() && !tag.empty(); ++scope) {
    if (const auto found = scope->tags.find(tag); found != scope->tags.end()) {
      record = found->second.record;
      if (!record || record->is_union != (keyword.text == "union"))
        refuse(keyword, tag, " is no ", keyword.text);
    }
    if (record || defines || token_->text == ";") break;
  }
  if (!record) {
    record = &records_.emplace_back(
        Record{.name = concat(keyword.text, ' ', tag.empty() ? "(unnamed)" : tag),
               .code = new_name('S'),
               .is_union = keyword.text == "union"});
    types_ += concat(keyword.text, ' ', record->code, ";\n");
    if (!tag.empty()) scopes_.back().tags[tag] = {.kind = Type::kRecord, .record = record};
  }
  if (defines) {
    Record defined = *record;
    members(defined);
    if (record->is_complete) refuse(keyword, record->name, " is defined twice");
    attributes(own);
    for (Member& member : defined.members) member.is_packed |= own.is_packed;
    types_ += lay_out(*record = std::move(defined), own.alignment, keyword.packing);
    // In C it would have no size, and in C++ it has.
    if (record->size == 0) refuse(keyword, "without clang, ", record->name, " cannot be empty");
    if (record->size > kLargestObject) refuse(keyword, record->name, " is too large");
    specifiers.is_untagged_record = tag.empty();
  }
  return {.kind = Type::kRecord, .record = record};
}

void Translator::members(Record& record) {
  const auto name_last = [&](const Token& place, View name) {
    if (!record.indices.emplace(name, record.members.size() - 1).second)
      refuse(place, name, " is declared twice");
  };
  expect("{");
  while (!accept("}")) {
    if (accept(";") || static_assertion()) continue;
    const Specifiers common = specifiers();
    if (token_->text == ";" && common.is_untagged_record) {
      record.members.push_back({.type = common.type, .is_anonymous = true});
      for (const auto& [name, index] : common.type.record->indices) name_last(*token_, name);
    }
    if (accept(";")) continue;
    do {
      const Declarator declared = declarator(common);
      if (token_->text == ":") refuse(*token_, "OpenCL C has no bit-fields");
      if (!declared.name || declared.parameters || !declared.type.is_complete())
        refuse(*token_, "a member needs a name, and a type whose size is known");
      record.members.push_back({.type = declared.type,
                                .is_packed = declared.attributes.is_packed,
                                .asked_alignment = declared.attributes.alignment});
      name_last(*declared.name, declared.name->text);
    } while (accept(","));
    expect(";");
  }
}

// An enumeration is its integer type, which is unsigned unless a constant is negative.
Type Translator::enum_type() {
  Attributes own;
  attributes(own);
  const Token& start = *token_;
  const View tag = start.kind == Token::kName ? take().text : "";
  if (!accept("{")) {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->tags.find(tag);
          found != scope->tags.end() && found->second.is_enum)
        return found->second;
    }
    refuse(start, "enum ", tag, " is not defined");
  }
  std::vector<Value*> wide;  // The constants that no int holds.
  Integer least = 0;
  Integer greatest = 0;
  for (Integer next = 0; token_->text != "}"; ++next) {
    const Token& name = take_name();
    attributes(own);
    if (accept("=")) next = at(name).integer(conditional());
    if (next < INT64_MIN || next > UINT64_MAX) refuse(name, name.text, " is too large");
    least = std::min(least, next);
    greatest = std::max(greatest, next);
    const bool fits = next >= INT32_MIN && next <= INT32_MAX;
    Value& value = declare(name).value.emplace(
        value_of(integer_constant(fits ? int_type() : number_type(Type::kSigned, 8), next)));
    if (!fits) wide.push_back(&value);
    if (!accept(",")) break;
  }
  expect("}");
  attributes(own);
  if (own.is_packed || own.alignment != 0)
    refuse(start, "without clang, an enum cannot be packed or aligned");
  const bool is_wide =
      least < INT32_MIN || greatest > (least < 0 ? INT32_MAX : Integer{UINT32_MAX});
  Type type = number_type(least < 0 ? Type::kSigned : Type::kUnsigned, is_wide ? 8 : 4);
  for (Value* value : wide) *value = value_of(integer_constant(type, value->constant->integer));
  type.is_enum = true;
  if (!tag.empty()) scopes_.back().tags[tag] = type;
  return type;
}

}  // namespace keel::compiler::without_clang
