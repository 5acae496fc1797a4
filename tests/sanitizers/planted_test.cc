// Shows that the sanitizers see into libkeel, with the suppressions that the other tests have.
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "keel/keel.h"

namespace {

#ifdef __SANITIZE_THREAD__

TEST(Planted, RaceIsCaught) {
  const auto race = [] {
    keel_signal_t* signal = nullptr;
    keel_signal_create(0, &signal);
    uint64_t value = 0;
    std::thread other([&] { keel_signal_read(signal, &value); });
    value = 1;
    other.join();
    std::exit(0);
  };
  EXPECT_DEATH(race(), "data race");
}

#else

TEST(Planted, UseAfterReleaseIsCaught) {
  keel_signal_t* signal = nullptr;
  keel_signal_create(0, &signal);
  keel_signal_release(signal);
  EXPECT_DEATH(keel_signal_raise(signal, 1), "heap-use-after-free");
}

TEST(Planted, LeakIsCaught) {
  const auto leak = [] {
    keel_signal_t* signal = nullptr;
    for (int count = 0; count < 10; ++count) keel_signal_create(0, &signal);
    std::exit(0);
  };
  EXPECT_DEATH(leak(), "detected memory leaks");
}

TEST(Planted, UndefinedBehaviourIsCaught) {
  alignas(8) std::array<char, 16> bytes{};
  keel_signal_t* signal = nullptr;
  keel_signal_create(0, &signal);
  EXPECT_DEATH(keel_signal_read(signal, reinterpret_cast<uint64_t*>(&bytes[1])), "misaligned");
  keel_signal_release(signal);
}

#endif

}  // namespace
