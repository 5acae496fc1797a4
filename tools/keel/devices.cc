// `keel devices`.
#include <memory>
#include <set>

#include "base/text.h"
#include "tools/keel/command.h"
#include "tools/keel/open_device.h"
#include "tools/keel/output.h"
#include "tools/keel/probe.h"

namespace keel::tool {
namespace {

constexpr uint64_t kTimeoutSeconds = 60;

struct DevicesOptions {
  std::string device;
  bool json = false;
};

// Only devices of one driver can reach each other.
std::vector<std::string> peers_of(const Device& device, const Instance& instance) {
  std::vector<std::string> ids;
  for (const Device& other : instance.devices()) {
    const bool is_sibling =
        other.get() != device.get() && other.text("driver") == device.text("driver");
    if (is_sibling && device.reaches(other)) ids.emplace_back(other.id());
  }
  return ids;
}

void show_one(const std::string& id, bool as_json) {
  const Instance instance = instance_for(id);
  const Device device = instance.device(id.c_str());
  const std::vector<std::string> peers = peers_of(device, instance);
  std::vector<keel_property_t> properties(keel_device_property_count(device.get()));
  for (uint32_t index = 0; index < properties.size(); ++index) {
    properties[index] = result_of<keel_property_t>(keel_device_property_at, device.get(), index);
  }
  Table table({{""}, {""}});
  JsonWriter json;
  if (as_json) json.begin_object().key("devices").begin_array().begin_object();
  for (const keel_property_t& property : properties) {
    if (property.number == KEEL_UNKNOWN) continue;
    const bool bytes = property.type == KEEL_PROPERTY_BYTES;
    const bool number = bytes || property.type == KEEL_PROPERTY_NUMBER;
    if (as_json)
      number ? json.field(property.key, property.number) : json.field(property.key, property.text);
    table.add_row({property.key, bytes    ? base::byte_count(property.number)
                                 : number ? std::to_string(property.number)
                                          : property.text});
  }
  if (!peers.empty()) table.add_row({"reaches", base::join(peers)});
  if (!as_json) return table.print();
  json.key("reaches").begin_array();
  for (const std::string& peer : peers) json.value(peer);
  json.end().end().end().end();
}

void print_json(const std::vector<ProbedDriver>& drivers) {
  JsonWriter json;
  json.begin_object().key("drivers").begin_array();
  for (const ProbedDriver& driver : drivers) {
    json.begin_object()
        .field("name", driver.name)
        .field("available", !driver.broken && !driver.devices.empty());
    json.field("reason", driver.reason.empty() ? nullptr : driver.reason.c_str());
    json.field("library", driver.library.empty() ? nullptr : driver.library.c_str()).end();
  }
  json.end().key("devices").begin_array();
  for (const ProbedDriver& driver : drivers) {
    for (const ProbedDevice& device : driver.devices) {
      json.begin_object();
      for (const auto& [key, value] : device.properties) {
        const bool is_number =
            key == "total_memory" || key == "numa_node" || key.starts_with("pcie_");
        if (!is_number) json.field(key, value);
        if (is_number && !value.empty()) json.field(key, std::stoull(value));
      }
      json.end();
    }
  }
  json.end().end();
}

std::string link_of(const Fields& fields) {
  const std::string &generation = fields.at("pcie_generation"), &lanes = fields.at("pcie_lanes");
  return generation.empty() ? ""
                            : base::concat("PCIe ", generation, lanes.empty() ? "" : " x", lanes);
}

void print_libraries(const std::vector<ProbedDriver>& drivers) {
  Table table({{"DRIVER"}, {"VERSION"}, {"LIBRARY"}});
  for (const ProbedDriver& driver : drivers) {
    std::set<std::string> versions;
    for (const ProbedDevice& device : driver.devices)
      versions.insert(device.properties.at("driver_version"));
    if (!versions.empty()) table.add_row({driver.name, base::join(versions), driver.library});
  }
  print_line();
  table.print();
}

void print_list(const std::vector<ProbedDriver>& drivers) {
  Table table({{"ID"},
               {"NAME"},
               {"TYPE"},
               {"TARGET"},
               {"MEMORY", Table::kRight},
               {"PHYSICAL ID"},
               {"NODE"},
               {"LINK"}});
  bool found = false;
  for (const ProbedDriver& driver : drivers) {
    for (const auto& [fields, variable] : driver.devices) {
      found = true;
      table.add_row({{fields.at("id"), Style::kBold},
                     fields.at("name"),
                     fields.at("type"),
                     fields.at("target"),
                     base::byte_count(std::stoull(fields.at("total_memory"))),
                     fields.at("physical_id"),
                     fields.at("numa_node"),
                     link_of(fields)});
    }
  }
  found ? table.print() : print_line("No device was found.");
  if (found) print_libraries(drivers);
  bool first = true;
  for (const ProbedDriver& driver : drivers) {
    if (driver.reason.empty()) continue;
    if (std::exchange(first, false)) print_line();
    print_line(base::concat(driver.name,
                            driver.broken || driver.devices.empty() ? " is unavailable: " : ": ",
                            driver.reason),
               driver.broken ? Style::kBad : Style::kFaint);
  }
}

void run(const DevicesOptions& options) {
  if (!options.device.empty()) return show_one(options.device, options.json);
  const std::vector<ProbedDriver> drivers = probe_drivers(kTimeoutSeconds);
  options.json ? print_json(drivers) : print_list(drivers);
}

}  // namespace

Command devices_command() {
  const auto options = std::make_shared<DevicesOptions>();
  return {"devices",
          "List the devices, and why a driver is unavailable",
          "",
          {{"id", "ID", "Show every property of this device", &options->device},
           {"--json", "", "Print JSON", &options->json}},
          [options] { run(*options); }};
}

}  // namespace keel::tool
