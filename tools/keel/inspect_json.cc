#include "tools/keel/inspect_report.h"
#include "tools/keel/output.h"

namespace keel::tool {
namespace {

// The API gives "" for text that a file lacks, and JSON has null for that.
const char* or_null(const char* text) { return *text ? text : nullptr; }

class JsonReport : public InspectReport {
 public:
  explicit JsonReport(const InspectedFile& file) {
    json_.begin_object().field("file", file.path).field("format", file.format);
    json_.field("image_count", file.image_count);
    if (file.choice) {
      json_.key("choice").begin_object().field("device", file.choice->device);
      json_.known_field("image", file.choice->image ? *file.choice->image : KEEL_UNKNOWN);
      json_.field("reason", or_null(file.choice->reason.c_str())).end();
    }
    json_.key("images").begin_array();
  }

  void add(const Finding& finding) override {
    const keel_image_info_t& info = finding.listed.info;
    json_.begin_object()
        .field("index", finding.listed.index)
        .field("format", info.format)
        .field("target", info.target)
        .field("version", or_null(finding.listed.version().c_str()))
        .field("size", info.size)
        .field("compression", info.compression)
        .field("section", or_null(info.section))
        .field("group", info.group);
    if (!finding.extracted_to.empty()) json_.field("extracted_to", finding.extracted_to);
    if (finding.image) write_contents(*finding.image, finding.kernels);
    json_.end();
  }

  void finish() override { json_.end().end(); }

 private:
  void write_contents(const InspectedImage& image, const std::vector<InspectedKernel>& kernels) {
    json_.field("error", or_null(image.error().c_str()));
    json_.field("needs_linking", (image.info().flags & KEEL_CODE_NEEDS_LINKING) != 0);
    json_.key("kernels").begin_array();
    for (const InspectedKernel& kernel : kernels) write_kernel(kernel);
    json_.end().key("variables").begin_array();
    for (const keel_variable_info_t& variable : image.variables()) {
      json_.begin_object().field("name", variable.name).known_field("size", variable.size).end();
    }
    json_.end().key("constants").begin_array();
    for (const keel_constant_info_t& constant : image.constants()) {
      json_.begin_object().field("id", constant.id).field("name", or_null(constant.name));
      json_.field("size", constant.size).field("default_bits", constant.default_bits).end();
    }
    json_.end();
  }

  void write_kernel(const InspectedKernel& kernel) {
    const keel_kernel_info_t& info = kernel.info;
    json_.begin_object().field("name", info.name).field("demangled", kernel.demangled);
    if (kernel.details.flags & KEEL_KERNEL_PARAMETERS_UNKNOWN) {
      json_.field("args", nullptr).field("hidden_args", nullptr);
    } else {
      write_parameters("args", kernel.parameters);
      write_parameters("hidden_args", kernel.hidden_parameters);
    }
    write_workgroup_size(kernel);
    json_.known_field("max_workgroup_size", info.max_workgroup_size)
        .known_field("subgroup_size", info.subgroup_size)
        .known_field("packed_size", info.packed_size)
        .known_field("local_bytes", info.local_bytes)
        .known_field("scratch_bytes", info.scratch_bytes)
        .field("dynamic_stack", (kernel.details.flags & KEEL_KERNEL_DYNAMIC_STACK) != 0)
        .known_field("registers", info.registers)
        .known_field("scalar_registers", info.scalar_registers)
        .end();
  }

  void write_workgroup_size(const InspectedKernel& kernel) {
    if (kernel.info.workgroup_size[0] == 0) {
      json_.field("workgroup_size", nullptr);
    } else {
      json_.key("workgroup_size").begin_array();
      for (const uint32_t size : kernel.info.workgroup_size) json_.value(size);
      json_.end();
    }
    json_.key("workgroup_size_constants").begin_array();
    for (const uint64_t id : kernel.details.workgroup_size_constants) {
      id == KEEL_UNKNOWN ? json_.value(nullptr) : json_.value(id);
    }
    json_.end();
  }

  void write_parameters(const char* key, const std::vector<keel_parameter_info_t>& parameters) {
    json_.key(key).begin_array();
    for (const keel_parameter_info_t& info : parameters) {
      json_.begin_object()
          .field("name", or_null(info.name))
          .field("kind", info.kind == KEEL_PARAMETER_UNKNOWN ? nullptr : kind_name(info.kind))
          .field("type", or_null(type_name(info.type)))
          .field("pointee", or_null(pointee_name(info.pointee)))
          .known_field("size", info.size)
          .known_field("offset", info.offset);
      if (*info.detail) json_.field("detail", info.detail);
      if (info.binding != KEEL_UNKNOWN) json_.field("set", info.set).field("binding", info.binding);
      json_.end();
    }
    json_.end();
  }

  JsonWriter json_;
};

}  // namespace

std::unique_ptr<InspectReport> json_report(const InspectedFile& file) {
  return std::make_unique<JsonReport>(file);
}

}  // namespace keel::tool
