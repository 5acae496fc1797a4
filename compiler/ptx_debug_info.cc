// The numbers are those of the DWARF standard, versions 2 to 4, chapter 7.
#include "compiler/ptx_debug_info.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <utility>

#include "base/failure.h"
#include "base/scalar_types.h"
#include "codeobj/value_types.h"

namespace keel::compiler {
namespace {

using View = std::string_view;

enum Tag : uint64_t {
  kArray = 0x01,
  kClass = 0x02,
  kEnumeration = 0x04,
  kParameter = 0x05,
  kPointer = 0x0f,
  kReference = 0x10,
  kStruct = 0x13,
  kTypedef = 0x16,
  kUnion = 0x17,
  kBaseType = 0x24,
  kConst = 0x26,
  kFunction = 0x2e,
  kVolatile = 0x35,
  kRestrict = 0x37,
};

enum Attribute : uint64_t {
  kName = 0x03,
  kByteSize = 0x0b,
  kEncoding = 0x3e,
  kType = 0x49,
  kLinkageName = 0x6e,
  kMipsLinkageName = 0x2007,
};

enum Encoding : uint64_t { kBoolean = 2, kFloat = 4, kSigned = 5, kSignedChar = 6 };

[[noreturn]] void refuse(const auto&... cause) {
  base::fail(KEEL_ERROR_COMPILE_FAILED, "the debug information ", cause...);
}

// The bytes of a section, which PTX spells as lines such as ".b8 1,17". A label counts as zero.
std::string assemble(View ptx, View section) {
  std::string bytes;
  const size_t start = ptx.rfind(base::concat(".section\t", section));
  for (View rest = ptx.substr(std::min(start, ptx.size())); !rest.empty();) {
    const View line = take_line(rest);
    if (line.find('}') != View::npos) break;
    size_t bits = 0;
    if (!line.starts_with(".b")) continue;
    const char* items = std::from_chars(line.begin() + 2, line.end(), bits).ptr;
    for (const std::string& item : base::split(View(items, line.end()), ',')) {
      // A reference to another unit is ".debug_info+123".
      const View digits = View(item).substr(std::min(item.find_last_of(" \t+") + 1, item.size()));
      int64_t number = 0;
      std::from_chars(digits.begin(), digits.end(), number);
      bytes.append(reinterpret_cast<const char*>(&number), std::min(bits / 8, sizeof(number)));
    }
  }
  return bytes;
}

struct Cursor {
  View take(uint64_t size) {
    if (size > bytes.size() - at) refuse("is cut short");
    return bytes.substr(std::exchange(at, at + size), size);
  }

  uint64_t fixed(size_t size) {
    uint64_t number = 0;
    take(size).copy(reinterpret_cast<char*>(&number), size);
    return number;
  }

  uint64_t leb128() {
    uint64_t number = 0;
    for (uint64_t shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
      byte = fixed(1);
      if (shift < 64) number |= (byte & 0x7f) << shift;
    }
    return number;
  }

  View string() {
    const View text = take(bytes.find('\0', at) - at);
    take(1);
    return text;
  }

  View bytes;
  size_t at = 0;
};

// The layout of one kind of entry.
struct Abbreviation {
  uint64_t tag = 0;
  bool has_children = false;
  std::vector<std::pair<uint64_t, uint64_t>> attributes;  // And their forms.
};

std::map<uint64_t, Abbreviation> read_abbreviations(Cursor cursor) {
  std::map<uint64_t, Abbreviation> all;
  while (const uint64_t code = cursor.leb128()) {
    Abbreviation& layout = all[code] = {cursor.leb128(), cursor.fixed(1) != 0};
    while (const uint64_t attribute = cursor.leb128())
      layout.attributes.emplace_back(attribute, cursor.leb128());
    cursor.leb128();
  }
  return all;
}

// A function, a parameter or a type. Entries refer to each other by offset.
struct Entity {
  uint64_t tag = 0;
  View name;
  View symbol;
  uint64_t size = 0;
  uint64_t encoding = 0;
  uint64_t type = 0;
  std::vector<uint64_t> parameters;
};

struct Operand {
  uint64_t number = 0;
  View text;
};

// References come as offsets in the section.
Operand read_operand(Cursor& cursor, uint64_t form, uint64_t unit, uint64_t version) {
  switch (form) {
    case 0x01:  // addr
    case 0x07:  // data8
      return {cursor.fixed(8)};
    case 0x03:  // block2
      return {.text = cursor.take(cursor.fixed(2))};
    case 0x04:  // block4
      return {.text = cursor.take(cursor.fixed(4))};
    case 0x05:  // data2
      return {cursor.fixed(2)};
    case 0x06:  // data4
    case 0x17:  // sec_offset
      return {cursor.fixed(4)};
    case 0x08:  // string
      return {.text = cursor.string()};
    case 0x09:  // block
    case 0x18:  // exprloc
      return {.text = cursor.take(cursor.leb128())};
    case 0x0a:  // block1
      return {.text = cursor.take(cursor.fixed(1))};
    case 0x0b:  // data1
    case 0x0c:  // flag
      return {cursor.fixed(1)};
    case 0x0d:  // sdata
    case 0x0f:  // udata
      return {cursor.leb128()};
    case 0x10:  // ref_addr
      return {cursor.fixed(version == 2 ? 8 : 4)};
    case 0x13:  // ref4
      return {unit + cursor.fixed(4)};
    case 0x19:  // flag_present
      return {1};
    default:
      refuse("has the unknown form ", form);
  }
}

class DebugInfo {
 public:
  explicit DebugInfo(View ptx) : info_(assemble(ptx, ".debug_info")) {
    if (info_.empty()) return;  // The source has no function.
    const auto layouts = read_abbreviations({assemble(ptx, ".debug_abbrev")});
    for (Cursor cursor{info_}; cursor.at < info_.size();) read_unit(cursor, layouts);
  }

