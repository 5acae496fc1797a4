// max(A * B + bias, 0): a Keel kernel, cuBLAS and another Keel kernel, in order on one queue and
// with no wait on the host. To prove that, the device is held until all three are enqueued.
// Usage, from the repository's root: cublas
#include <cublas_v2.h>

#include <algorithm>
#include <cstdio>
#include <keel/keel.hpp>
#include <limits>

namespace {

constexpr int kSide = 256, kCount = kSide * kSide;
constexpr float kBias = 3;

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

float* pointer(const keel::Buffer& buffer) {
  return reinterpret_cast<float*>(buffer.info().device_address);
}

void multiply(cublasHandle_t cublas, const keel::Queue& queue, const keel::Buffer& a,
              const keel::Buffer& b, const keel::Buffer& c) {
  const float one = 1, zero = 0;
  const auto stream =
      keel::result_of<keel_native_t>(keel_queue_begin_native, queue.get(), KEEL_FOREVER);
  check(cublasSetStream(cublas, reinterpret_cast<cudaStream_t>(stream.handles[0])));
  check(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, pointer(a), kSide,
                    pointer(b), kSide, &zero, pointer(c), kSide));
  const auto done = keel::result_of<uint64_t>(keel_queue_end_native, queue.get());
  // Keel cannot see which buffers foreign work uses.
  for (const keel::Buffer& buffer : {a, b, c}) buffer.retain_until(queue.timeline(), done);
}

int count_right(const std::vector<float>& c, int seed) {
  int right = 0;
  for (int i = 0; i < kCount; ++i) {
    const int row = i % kSide, column = i / kSide;
    int sum = 0;
    for (int k = 0; k < kSide; ++k)
      sum += ((row + k * kSide + seed) % 7 - 3) * ((k + column * kSide + seed) % 5 - 2);
    right += c[i] == std::max(sum + kBias, 0.0f);
  }
  return right;
}

}  // namespace

int main() try {
  // Keel and cuBLAS both work in the GPU's primary context, so they share pointers and streams.
  const keel::Device device = keel::Instance::create("cuda").device("cuda:0");
  cublasHandle_t cublas = nullptr;
  check(cublasCreate(&cublas));
  const keel::Module module = device.load_file("examples/cublas.cu");
  const keel::Kernel hold = module.kernel("hold"), generate = module.kernel("generate"),
                     activate = module.kernel("activate");
  const keel::Queue queue = device.create_queue();
  const auto matrix = [&] { return device.allocate(kCount * sizeof(float)); };
  const keel::Buffer a = matrix(), b = matrix(), c = matrix();
  const keel::Buffer gate = device.allocate(2 * sizeof(int), KEEL_MEMORY_FINE_GRAINED);
  volatile int& open = gate.host<int>()[0];
  volatile int& gave_up = gate.host<int>()[1];

  // cuBLAS may wait for the device while it loads its kernels, so the first round is not held.
  bool good = true;
  for (const int round : {0, 1}) {
    open = round == 0;
    gave_up = 0;
    queue.fill(c, std::numeric_limits<float>::quiet_NaN());
    queue.launch(hold, {1}, {1}, {gate});

    queue.launch(generate, {kCount / 256}, {256}, {a, b, round});
    multiply(cublas, queue, a, b, c);
    queue.launch(activate, {kCount / 256}, {256}, {c, kBias});

    open = 1;
    const int right = count_right(queue.read<float>(c), round);
    const char* how = round == 0 ? "warming up" : gave_up ? "the host waited" : "with no host wait";
    std::printf("%s: cuBLAS got %d of %d right, %s\n", device.id(), right, kCount, how);
    good = good && right == kCount && !gave_up;
  }
  check(cublasDestroy(cublas));
  return good ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "cublas: %s\n", error.what());
  return 1;
}
