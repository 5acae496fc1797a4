#include <map>
#include <tuple>

#include "base/text.h"
#include "tools/keel/inspect_demangle.h"
#include "tools/keel/inspect_report.h"
#include "tools/keel/output.h"

namespace keel::tool {
namespace {

using base::byte_count;
using base::concat;

std::string known(uint64_t number) { return number == KEEL_UNKNOWN ? "" : concat(number); }

std::string counted(uint64_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string_view compression(const keel_image_info_t& info) {
  return std::string_view(info.compression) == "none" ? "" : info.compression;
}

void print_heading(const InspectedFile& file) {
  print_line(concat(file.path, ": ", file.format, ", ",
                    file.image_count == 0 ? "no GPU code" : counted(file.image_count, "image")),
             Style::kBold);
  if (file.choice && file.choice->image) {
    print_line(concat(file.choice->device, " would load image ", *file.choice->image),
               Style::kGood);
  }
}

class ListReport : public InspectReport {
 public:
  void add(const Finding& finding) override {
    const keel_image_info_t& info = finding.listed.info;
    table_.add_row({concat(finding.listed.index), info.format, info.target,
                    finding.listed.version(), byte_count(info.size), compression(info),
                    info.section, finding.extracted_to});
  }

  void finish() override { table_.print(); }

 private:
  Table table_{{{"IMAGE", Table::kRight},
                {"FORMAT"},
                {"TARGET"},
                {"VERSION"},
                {"SIZE", Table::kRight},
                {"COMPRESSION"},
                {"SECTION"},
                {"EXTRACTED TO"}}};
};

class SummaryReport : public InspectReport {
 public:
  void add(const Finding& finding) override {
    const keel_image_info_t& info = finding.listed.info;
    // By the number of digits first, so that sm_90 comes before sm_100.
    const std::string_view target = info.target;
    const size_t digits = target.substr(0, target.find(':')).size() -
                          (target.starts_with("sm_") && target.back() >= 'a');
    for (Totals* totals : {&targets_[{info.format, digits, info.target}], &all_}) {
      ++totals->images;
      totals->kernels += finding.image->info().kernel_count;
      totals->bytes += info.size;
    }
  }

  void finish() override {
    Table table({{"FORMAT"},
                 {"TARGET"},
                 {"IMAGES", Table::kRight},
                 {"KERNELS", Table::kRight},
                 {"SIZE", Table::kRight}});
    const auto add_row = [&](std::string_view format, std::string_view target,
                             const Totals& totals) {
      table.add_row({format, target, concat(totals.images), concat(totals.kernels),
                     byte_count(totals.bytes)});
    };
    for (const auto& [key, totals] : targets_) add_row(std::get<0>(key), std::get<2>(key), totals);
    if (targets_.size() > 1) add_row("all", "", all_);
    table.print();
    print_line("For kernels and their arguments, add --kernel TEXT, --image INDEX or --all.",
               Style::kFaint);
  }

 private:
  struct Totals {
    uint64_t images = 0;
    uint64_t kernels = 0;
    uint64_t bytes = 0;
  };

  std::map<std::tuple<std::string, size_t, std::string>, Totals> targets_;
  Totals all_;
};

std::string describe_resources(const InspectedKernel& kernel) {
  const keel_kernel_info_t& info = kernel.info;
  std::vector<std::string> facts;
  if (info.workgroup_size[0] != 0) {
    std::vector<std::string> sizes;
    for (size_t axis = 0; axis < 3; ++axis) {
      const std::string id = known(kernel.details.workgroup_size_constants[axis]);
      sizes.push_back(
          concat(info.workgroup_size[axis], id.empty() ? "" : " (constant " + id + ")"));
    }
    facts.push_back("workgroup " + base::join(sizes, " x "));
  } else if (info.max_workgroup_size != KEEL_UNKNOWN) {
    facts.push_back(concat("workgroup up to ", info.max_workgroup_size));
  }
  const auto add = [&](std::string_view name, uint64_t number, std::string_view unit = "") {
    if (number != KEEL_UNKNOWN) facts.push_back(concat(name, ' ', number, unit));
  };
  add("subgroup", info.subgroup_size);
  add("registers", info.registers);
  add("scalar registers", info.scalar_registers);
  add("local", info.local_bytes, " B");
  add("scratch", info.scratch_bytes, " B");
  if (kernel.details.flags & KEEL_KERNEL_DYNAMIC_STACK) facts.emplace_back("dynamic stack");
  if (kernel.details.flags & KEEL_KERNEL_PARAMETERS_UNKNOWN)
    facts.emplace_back("arguments unknown");
  return base::join(facts);
}

void print_kernel(const InspectedKernel& kernel) {
  print_line();
  print_line("  " + kernel.demangled, Style::kBold);
  if (kernel.demangled != kernel.info.name) print_line(concat("    symbol ", kernel.info.name));
  if (const std::string resources = describe_resources(kernel); !resources.empty()) {
    print_line("    " + resources);
  }
  Table table({{"ARG", Table::kRight},
               {"KIND"},
               {"TYPE"},
               {"SET", Table::kRight},
               {"BINDING", Table::kRight},
               {"OFFSET", Table::kRight},
               {"SIZE", Table::kRight},
               {"NAME"}});
  size_t index = 0;
  for (const auto* parameters : {&kernel.parameters, &kernel.hidden_parameters}) {
    for (const keel_parameter_info_t& info : *parameters) {
      const std::string kind =
          concat(kind_name(info.kind), *info.detail ? concat(" (", info.detail, ')') : "");
      table.add_row({info.kind == KEEL_PARAMETER_HIDDEN ? "" : concat(index++), kind,
                     info.pointee ? concat(pointee_name(info.pointee), '*') : type_name(info.type),
                     known(info.set), known(info.binding), known(info.offset), known(info.size),
                     info.name});
    }
  }
  table.print(4);
}

void print_globals(const InspectedImage& image) {
  Table variables({{"SIZE", Table::kRight}, {"VARIABLE"}});
  for (const keel_variable_info_t& variable : image.variables()) {
    variables.add_row({known(variable.size), demangle(variable.name)});
  }
  if (image.info().variable_count != 0) print_line();
  variables.print(2);
  Table constants({{"CONSTANT", Table::kRight},
                   {"SIZE", Table::kRight},
                   {"DEFAULT BITS", Table::kRight},
                   {"NAME"}});
  for (const keel_constant_info_t& constant : image.constants()) {
    constants.add_row({concat(constant.id), concat(constant.size), base::hex(constant.default_bits),
                       constant.name});
  }
  if (image.info().constant_count != 0) print_line();
  constants.print(2);
}

class FullReport : public InspectReport {
 public:
  void add(const Finding& finding) override {
    const keel_image_info_t& info = finding.listed.info;
    const InspectedImage& image = *finding.image;
    const std::string version = finding.listed.version();
    std::vector<std::string> facts = {
        concat(info.format, version.empty() ? "" : " v", version, " for ", info.target),
        byte_count(info.size)};
    if (!compression(info).empty()) facts.push_back(concat("compression ", info.compression));
    if (*info.section) facts.push_back(concat("in ", info.section));
    if (image.info().flags & KEEL_CODE_NEEDS_LINKING) facts.emplace_back("not linked");
    facts.push_back(image.error().empty() ? counted(image.info().kernel_count, "kernel")
                                          : "unreadable");
    print_line();
    print_line(concat("image ", finding.listed.index, ": ", base::join(facts)),
               image.error().empty() ? Style::kBold : Style::kBad);
    for (const InspectedKernel& kernel : finding.kernels) print_kernel(kernel);
    print_globals(image);
  }
};

}  // namespace

std::unique_ptr<InspectReport> list_report(const InspectedFile& file) {
  print_heading(file);
  return std::make_unique<ListReport>();
}

std::unique_ptr<InspectReport> summary_report(const InspectedFile& file) {
  print_heading(file);
  return std::make_unique<SummaryReport>();
}

std::unique_ptr<InspectReport> full_report(const InspectedFile& file) {
  print_heading(file);
  return std::make_unique<FullReport>();
}

}  // namespace keel::tool
