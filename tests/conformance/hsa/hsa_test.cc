// What only an AMD GPU does, through the public API. Each test has its own simulated machine.
#include <algorithm>
#include <string>
#include <thread>

#include "tests/conformance/hsa/gpu.h"

namespace keel::hsa {

base::EmbeddedFiles other_code();

namespace {

std::string reason() { return Instance::create("hsa").drivers().at(0).reason; }

void expect_runs(const Device& device, const Kernel& set) {
  const Queue queue = device.create_queue();
  const Buffer words = device.allocate(1024);
  queue.launch(set, 4, 64, {words, 5u});
  EXPECT_THAT(queue.read<uint32_t>(words), Each(5));
}

TEST(Hsa, DescribesTheSimulatedGpu) {
  in_own_process({{"KEEL_SIMULATOR", "memory_mib=512"}}, [] {
    const Device device = gpu();
    EXPECT_EQ(device.text("name"), "Simulated " + chip_name());
    EXPECT_EQ(device.text("target"), chip_name() + ":sramecc+:xnack-");
    EXPECT_EQ(device.text("physical_id"), "pci:0000:41:00.0");
    EXPECT_EQ(device.text("hsa.uuid"), "GPU-0000000000005101");
    EXPECT_EQ(device.text("hsa.profile"), "base");
    EXPECT_EQ(device.text("hsa.pool.0.flags"), "coarse-grained");
    EXPECT_THAT(
        (std::array{device.text("hsa.host_pool.1.flags"), device.text("hsa.host_pool.2.flags")}),
        testing::Contains("kernarg, fine-grained"));
    for (const auto& [key, number] : {std::pair("compute_units", 4),
                                      {"total_memory", 512 << 20},
                                      {"max_local_memory", 64 << 10},
                                      {"max_workgroup_size_z", 1024},
                                      {"hsa.chip_id", chip_name() == "gfx90a" ? 0x740f : 0x74a1},
                                      {"hsa.cache.l1", 16 << 10},
                                      {"hsa.cache.l2", 8 << 20},
                                      {"hsa.max_work_items_per_compute_unit", 2048},
                                      {"hsa.pool.0.size", 512 << 20}}) {
      EXPECT_EQ(device.number(key), number) << key;
    }
  });
}

TEST(Hsa, SaysWhenRocrFindsNoGpu) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=0"}},
                 [] { EXPECT_THAT(reason(), HasSubstr("ROCr started but found no GPU")); });
}

TEST(Hsa, SaysWhenTheGpusAreHidden) {
  in_own_process({{"ROCR_VISIBLE_DEVICES", "7"}},
                 [] { EXPECT_THAT(reason(), HasSubstr("ROCR_VISIBLE_DEVICES is \"7\"")); });
}

TEST(Hsa, RefusesABadSetting) {
  in_own_process({{"KEEL_HSA_QUEUES", "4k"}},
                 [] { EXPECT_THAT(reason(), HasSubstr("KEEL_HSA_QUEUES is \"4k\"")); });
}

TEST(Hsa, PicksItsImageFromPlainAndCompressedBundles) {
  in_own_process({}, [] {
    const Device device = gpu();
    for (const char* file : {"bundle.hsaco", "compressed.hsaco"}) {
      expect_runs(device, device.load(other_code().find(file)).kernel("set"));
    }
  });
}

TEST(Hsa, SaysWhyCodeDoesNotFit) {
  in_own_process({}, [] {
    const Device device = gpu();
    if (!is_rocr_6_3()) {
      EXPECT_THAT([&] { kernel(device, "set", "v6"); },
                  FailsWith(KEEL_ERROR_WRONG_TARGET, "v6", "up to v5", "-mcode-object-version=5"));
    } else {
      expect_runs(device, kernel(device, "set", "v6"));
    }
    EXPECT_THAT([&] { device.load(other_code().find("other.gfx1100.hsaco")); },
                FailsWith(KEEL_ERROR_WRONG_TARGET, "gfx1100", chip_name() + ":sramecc+:xnack-"));
    EXPECT_THAT([&] { device.load(other_code().find(code_file("xnack"))); },
                FailsWith(KEEL_ERROR_WRONG_TARGET, "needs xnack+", "has xnack-"));
  });
}

