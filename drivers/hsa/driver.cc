#include "drivers/hsa/driver.h"

#include "drivers/hsa/device.h"
#include "drivers/hsa/diagnosis.h"

namespace keel::hsa {
namespace {

std::vector<hsa_agent_t> agents_of_type(hsa_device_type_t type) {
  auto agents = collect<hsa_agent_t>(api().hsa_iterate_agents);
  std::erase_if(agents,
                [&](hsa_agent_t agent) { return read_info(agent, HSA_AGENT_INFO_DEVICE) != type; });
  return agents;
}

// ROCr is never shut down: other libraries in the process may share it.
driver::Discovery discover() {
  if (const hsa_status_t status = api().hsa_init(); status != HSA_STATUS_SUCCESS) {
    base::fail(KEEL_ERROR_UNAVAILABLE, explain_failed_start(status, "/dev"));
  }
  const std::vector<hsa_agent_t> gpus = agents_of_type(HSA_DEVICE_TYPE_GPU);
  if (gpus.empty()) base::fail(KEEL_ERROR_UNAVAILABLE, explain_missing_gpu("/dev"));
  const std::vector<hsa_agent_t> cpus = agents_of_type(HSA_DEVICE_TYPE_CPU);
  driver::Discovery discovery;
  for (const hsa_agent_t gpu : gpus) {
    try {
      discovery.devices.push_back(std::make_unique<Device>(gpu, cpus));
    } catch (const base::Failure& failure) {
      discovery.leave_out(read_text(gpu, HSA_AGENT_INFO_NAME), failure.what());
    }
  }
  return discovery;
}

}  // namespace

const keel_driver_t* driver_table() { return driver::table<discover>("hsa"); }

}  // namespace keel::hsa
