// The keys are those of "Code Object Metadata" in LLVM's AMDGPU user guide.
#include "codeobj/amdgpu_metadata.h"

#define MSGPACK_NO_BOOST
#include <msgpack.hpp>

#include <algorithm>
#include <charconv>
#include <utility>

#include "codeobj/bytes.h"
#include "codeobj/value_types.h"

namespace keel::codeobj {
namespace {

using Object = msgpack::object;

std::string_view as_string(const Object& object) {
  if (object.type != msgpack::type::STR) return {};
  return {object.via.str.ptr, object.via.str.size};
}

// Null if the key is absent.
const Object* find(const Object& map, std::string_view key, msgpack::type::object_type type) {
  if (map.type != msgpack::type::MAP) refuse("the AMD metadata has no map to hold ", key);
  for (const auto& entry : std::span(map.via.map.ptr, map.via.map.size)) {
    if (as_string(entry.key) != key) continue;
    if (entry.val.type != type) refuse("the AMD metadata's ", key, " has the wrong type");
    return &entry.val;
  }
  return nullptr;
}

std::string text(const Object& map, std::string_view key) {
  const Object* value = find(map, key, msgpack::type::STR);
  return std::string(value ? as_string(*value) : "");
}

std::optional<uint32_t> number(const Object& map, std::string_view key) {
  const Object* value = find(map, key, msgpack::type::POSITIVE_INTEGER);
  return value ? std::optional(narrow(value->via.u64, key)) : std::nullopt;
}

std::span<const Object> list(const Object& map, std::string_view key) {
  const Object* value = find(map, key, msgpack::type::ARRAY);
  if (!value) return {};
  return {value->via.array.ptr, value->via.array.size};
}

// `parameter.detail` comes in as the metadata's value kind.
void add_parameter(Parameter parameter, Kernel& kernel) {
  if (!parameter.size || !parameter.offset || parameter.detail.empty()) {
    refuse("a parameter of kernel ", quote(kernel.name), " lacks its kind, size or offset");
  }
  const uint32_t end = narrow(add(*parameter.offset, *parameter.size), "the end of a parameter");
  // Metadata written by hand often understates the block.
  kernel.argument_block_size = std::max(kernel.argument_block_size.value_or(0), end);
  check_limit(kernel.parameters.size() + kernel.hidden_parameters.size() + 1, limits::kParameters,
              "the number of parameters");
  const std::string& kind = parameter.detail;
  if (kind.starts_with("hidden_")) {
    parameter.kind = KEEL_PARAMETER_HIDDEN;
    kernel.hidden_parameters.push_back(std::move(parameter));
    return;
  }
  parameter.kind = kind == "by_value"                 ? KEEL_PARAMETER_VALUE
                   : kind == "global_buffer"          ? KEEL_PARAMETER_BUFFER
                   : kind == "dynamic_shared_pointer" ? KEEL_PARAMETER_LOCAL
                                                      : KEEL_PARAMETER_OPAQUE;
  if (parameter.kind != KEEL_PARAMETER_OPAQUE) parameter.detail.clear();
  if (parameter.kind != KEEL_PARAMETER_BUFFER) parameter.pointee = KEEL_SCALAR_UNKNOWN;
  kernel.packed_size = std::max(*kernel.packed_size, end);
  kernel.parameters.push_back(std::move(parameter));
}

Kernel read_kernel(const Object& map) {
  const Object* dynamic_stack = find(map, ".uses_dynamic_stack", msgpack::type::BOOLEAN);
  Kernel kernel{.name = text(map, ".name"),
                .packed_size = 0,
                .max_workgroup_size = number(map, ".max_flat_workgroup_size"),
                .subgroup_size = number(map, ".wavefront_size"),
                .registers = number(map, ".vgpr_count"),
                .scalar_registers = number(map, ".sgpr_count"),
                .dynamic_stack = dynamic_stack && dynamic_stack->via.boolean,
                .descriptor_symbol = text(map, ".symbol"),
                .argument_block_size = number(map, ".kernarg_segment_size"),
                .argument_block_alignment = number(map, ".kernarg_segment_align")};
  if (kernel.name.empty() || kernel.descriptor_symbol.empty()) {
    refuse("a kernel in the AMD metadata lacks its name or symbol");
  }
  if (const auto sizes = list(map, ".reqd_workgroup_size"); !sizes.empty()) {
    std::array<uint32_t, 3> size{};
    for (size_t axis = 0; axis < size.size(); ++axis) {
      if (sizes.size() != size.size() || sizes[axis].type != msgpack::type::POSITIVE_INTEGER) {
        refuse("the workgroup size of kernel ", quote(kernel.name), " is not three numbers");
      }
      size[axis] = narrow(sizes[axis].via.u64, "a workgroup size");
    }
    if (size != std::array<uint32_t, 3>{}) kernel.workgroup_size = size;
  }
  for (const Object& argument : list(map, ".args")) {
    add_parameter({.name = text(argument, ".name"),
                   .type = opencl_value_type(text(argument, ".type_name")),
                   .pointee = opencl_pointee(text(argument, ".type_name")),
                   .detail = text(argument, ".value_kind"),
                   .size = number(argument, ".size"),
                   .offset = number(argument, ".offset"),
                   .pointee_alignment = number(argument, ".pointee_align")},
                  kernel);
  }
  return kernel;
}

// Walks a document without building it, since building trusts each array's stated length.
struct Checker : msgpack::null_visitor {
  bool start_array(uint32_t) { return enter(); }
  bool start_map(uint32_t) { return enter(); }
  bool end_array() { return leave(); }
  bool end_map() { return leave(); }