TEST(Hsa, RefusesLocalArgumentsThatFitOnlyWithoutTheirAlignment) {
  in_own_process({}, [] {
    const Device device = gpu();
    const Queue queue = device.create_queue();
    const Buffer words = device.allocate(256);
    // After 20 static bytes and these 16, the vectors start at 48.
    const auto launch = [&](uint64_t vector_bytes) {
      queue.launch(kernel(device, "locals"), 1, 1,
                   {words, Argument::local(16), Argument::local(vector_bytes)});
    };
    queue.fill(words, 4u);
    EXPECT_THAT([&] { launch(65536 - 36); }, FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "65548 bytes"));
    launch(65536 - 48);
    EXPECT_EQ(queue.read<uint32_t>(words)[1], 48u);
  });
}

TEST(Hsa, AFaultFailsEverySignalThatDependsOnItAndEveryGpu) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=2"}}, [] {
    const Device device = gpu();
    const Device peer = gpu("hsa:1");
    const Queue queue = device.create_queue();
    const Queue dependent = device.create_queue();
    const Queue elsewhere = peer.create_queue();
    const Buffer words = peer.allocate(256);
    const Signal gate = Signal::create();
    const Signal done = Signal::create();
    const std::array<uint32_t, 3> wild = {0x123000, 0, 1};
    const Kernel set = kernel(device, "set");
    keel_launch_t launch = keel::launch(set, 1, 64, {});
    launch.packed = wild.data();
    launch.packed_size = sizeof wild;
    queue.wait(gate, 1);
    dependent.wait(queue.timeline(), queue.enqueue(launch));
    dependent.signal(done, 1);
    gate.raise(1);
    EXPECT_THAT([&] { done.wait(1); }, FailsWith(KEEL_ERROR_DEVICE_LOST, "0x123000"));
    EXPECT_THAT([&] { queue.finish(); }, FailsWith(KEEL_ERROR_DEVICE_LOST, "0x123000"));
    EXPECT_THAT([&] { device.create_queue(); }, FailsWith(KEEL_ERROR_DEVICE_LOST, "0x123000"));
    EXPECT_THAT(
        [&] {
          elsewhere.fill(words, 1u);
          elsewhere.finish();
        },
        FailsWith(KEEL_ERROR_DEVICE_LOST, "another GPU"));
  });
}

TEST(Hsa, ALackOfScratchIsOutOfMemoryAndANewQueueWorks) {
  in_own_process({{"KEEL_SIMULATOR", "scratch_mib=0"}}, [] {
    const Device device = gpu();
    const Kernel hungry = kernel(device, "use_scratch");
    const Buffer words = device.allocate(256);
    for (int round = 0; round < 6; ++round) {
      const Queue queue = device.create_queue();
      EXPECT_THAT([&] { queue.timeline().wait(queue.launch(hungry, 1, 64, {words, 0u})); },
                  FailsWith(KEEL_ERROR_OUT_OF_MEMORY, "scratch"));
    }
    expect_runs(device, kernel(device, "set"));
  });
}

TEST(Hsa, AThousandQueuesThatWaitForLaterOnesRunOnTwoRings) {
  in_own_process({{"KEEL_SIMULATOR", "queues=3"}}, [] {
    const Device device = gpu();
    const Kernel mix = kernel(device, "mix");
    const Buffer words = device.allocate(256);
    std::vector<Queue> queues(1000);
    for (Queue& queue : queues) queue = device.create_queue();
    for (uint32_t index = 0; index + 1 < queues.size(); ++index) {
      queues[index].wait(queues[index + 1].timeline(), 2);
      queues[index].launch(mix, 1, 64, {words, index});
    }
    queues.back().fill(words, 0u);
    queues.back().launch(mix, 1, 64, {words, 999u});
    uint32_t expected = 0;
    for (uint32_t index = queues.size(); index-- > 0;) expected = expected * 3 + index;
    EXPECT_THAT(queues.front().read<uint32_t>(words), Each(expected));
  });
}