  Signatures signatures_of(const std::set<View>& kernels) const {
    Signatures functions;
    for (const auto& [offset, entity] : entities_) {
      if (entity.tag != kFunction || !kernels.contains(entity.symbol)) continue;
      functions.push_back({.name = std::string(entity.symbol)});
      for (const uint64_t parameter : entity.parameters)
        functions.back().parameters.push_back(describe(at(parameter)));
    }
    return functions;
  }

 private:
  void read_unit(Cursor& cursor, const std::map<uint64_t, Abbreviation>& layouts) {
    const uint64_t unit = cursor.at;
    const uint64_t end = unit + 4 + cursor.fixed(4);
    const uint64_t version = cursor.fixed(2);
    if (version > 4) refuse("is of DWARF ", version);
    cursor.take(5);  // Where the abbreviations are, and the size of an address.
    std::vector<Entity*> parents;
    while (cursor.at < end) {
      const uint64_t offset = cursor.at;
      const uint64_t code = cursor.leb128();
      if (code == 0) {
        if (!parents.empty()) parents.pop_back();
        continue;
      }
      if (!layouts.contains(code)) refuse("lacks the abbreviation ", code);
      const Abbreviation& layout = layouts.at(code);
      Entity& entity = entities_[offset] = {.tag = layout.tag};
      for (const auto& [attribute, form] : layout.attributes) {
        const Operand operand = read_operand(cursor, form, unit, version);
        if (attribute == kName) entity.name = operand.text;
        if (attribute == kLinkageName || attribute == kMipsLinkageName)
          entity.symbol = operand.text;
        if (attribute == kByteSize) entity.size = operand.number;
        if (attribute == kEncoding) entity.encoding = operand.number;
        if (attribute == kType) entity.type = operand.number;
      }
      if (entity.tag == kParameter && !parents.empty())
        parents.back()->parameters.push_back(offset);
      if (layout.has_children) parents.push_back(&entity);
    }
  }

  // An entity with no tag stands for void.
  const Entity& at(uint64_t offset) const {
    const auto found = entities_.find(offset);
    return found == entities_.end() ? void_ : found->second;
  }

  // Looks through typedefs and qualifiers.
  const Entity& type_of(const Entity& entity) const {
    const Entity& type = at(entity.type);
    const bool alias = type.tag == kTypedef || type.tag == kConst || type.tag == kVolatile ||
                       type.tag == kRestrict;
    return alias ? type_of(type) : type;
  }

  // Of a number, or of the numbers in an array or a vector.
  keel_scalar_type_t scalar_in(const Entity& type) const {
    if (type.tag == kArray) return scalar_in(type_of(type));
    if (type.tag == kEnumeration) return base::scalar_type_of(KEEL_VALUE_SIGNED, type.size);
    if (type.tag != kBaseType) return codeobj::cpp_scalar_type(type.name);  // A half or a vector.
    const bool is_signed = type.encoding == kSigned || type.encoding == kSignedChar;
    return base::scalar_type_of(type.encoding == kBoolean ? KEEL_VALUE_INTEGER
                                : type.encoding == kFloat ? KEEL_VALUE_FLOAT
                                : is_signed               ? KEEL_VALUE_SIGNED
                                                          : KEEL_VALUE_UNSIGNED,
                                type.size);
  }

  codeobj::Parameter describe(const Entity& declared) const {
    codeobj::Parameter parameter;
    // The members of a parameter pack have names such as "args#0".
    if (std::ranges::all_of(declared.name, is_word_character)) parameter.name = declared.name;
    const Entity& type = type_of(declared);
    if (type.tag == kPointer || type.tag == kReference) {
      parameter.kind = KEEL_PARAMETER_BUFFER;
      parameter.pointee = scalar_in(type_of(type));
    } else if (type.tag == kEnumeration) {
      parameter.kind = KEEL_PARAMETER_VALUE;
      parameter.type = KEEL_VALUE_INTEGER;
    } else if (type.tag == kBaseType || type.name == "__half") {
      parameter.kind = KEEL_PARAMETER_VALUE;
      parameter.type = base::kScalarTypes[scalar_in(type)].kind;
    } else if (type.tag == kStruct || type.tag == kClass || type.tag == kUnion) {
      // It may only wrap a pointer, so its kind is left to its size.
      parameter.type = KEEL_VALUE_COMPOSITE;
    }
    return parameter;
  }

  const std::string info_;
  const Entity void_{};
  std::map<uint64_t, Entity> entities_;
};

}  // namespace

Signatures read_debug_signatures(View ptx) {
  constexpr View kEntry = ".entry ";
  std::set<View> kernels;
  for (size_t at = 0; (at = ptx.find(kEntry, at)) != View::npos;) {
    at += kEntry.size();
    kernels.insert(ptx.substr(at, ptx.find('(', at) - at));
  }
  return DebugInfo(ptx).signatures_of(kernels);
}

}  // namespace keel::compiler
