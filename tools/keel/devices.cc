// `keel devices`.
#include <memory>

#include "base/text.h"
#include "keel/keel.hpp"
#include "tools/keel/command.h"
#include "tools/keel/output.h"

namespace keel::tool {
namespace {

struct Options {
  std::string device;
  bool json = false;
};

// Without `all`, leaves out the one that has to open the device.
std::vector<keel_property_t> properties_of(const Device& device, bool all) {
  std::vector<keel_property_t> properties;
  if (!all) {
    for (const char* key :
         {"id", "driver", "name", "vendor", "type", "target", "physical_id", "total_memory"}) {
      properties.push_back(device.property(key));
    }
  }
  for (uint32_t index = 0; all && index < keel_device_property_count(device.get()); ++index) {
    properties.push_back(result_of<keel_property_t>(keel_device_property_at, device.get(), index));
  }
  return properties;
}

bool is_number(const keel_property_t& property) {
  return property.type == KEEL_PROPERTY_NUMBER || property.type == KEEL_PROPERTY_BYTES;
}

void print_json(const Instance& instance, const std::vector<Device>& devices, bool all) {
  std::vector<std::vector<keel_property_t>> lists;
  lists.reserve(devices.size());
  for (const Device& device : devices) lists.push_back(properties_of(device, all));
  JsonWriter json;
  json.begin_object().key("drivers").begin_array();
  for (const keel_driver_info_t& driver : instance.drivers()) {
    json.begin_object().field("name", driver.name).field("available", driver.status == KEEL_OK);
    json.field("reason", *driver.reason ? driver.reason : nullptr).end();
  }
  json.end().key("devices").begin_array();
  for (const auto& properties : lists) {
    json.begin_object();
    for (const keel_property_t& property : properties) {
      is_number(property) ? json.field(property.key, property.number)
                          : json.field(property.key, property.text);
    }
    json.end();
  }
  json.end().end();
}

void print_properties(const Device& device) {
  Table table({{""}, {""}});
  for (const keel_property_t& property : properties_of(device, true)) {
    table.add_row({property.key, property.type == KEEL_PROPERTY_BYTES
                                     ? base::byte_count(property.number)
                                 : is_number(property) ? std::to_string(property.number)
                                                       : property.text});
  }
  table.print();
}

void print_list(const Instance& instance) {
  Table table({{"ID"}, {"NAME"}, {"TYPE"}, {"TARGET"}, {"MEMORY", Table::kRight}, {"PHYSICAL ID"}});
  for (const Device& device : instance.devices()) {
    table.add_row({{device.id(), Style::kBold},
                   device.text("name"),
                   device.text("type"),
                   device.text("target"),
                   base::byte_count(device.number("total_memory")),
                   device.text("physical_id")});
  }
  table.print();
  if (instance.devices().empty()) print_line("No device was found.");
  bool first = true;
  for (const keel_driver_info_t& driver : instance.drivers()) {
    if (!*driver.reason) continue;
    if (std::exchange(first, false)) print_line();
    print_line(base::concat(driver.name,
                            driver.status == KEEL_OK ? ": " : " is unavailable: ", driver.reason),
               Style::kFaint);
  }
}

void run(const Options& options) {
  const Instance instance = Instance::create();
  if (options.device.empty())
    return options.json ? print_json(instance, instance.devices(), false) : print_list(instance);
  const Device device = instance.device(options.device.c_str());
  options.json ? print_json(instance, {device}, true) : print_properties(device);
}

}  // namespace

Command devices_command() {
  const auto options = std::make_shared<Options>();
  return {"devices",
          "List the devices, and why a driver is unavailable",
          "",
          {{"id", "ID", "Show every property of this device", &options->device},
           {"--json", "", "Print JSON", &options->json}},
          [options] { run(*options); }};
}

}  // namespace keel::tool