// Gives the bytes that DMA engines moved, for each byte that went from one GPU to the other.
uint64_t hops_between_gpus() {
  constexpr uint32_t kSize = 1 << 20;
  const Device from = gpu();
  const Device to = gpu("hsa:1");
  const Queue producer = from.create_queue();
  const Queue consumer = to.create_queue();
  const Buffer source = from.allocate(kSize);
  const Buffer target = to.allocate(kSize);
  const Kernel mix = kernel(to, "mix");
  const uint64_t before = read_statistics().dma_bytes;
  consumer.wait(producer.timeline(), producer.fill(source, 2u));
  consumer.copy(source, target, kSize);
  consumer.launch(mix, kSize / 1024, 256, {target, 1u});
  consumer.finish();
  const uint64_t moved = read_statistics().dma_bytes - before;
  EXPECT_THAT(consumer.read<uint32_t>(target), Each(7));
  return moved / kSize;
}

TEST(Hsa, LinkedGpusCopyDirectly) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=2"}}, [] { EXPECT_EQ(hops_between_gpus(), 1u); });
}

TEST(Hsa, OtherGpusCopyThroughTheHost) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=2,peers=0"}},
                 [] { EXPECT_EQ(hops_between_gpus(), 2u); });
}

TEST(Hsa, BranchesOfAGraphHaveNoBarrierBetweenThem) {
  in_own_process({}, [] {
    constexpr uint32_t kBranches = 8;
    const Device device = gpu();
    const Queue queue = device.create_queue();
    const Kernel set = kernel(device, "set");
    const Kernel mix = kernel(device, "mix");
    const Buffer words = device.allocate(256 * kBranches);
    const Graph graph = device.create_graph();
    std::vector<uint32_t> ends;
    for (uint32_t branch = 0; branch < kBranches; ++branch) {
      const Buffer part = words.view(256 * branch, 256);
      ends.push_back(graph.add(launch(mix, 1, 64, {part, 1u}),
                               {graph.add(launch(set, 1, 64, {part, branch}))}));
    }
    graph.add(launch(mix, kBranches, 64, {words, 0u}), ends);
    queue.timeline().wait(queue.replay(graph));
    // Only the first kernel at each of the three depths waits and acquires.
    EXPECT_THAT(read_statistics().acquires, testing::ElementsAre(2 * (kBranches - 1), 2, 1));
    const auto result = queue.read<uint32_t>(words);
    for (uint32_t branch = 0; branch < kBranches; ++branch) {
      EXPECT_EQ(result[64 * branch], (branch * 3 + 1) * 3);
    }
  });
}

TEST(Hsa, ImportsAnAgentThatKeelHasNotUsed) {
  in_own_process({{"KEEL_SIMULATOR", "gpus=2"}}, [] {
    const Device second = gpu("hsa:1");
    keel_native_t last{sizeof(last)};
    ROCR(hsa_iterate_agents)(
        [](hsa_agent_t agent, void* handle) {
          *static_cast<uint64_t*>(handle) = agent.handle;
          return HSA_STATUS_SUCCESS;
        },
        last.handles);
    const Device imported = result_of<Instance>(keel_instance_import, "hsa", &last).device();
    EXPECT_EQ(imported.id(), second.id());
    expect_runs(imported, kernel(imported, "set"));
    last.handles[0] = 1;
    EXPECT_THAT([&] { result_of<Instance>(keel_instance_import, "hsa", &last); },
                FailsWith(KEEL_ERROR_NOT_FOUND, "none of the hsa driver's devices"));
  });
}

