// Changes what a vendor answers. A driver starts once, so each test has its own process.
#pragma once

#include <gmock/gmock.h>

#include "base/embedded_files.h"
#include "keel/keel.hpp"
#include "tests/support/amd_gpu/own_process.h"
#include "tests/support/fails_with.h"
#include "tests/support/interposer/interposer.h"

namespace keel::conformance {
base::EmbeddedFiles code();
}

namespace keel::specification {

using conformance::code;

inline void in_own_process(const std::function<void()>& body) {
  const std::string writable = testing::TempDir();
  amd_gpu::in_own_process({{"XDG_CACHE_HOME", writable.c_str()}}, body);
}

// The vendor's own function, and one in its place, which is a lambda with no captures.
#define ORIGINAL(name) reinterpret_cast<decltype(&(name))>(interposer::original(#name))
#define SUBSTITUTE(name, ...)   \
  interposer::substitute(#name, \
                         reinterpret_cast<void*>(static_cast<decltype(&(name))>(__VA_ARGS__)))

// Runs the conformance suite's `stir` on 64 words.
inline void expect_stirs(const Device& device, const Module& module, const Buffer& words) {
  const Queue queue = device.create_queue();
  queue.fill(words, 2u);
  queue.launch(module.kernel("stir"), 1, 64, {words, 1u, 64u});
  EXPECT_THAT(queue.read<uint32_t>(words), testing::Each(7));
}

}  // namespace keel::specification
