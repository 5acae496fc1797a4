// The heat equation on a plate with cold edges. Each MPI rank has a band of rows on one device, and
// exchanges its outer rows while the device works on the inner ones. Rank 0 checks the result
// against a run on one rank, and that against the exact solution. From the repository's root:
//
//   mpicxx -std=c++20 examples/heat.cc $(pkg-config --cflags --libs keel) -o heat
//   mpirun -n 2 ./heat [DEVICE...]
//
// The ranks of a machine take the given devices in turn, or else those of the best driver.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <keel/keel.hpp>
#include <numbers>

namespace {

// Both sizes include the cold edges.
constexpr uint32_t kWidth = 100, kHeight = 129, kSteps = 200;
constexpr uint64_t kRowBytes = kWidth * sizeof(float);

// The plate starts as one sine wave, which each step multiplies by the same factor.
std::vector<float> exact(uint32_t steps) {
  const double across = 2 * std::numbers::pi / (kWidth - 1);
  const double down = 3 * std::numbers::pi / (kHeight - 1);
  const double height = std::pow(0.2 * (1 + 2 * std::cos(across) + 2 * std::cos(down)), steps);
  std::vector<float> plate(kWidth * kHeight);
  for (uint32_t y = 1; y + 1 < kHeight; ++y) {
    for (uint32_t x = 1; x + 1 < kWidth; ++x)
      plate[y * kWidth + x] = height * std::sin(across * x) * std::sin(down * y);
  }
  return plate;
}

// Gives the whole plate on the group's rank 0.
std::vector<float> solve(const keel::Device& device, MPI_Comm group) {
  int rank = 0, ranks = 0;
  MPI_Comm_rank(group, &rank);
  MPI_Comm_size(group, &ranks);
  if ((kHeight - 2) / ranks < 2) throw std::runtime_error("there must be two rows for each rank");
  const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
  const uint32_t start = (kHeight - 2) * rank / ranks;
  const uint32_t rows = (kHeight - 2) * (rank + 1) / ranks - start;

  // A band's rows are 1 to `rows`, between a row of each neighbour or a cold edge.
  const keel::Kernel heat = device.load_file("examples/heat.cl").kernel();
  const keel::Queue queue = device.create_queue();
  keel::Buffer now = device.allocate((rows + 2) * kRowBytes), next = device.allocate(now.size());
  const std::vector<float> initial = exact(0);
  for (const keel::Buffer& band : {now, next})
    queue.write(band, std::span(initial).subspan(start * kWidth, (rows + 2) * kWidth));
  const auto row = [&](uint32_t y) { return next.view(y * kRowBytes, kRowBytes); };
  const auto pinned = [&] { return device.allocate(kRowBytes, KEEL_MEMORY_PINNED); };
  const keel::Buffer top = pinned(), bottom = pinned(), over = pinned(), under = pinned();
  const auto exchange = [&](const keel::Buffer& out, int to, const keel::Buffer& in, int from) {
    MPI_Sendrecv(out.host().data(), kWidth, MPI_FLOAT, to, 0, in.host().data(), kWidth, MPI_FLOAT,
                 from, 0, group, MPI_STATUS_IGNORE);
  };

  constexpr uint32_t kGroups = (kWidth + 63) / 64;
  for (uint32_t step = 0; step < kSteps; ++step) {
    queue.launch(heat, {kGroups, 2}, {64}, {now, next, kWidth, 1u, rows - 1});
    queue.copy(row(1), top, kRowBytes);
    const uint64_t outer_rows = queue.copy(row(rows), bottom, kRowBytes);
    queue.launch(heat, {kGroups, rows - 2}, {64}, {now, next, kWidth, 2u, 1u});
    queue.timeline().wait(outer_rows);
    exchange(top, above, under, below);
    exchange(bottom, below, over, above);
    if (above != MPI_PROC_NULL) queue.copy(over, row(0), kRowBytes);
    if (below != MPI_PROC_NULL) queue.copy(under, row(rows + 1), kRowBytes);
    std::swap(now, next);
  }

  std::vector<float> plate(kWidth * kHeight);
  queue.read(now, std::span(plate).subspan((start + 1) * kWidth, rows * kWidth), kRowBytes);
  MPI_Reduce(rank == 0 ? MPI_IN_PLACE : plate.data(), plate.data(), plate.size(), MPI_FLOAT,
             MPI_SUM, 0, group);
  return plate;
}

keel::Device choose_device(std::span<char*> ids) {
  MPI_Comm machine = MPI_COMM_NULL;
  int rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &rank);
  MPI_Comm_free(&machine);
  const keel::Instance instance = keel::Instance::create();
  if (!ids.empty()) return instance.device(ids[rank % ids.size()]);
  const keel::Device best = instance.device();
  std::vector<keel::Device> devices = instance.devices();
  std::erase_if(devices,
                [&](auto& device) { return device.text("driver") != best.text("driver"); });
  return devices[rank % devices.size()];
}

float largest_difference(const std::vector<float>& a, const std::vector<float>& b) {
  float largest = 0;
  for (size_t i = 0; i < a.size() && !std::isnan(largest); ++i)
    largest = std::max(std::abs(a[i] - b[i]), largest);
  return largest;
}

}  // namespace

int main(int argc, char** argv) try {
  // Keel has threads of its own, and none of them calls MPI.
  int threading = 0, rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const keel::Device device = choose_device({argv + 1, argv + argc});
  std::printf("rank %d is on %s\n", rank, device.id());
  const std::vector<float> together = solve(device, MPI_COMM_WORLD);
  bool right = true;
  if (rank == 0) {
    const std::vector<float> alone = solve(device, MPI_COMM_SELF);
    const float mismatch = largest_difference(together, alone);
    const float error = largest_difference(alone, exact(kSteps));
    std::printf("largest difference from one rank: %g\n", mismatch);
    std::printf("largest difference from the exact solution: %g\n", error);
    right = mismatch < 1e-5f && error < 1e-4f;  // Devices of different kinds may round differently.
  }
  MPI_Finalize();
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "heat: %s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, 1);
}