// Of the smallest size, as another library would make it.
hsa_queue_t* foreign_queue(const Device& device,
                           void (*on_error)(hsa_status_t, hsa_queue_t*, void*) = nullptr) {
  const hsa_agent_t agent{result_of<keel_native_t>(keel_device_native, device.get()).handles[0]};
  hsa_queue_t* queue = nullptr;
  EXPECT_EQ(ROCR(hsa_queue_create)(agent, 64, HSA_QUEUE_TYPE_MULTI, on_error, nullptr, UINT32_MAX,
                                   UINT32_MAX, &queue),
            HSA_STATUS_SUCCESS);
  return queue;
}

Queue import(const Device& device, hsa_queue_t* queue) {
  const keel_native_t native{sizeof native, 0, {reinterpret_cast<uint64_t>(queue)}};
  return result_of<Queue>(keel_queue_import, device.get(), &native);
}

hsa_signal_t new_signal() {
  hsa_signal_t signal{};
  ROCR(hsa_signal_create)(1, 0, nullptr, &signal);
  return signal;
}

// Writes a packet of the caller's own.
void put_barrier(hsa_queue_t* queue, hsa_signal_t awaited, hsa_signal_t completion) {
  const uint64_t index = ROCR(hsa_queue_add_write_index_relaxed)(queue, 1);
  auto& packet = static_cast<hsa_barrier_and_packet_t*>(queue->base_address)[index % queue->size];
  std::ranges::fill(packet.dep_signal, hsa_signal_t{});
  packet.dep_signal[0] = awaited;
  packet.completion_signal = completion;
  packet.reserved0 = packet.reserved1 = packet.reserved2 = 0;
  __atomic_store_n(&packet.header, HSA_PACKET_TYPE_BARRIER_AND, __ATOMIC_RELEASE);
  ROCR(hsa_signal_store_screlease)(queue->doorbell_signal, index);
}

TEST(Hsa, AnImportedRingTakesBatchesThatAreLongerThanItIs) {
  in_own_process({}, [] {
    const Device device = gpu();
    hsa_queue_t* ring = foreign_queue(device);
    const Queue queue = import(device, ring);
    const Kernel mix = kernel(device, "mix");
    const Buffer words = device.allocate(256);
    const Signal gate = Signal::create();
    std::array<uint64_t, 2> times{};
    uint32_t expected = 0;
    queue.wait(gate, 1);
    queue.timestamp(&times[0]);
    queue.fill(words, 0u);
    for (uint32_t value = 0; value < 1000; ++value) {
      queue.launch(mix, 1, 64, {words, value});
      expected = expected * 3 + value;
    }
    queue.timestamp(&times[1]);
    gate.raise(1);
    EXPECT_THAT(queue.read<uint32_t>(words), Each(expected));
    EXPECT_GT(times[1], times[0]);
    EXPECT_EQ(ring->size, 64u);
    EXPECT_GT(ROCR(hsa_queue_load_write_index_relaxed)(ring), 1000u);
  });
}

TEST(Hsa, ABracketWaitsForTheCallersPacketsAndTheRingStaysTheCallers) {
  in_own_process({}, [] {
    const Device device = gpu();
    hsa_queue_t* ring = foreign_queue(device);
    const hsa_signal_t gate = new_signal();
    const hsa_signal_t done = new_signal();
    {
      const Queue queue = import(device, ring);
      put_barrier(ring, gate, {});
      EXPECT_EQ(
          result_of<keel_native_t>(keel_queue_begin_native, queue.get(), KEEL_FOREVER).handles[0],
          reinterpret_cast<uint64_t>(ring));
      const auto point = result_of<uint64_t>(keel_queue_end_native, queue.get());
      EXPECT_EQ(keel_signal_wait(queue.timeline().get(), point, 20'000'000), KEEL_ERROR_TIMEOUT);
      ROCR(hsa_signal_store_screlease)(gate, 0);
      queue.finish();
    }
    device.trim();
    put_barrier(ring, {}, done);
    while (ROCR(hsa_signal_load_scacquire)(done) != 0) std::this_thread::yield();
    EXPECT_EQ(ROCR(hsa_queue_destroy)(ring), HSA_STATUS_SUCCESS);
    expect_runs(device, kernel(device, "set"));
  });
}