  bool enter() {
    check_limit(++depth, limits::kMetadataDepth, "the nesting of the AMD metadata");
    return true;
  }
  bool leave() {
    --depth;
    return true;
  }

  uint64_t depth = 0;
};

std::string_view trim(std::string_view text, std::string_view unwanted) {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

// "HiddenGlobalOffsetX" becomes "hidden_global_offset_x", as later versions spell it.
std::string snake_case(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    const bool capital = letter >= 'A' && letter <= 'Z';
    if (capital && !result.empty()) result += '_';
    result += capital ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return result;
}

std::optional<uint32_t> parse_number(std::string_view text) {
  uint32_t value = 0;
  if (std::from_chars(text.begin(), text.end(), value).ec != std::errc()) return std::nullopt;
  return value;
}

}  // namespace

AmdgpuMetadata read_msgpack_metadata(Bytes note) {
  const std::string_view bytes = as_text(note);
  msgpack::object_handle document;
  try {
    Checker checker;
    if (!msgpack::parse(bytes.data(), bytes.size(), checker)) {
      refuse("the AMD metadata is not valid MessagePack");
    }
    document = msgpack::unpack(bytes.data(), bytes.size());
  } catch (const msgpack::unpack_error& error) {
    refuse("the AMD metadata is not valid MessagePack: ", error.what());
  }
  AmdgpuMetadata metadata{.target = text(*document, "amdhsa.target")};
  for (const Object& kernel : list(*document, "amdhsa.kernels")) {
    metadata.kernels.push_back(read_kernel(kernel));
  }
  return metadata;
}

// Only LLVM ever wrote this YAML, always one key to a line and with the same indentation.
AmdgpuMetadata read_yaml_metadata(std::string_view note) {
  constexpr size_t kKernelIndent = 4;
  constexpr size_t kParameterIndent = 8;
  AmdgpuMetadata metadata;
  std::string_view kernel_key;
  std::optional<Parameter> parameter;
  uint32_t alignment = 1;
  const auto finish_parameter = [&] {
    if (!parameter) return;
    Kernel& kernel = metadata.kernels.back();
    parameter->offset =
        narrow(align_up(kernel.argument_block_size.value_or(0), alignment), "a parameter's offset");
    add_parameter(*std::exchange(parameter, std::nullopt), kernel);
  };
  while (!note.empty()) {
    const std::string_view line = note.substr(0, note.find('\n'));
    note.remove_prefix(std::min(line.size() + 1, note.size()));
    const size_t indent = line.find_first_not_of(" -");
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const bool new_item = indent >= 2 && line[indent - 2] == '-';
    const std::string_view key = line.substr(indent, colon - indent);
    const std::string_view value = trim(line.substr(colon + 1), " '\"\r");
    if (new_item || indent < kParameterIndent) finish_parameter();
    if (indent == kKernelIndent) {
      kernel_key = key;
      if (new_item && key == "Name") {
        metadata.kernels.push_back({.name = std::string(value), .packed_size = 0});
      }
    } else if (indent == kParameterIndent && kernel_key == "Args" && !metadata.kernels.empty()) {
      if (!parameter) parameter.emplace();
      if (key == "Name") parameter->name = value;
      if (key == "ValueKind") parameter->detail = snake_case(value);
      if (key == "TypeName") parameter->type = opencl_value_type(value);
      if (key == "TypeName") parameter->pointee = opencl_pointee(value);
      if (key == "Size") parameter->size = parse_number(value);
      if (key == "Align") alignment = parse_number(value).value_or(1);
      if (key == "PointeeAlign") parameter->pointee_alignment = parse_number(value);
    }
  }
  finish_parameter();
  return metadata;
}

}  // namespace keel::codeobj
