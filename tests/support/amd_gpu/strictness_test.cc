// Each mistake ends the process with a report, and the same program without it runs.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>

#include "tests/support/amd_gpu/chip.h"
#include "tests/support/amd_gpu/test_client.h"

namespace keel::amd_gpu {
namespace {

constexpr hsa_fence_scope_t kNone = HSA_FENCE_SCOPE_NONE;
constexpr hsa_fence_scope_t kAgent = HSA_FENCE_SCOPE_AGENT;
constexpr hsa_fence_scope_t kSystem = HSA_FENCE_SCOPE_SYSTEM;

const void* number(uint64_t value) { return reinterpret_cast<const void*>(value); }

// `program` gives a result of 8 unless it is told to make its mistake.
void expect_caught(const char* report, const std::function<uint32_t(TestClient&, bool)>& program,
                   const char* settings = "") {
  const auto run = [&](bool mistake) {
    TestClient client("kernels", settings);
    return program(client, mistake);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(run(true), report);
  EXPECT_EQ(run(false), 8u);
}

uint32_t set_then_add(TestClient& client, Ordering first, Ordering second) {
  uint32_t* middle = client.device_memory();
  uint32_t* out = client.host_memory();
  client.run({client.dispatch("set", {middle, number(0)})});
  client.run({client.dispatch("set", {middle, number(7)}, first),
              client.dispatch("add_one", {out, middle}, second), TestClient::barrier({}, {})});
  return out[63];
}

TEST(Simulator, CatchesADroppedBarrierBit) {
  expect_caught("race: .* no barrier bit orders them", [](TestClient& client, bool mistake) {
    return set_then_add(client, {}, {.barrier = !mistake});
  });
}

TEST(Simulator, RunsPacketsWithoutTheBarrierBitOutOfOrder) {
  TestClient client;
  hsa_amd_profiling_set_profiler_enabled(client.queue, 1);
  std::vector<Packet> packets;
  for (int i = 0; i < 2; ++i) {
    packets.push_back(client.dispatch("set", {client.device_memory(), number(1)}, {false}));
    packets.back().completion_signal = client.signal();
  }
  TestClient::submit(client.queue, packets);
  std::array<hsa_amd_profiling_dispatch_time_t, 2> times;
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(client.wait(packets[i].completion_signal));
    hsa_amd_profiling_get_dispatch_time(client.gpus[0], packets[i].completion_signal, &times[i]);
  }
  EXPECT_LT(times[1].end, times[0].end);
}

TEST(Simulator, LetsAtomicOperationsOverlap) {
  TestClient client;
  uint32_t* total = client.host_memory();
  *total = 0;
  client.run({client.dispatch("count", {total}), client.dispatch("count", {total}, {false}),
              TestClient::barrier({}, {})});
  EXPECT_EQ(*total, 128u);
}

TEST(Simulator, CatchesAMissingReleaseBetweenKernels) {
  expect_caught("weak fence: .* release at agent scope", [](TestClient& client, bool mistake) {
    return set_then_add(client, {true, kAgent, mistake ? kNone : kAgent}, {true, kAgent, kNone});
  });
}

TEST(Simulator, CatchesAMissingAcquireBetweenKernels) {
  expect_caught("weak fence: .* acquire at agent scope", [](TestClient& client, bool mistake) {
    return set_then_add(client, {true, kAgent, kAgent}, {true, mistake ? kNone : kAgent, kAgent});
  });
}

TEST(Simulator, CatchesFencesTooWeakForTheHost) {
  const auto add = [](TestClient& client, Ordering ordering) {
    uint32_t* words = client.host_memory();
    // The first kernel finds nothing in the cache, as HIP relies on.
    for (const Ordering each : {Ordering{.acquire = kAgent}, ordering}) {
      std::fill_n(words, 64, 7);
      client.run({client.dispatch("add_one", {words, words}, each)});
    }
    return words[0];
  };
  expect_caught("reads host memory .* in the cache, which needs an acquire at system scope",
                [&](TestClient& client, bool mistake) {
                  return add(client, {.acquire = mistake ? kAgent : kSystem});
                });
  expect_caught("signals the host, but .* release at system scope",
                [&](TestClient& client, bool mistake) {
                  return add(client, {.release = mistake ? kAgent : kSystem});
                });
}

TEST(Simulator, CatchesAReleaseTooWeakForADmaCopy) {
  expect_caught("DMA queue .* release at system scope", [](TestClient& client, bool mistake) {
    uint32_t* words = client.device_memory();
    uint32_t* out = client.host_memory();
    client.run(
        {client.dispatch("set", {words, number(8)}, {.release = mistake ? kAgent : kSystem})});
    const hsa_signal_t copied = client.signal();
    hsa_amd_memory_async_copy(out, client.cpu, words, client.gpus[0], 256, 0, nullptr, copied);
    client.wait(copied);
    return out[0];
  });
}

TEST(Simulator, CatchesAMissingWaitBetweenQueues) {
  expect_caught("race: .* no signal orders them", [](TestClient& client, bool mistake) {
    uint32_t* words = client.device_memory();
    uint32_t* out = client.host_memory();
    client.run({client.dispatch("set", {words, number(0)})});
    const hsa_signal_t gate = client.signal();
    const hsa_signal_t seen = client.signal();
    const hsa_signal_t written = client.signal();
    const hsa_signal_t read = client.signal();
    // The gate holds the writer until the reader has been submitted.
    TestClient::submit(client.queue,
                       {TestClient::barrier(gate, {}), client.dispatch("set", {words, number(7)}),
                        TestClient::barrier({}, written)});
    TestClient::submit(
        client.new_queue(),
        {TestClient::barrier({}, seen), TestClient::barrier(mistake ? gate : written, {}),
         client.dispatch("add_one", {out, words}), TestClient::barrier({}, read)});
    client.wait(seen);
    hsa_signal_store_screlease(gate, 0);
    client.wait(written);
    client.wait(read);
    return out[0];
  });
}

TEST(Simulator, CatchesAMissingAllowAccess) {
  expect_caught("forbidden access: .* hsa_amd_agents_allow_access",
                [](TestClient& client, bool mistake) {
                  uint32_t* out = client.host_memory(4096, !mistake);
                  client.run({client.dispatch("set", {out, number(8)})});
                  return out[0];
                });
}

TEST(Simulator, CatchesAMissingAllowAccessBetweenGpus) {
  const auto program = [](TestClient& client, bool mistake) {
    uint32_t* peer = client.device_memory(1);
    uint32_t* out = client.host_memory();
    if (!mistake) hsa_amd_agents_allow_access(1, client.gpus.data(), nullptr, peer);
    client.run(
        {client.dispatch("set", {peer, number(7)}), client.dispatch("add_one", {out, peer})});
    return out[0];
  };
  expect_caught("forbidden access: GPU node 1 .* memory of node 2", program, "gpus=2");
}

TEST(Simulator, CatchesAnUnsetHiddenArgument) {
  expect_caught("poisoned value: .* unset kernel argument", [](TestClient& client, bool mistake) {
    uint32_t* out = client.host_memory();
    Packet packet = client.dispatch("global_id", {out});
    packet.workgroup_size_x = 4;
    // hidden_group_size_x follows the pointer and three block counts.
    if (!mistake) static_cast<uint16_t*>(packet.kernarg_address)[10] = 4;
    client.run({packet});
    return out[8];
  });
}

TEST(Simulator, CatchesAnArgumentLeftOverFromAnEarlierLaunch) {
  expect_caught("poisoned value", [](TestClient& client, bool mistake) {
    uint32_t* out = client.host_memory();
    const Packet packet = client.dispatch("set", {out, number(7)});
    client.run({packet});
    auto* arguments = static_cast<const void**>(packet.kernarg_address);
    arguments[1] = number(8);
    if (!mistake) arguments[0] = out;
    client.run({packet});
    return out[0];
  });
}

TEST(Simulator, CatchesAKernargReusedTooEarly) {
  expect_caught("kernarg reused too early", [](TestClient& client, bool mistake) {
    uint32_t* out = client.host_memory();
    const hsa_signal_t seen = client.signal();
    const hsa_signal_t gate = client.signal();
    Packet packet = client.dispatch("set", {out, number(8)});
    packet.completion_signal = client.signal();
    TestClient::submit(client.queue,
                       {TestClient::barrier({}, seen), TestClient::barrier(gate, {}), packet});
    client.wait(seen);
    if (mistake) static_cast<uint32_t*>(packet.kernarg_address)[2] = 9;
    hsa_signal_store_screlease(gate, 0);
    client.wait(packet.completion_signal);
    return out[0];
  });
}

TEST(Simulator, LetsPoisonBeCopiedButNotComputedWith) {
  expect_caught("poisoned value", [](TestClient& client, bool mistake) {
    uint32_t* words = client.device_memory();
    uint32_t* out = client.host_memory();
    client.run({client.dispatch("copy", {out, words})});
    EXPECT_EQ(out[0], 0xffbadbad);
    if (!mistake) client.run({client.dispatch("set", {words, number(7)})});
    client.run({client.dispatch("add_one", {out, words})});
    return out[0];
  });
}

TEST(Simulator, CatchesAccessesBeyondLocalAndScratchMemory) {
  expect_caught("byte 256 of local memory", [](TestClient& client, bool mistake) {
    Packet packet = client.dispatch("poke_local", {number(mistake ? 256 : 252)});
    packet.group_segment_size = 256;
    return client.run({packet}) ? 8 : 0;
  });
  expect_caught("bytes of scratch memory", [](TestClient& client, bool mistake) {
    return client.run({client.dispatch("poke_scratch", {number(mistake ? 20 : 15)})}) ? 8 : 0;
  });
}

TEST(Simulator, CatchesAnUnknownOpcode) {
  expect_caught("unknown opcode: SOPP 0xd", [](TestClient& client, bool mistake) {
    uint32_t* out = client.host_memory();
    client.run({client.dispatch(mistake ? "unknown_opcode" : "set", {out, number(8)})});
    return out[0];
  });
}

TEST(Simulator, KeepsDeviceMemoryFromTheHost) {
  expect_caught(
      "",
      [](TestClient& client, bool mistake) {
        volatile uint32_t* word = mistake ? client.device_memory() : client.host_memory();
        *word = 8;
        return *word;
      },
      "large_bar=0");
}

// A launch of `set` whose arguments are in `memory`.
Packet set_from(TestClient& client, void* memory, uint32_t* out, uint64_t value) {
  Packet packet = client.dispatch("set", {});
  packet.kernarg_address = memory;
  std::ranges::copy(std::array<const void*, 2>{out, number(value)},
                    static_cast<const void**>(memory));
  return packet;
}

TEST(Simulator, CatchesArgumentsThatAreNotExecutable) {
  if (chip_name() == "gfx90a") GTEST_SKIP() << "the oldest ROCr has no executable memory to offer";
  expect_caught("not in executable memory", [](TestClient& client, bool mistake) {
    uint32_t* out = client.host_memory();
    client.run({set_from(client, client.argument_memory(false, !mistake), out, 8)});
    return out[0];
  });
}

TEST(Simulator, CatchesArgumentsInDeviceMemoryThatWereNotFlushed) {
  for (const uint64_t forgotten : {7, 8}) {
    const auto program = [&](TestClient& client, bool mistake) {
      hsa_amd_hdp_flush_t flush{};
      hsa_agent_get_info(client.gpus[0],
                         static_cast<hsa_agent_info_t>(HSA_AMD_AGENT_INFO_HDP_FLUSH), &flush);
      uint32_t* out = client.host_memory();
      void* memory = client.argument_memory(true);
      for (const uint64_t value : {7, 8}) {
        const Packet packet = set_from(client, memory, out, value);
        if (!mistake || value != forgotten) *flush.HDP_MEM_FLUSH_CNTL = 1;
        client.run({packet});
      }
      return out[0];
    };
    expect_caught("missing flush", program, "large_bar=1");
  }
}

TEST(Simulator, LocksMemoryInBothWays) {
  for (const bool svm : {false, true}) {
    TestClient client("kernels", svm ? "svm=1" : "svm=0");
    alignas(4096) static std::array<uint32_t, 1024> words;
    void* for_gpu = nullptr;
    ASSERT_EQ(hsa_amd_memory_lock(&words, sizeof words, nullptr, 0, &for_gpu), HSA_STATUS_SUCCESS);
    hsa_amd_pointer_info_t info{.size = sizeof info};
    hsa_amd_pointer_info(for_gpu, &info, nullptr, nullptr, nullptr);
    EXPECT_EQ(info.type, svm ? HSA_EXT_POINTER_TYPE_UNKNOWN : HSA_EXT_POINTER_TYPE_LOCKED);
    EXPECT_EQ(for_gpu == &words, svm);
    client.run({client.dispatch("set", {for_gpu, number(8 + svm)})});
    EXPECT_EQ(words[63], 8u + svm);
    hsa_amd_memory_unlock(&words);
  }
}

TEST(Simulator, CatchesAGridBarrierThatCannotWork) {
  if (chip_name() != "gfx90a") GTEST_SKIP() << "later chips synchronise through memory";
  const auto program = [](TestClient& client, hsa_queue_type_t type, bool set_up) {
    client.queue = client.new_queue(type);
    Packet meet = client.dispatch("meet", {number(2)});
    meet.grid_size_x = 3 * 64;
    if (set_up) client.run({client.dispatch("set_up_barrier", {number(2)})});
    return client.run({meet}) ? 8 : 0;
  };
  expect_caught("outside the cooperative queue", [&](TestClient& client, bool mistake) {
    return program(client, mistake ? HSA_QUEUE_TYPE_MULTI : HSA_QUEUE_TYPE_COOPERATIVE, true);
  });
  expect_caught("no kernel before it has set up", [&](TestClient& client, bool mistake) {
    return program(client, HSA_QUEUE_TYPE_COOPERATIVE, !mistake);
  });
}

TEST(Simulator, RefusesAnUnknownSetting) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(TestClient("kernels", "gpu=2"), "holds \"gpu=2\"; .* gpus");
}

TEST(Simulator, FaultsOnAWildAddress) {
  TestClient client;
  EXPECT_FALSE(client.run({client.dispatch("set", {number(0x123000), number(1)})}));
  EXPECT_EQ(client.fault_address, 0x123000u);
}

TEST(Simulator, StopsAQueueAtATrap) {
  TestClient client;
  EXPECT_FALSE(client.run({client.dispatch("trap", {})}));
  EXPECT_EQ(client.queue_error, HSA_STATUS_ERROR_EXCEPTION);
}

TEST(Simulator, RefusesAnOversizedWorkgroup) {
  TestClient client;
  Packet packet = client.dispatch("trap", {});
  packet.grid_size_x = packet.workgroup_size_x = 2048;
  EXPECT_FALSE(client.run({packet}));
  EXPECT_EQ(client.queue_error, HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

TEST(Simulator, InjectsAQueueError) {
  TestClient client("kernels", "fail_dispatch=2,queue_error=4");
  EXPECT_TRUE(client.run({client.dispatch("set", {client.device_memory(), number(1)})}));
  EXPECT_FALSE(client.run({client.dispatch("set", {client.device_memory(), number(1)})}));
  EXPECT_EQ(client.queue_error, static_cast<hsa_status_t>(HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION));
}

TEST(Simulator, LimitsTheNumberOfQueues) {
  TestClient client("kernels", "queues=3");  // ROCr and the client each have one.
  EXPECT_NE(client.new_queue(), nullptr);
  EXPECT_EQ(client.new_queue(), nullptr);
}

}  // namespace
}  // namespace keel::amd_gpu