TEST(Hsa, AMemoryFaultOnAnImportedRingLosesTheDevice) {
  in_own_process({{"KEEL_SIMULATOR", "fail_dispatch=1"}}, [] {
    const Device device = gpu();
    const Queue queue = import(device, foreign_queue(device));
    queue.launch(kernel(device, "set"), 1, 64, {device.allocate(256), 1u});
    EXPECT_THAT([&] { queue.finish(); }, FailsWith(KEEL_ERROR_DEVICE_LOST, "memory fault"));
  });
}

TEST(Hsa, ATrapOnAnImportedRingFailsItsQueue) {
  in_own_process({}, [] {
    const Device device = gpu();
    const Queue queue =
        import(device, foreign_queue(device, [](hsa_status_t, hsa_queue_t*, void*) {}));
    queue.launch(kernel(device, "trap"), 1, 64, {});
    EXPECT_THAT([&] { queue.finish(); },
                FailsWith(KEEL_ERROR_INTERNAL, "stopped the imported", "trap"));
    expect_runs(device, kernel(device, "set"));
  });
}

TEST(Hsa, LeavesAFaultToRocrWhenItHasHadNoWork) {
  const auto fault_on_foreign_ring = [] {
    const Device device = gpu();
    const Queue idle = device.create_queue();
    put_barrier(foreign_queue(device), {0x123000}, {});
    std::this_thread::sleep_for(std::chrono::seconds(30));
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(fault_on_foreign_ring(), "Memory access fault by GPU .* 0x123000");
}

TEST(Hsa, AnImportedRingDoesNotRunWorkThatWaitsForAFailure) {
  in_own_process({{"KEEL_SIMULATOR", "scratch_mib=0"}}, [] {
    const Device device = gpu();
    const Queue own = device.create_queue();
    const Queue imported = import(device, foreign_queue(device));
    const Buffer words = device.allocate(256, KEEL_MEMORY_PINNED);
    const Kernel hungry = kernel(device, "use_scratch");
    const hsa_signal_t gate = new_signal();
    std::ranges::fill(words.host<uint32_t>(), 1);
    check(keel_queue_wait_native(own.get(), gate.handle, 0, nullptr));
    imported.wait(own.timeline(), own.launch(hungry, 1, 64, {device.allocate(256), 0u}));
    imported.fill(words, 2u);
    while (imported.statistics().commands < 2) std::this_thread::yield();
    ROCR(hsa_signal_store_screlease)(gate, 0);
    EXPECT_THAT([&] { imported.finish(); }, FailsWith(KEEL_ERROR_OUT_OF_MEMORY, "scratch"));
    EXPECT_THAT(words.host<uint32_t>(), Each(1));
    expect_runs(device, kernel(device, "set"));
  });
}

TEST(Hsa, RefusesARingThatItCannotWriteTo) {
  in_own_process({}, [] {
    const Device device = gpu();
    hsa_queue_t single{.type = HSA_QUEUE_TYPE_SINGLE,
                       .features = HSA_QUEUE_FEATURE_KERNEL_DISPATCH};
    hsa_queue_t for_agents{.type = HSA_QUEUE_TYPE_MULTI,
                           .features = HSA_QUEUE_FEATURE_AGENT_DISPATCH};
    EXPECT_THAT([&] { import(device, nullptr); }, FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "null"));
    EXPECT_THAT([&] { import(device, &single); },
                FailsWith(KEEL_ERROR_UNSUPPORTED, "HSA_QUEUE_TYPE_MULTI"));
    EXPECT_THAT([&] { import(device, &for_agents); },
                FailsWith(KEEL_ERROR_INVALID_ARGUMENT, "does not dispatch kernels"));
  });
}

}  // namespace
}  // namespace keel::hsa
