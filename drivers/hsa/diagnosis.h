// Finds out why there is no device. ROCr gives one status for every cause.
#pragma once

#include <filesystem>
#include <string>

#include "drivers/hsa/api.h"

namespace keel::hsa {

// `devices` is the folder of the system's device files.
std::string explain_failed_start(hsa_status_t status, const std::filesystem::path& devices);
std::string explain_missing_gpu(const std::filesystem::path& devices);

}  // namespace keel::hsa
