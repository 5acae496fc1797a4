// Reads what a kernel wrote through keel/kernel.h. A kernel may have written anything there.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace keel::runtime {

// The text of all whole records.
std::string format_records(std::span<const uint32_t> records);

// The first failed assert. `header` has the words up to KEEL_WORD_TURNS.
std::string describe_failed_assert(std::span<const uint32_t> header, const std::string& kernel);

}  // namespace keel::runtime
