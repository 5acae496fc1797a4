#include "primitives/cublas.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "keel/graph.h"
#include "keel/native.h"

namespace keel::primitives {
namespace {

// Below this many multiplications, lending the stream costs more than cuBLAS saves.
constexpr double kLeastWork = 1 << 24;
// cuBLAS adds terms one after another, so longer sums are made in parts of this many.
constexpr int kMostTerms = 4096;
// The queue's earlier work may be waiting for the caller, and then the stream cannot be had.
constexpr uint64_t kPatienceNanoseconds = 100'000'000;

// Of the enumerations in NVIDIA's headers, which the build does not need.
constexpr int kReal32 = 0, kReal64 = 1, kReal16 = 2, kComplex32 = 4, kComplex64 = 5;
constexpr int kCompute32 = 68, kCompute64 = 70, kDefaultAlgorithm = -1;
constexpr int kFullPrecisionSums = 16, kRelaxedCapture = 2, kCudaVersion = 12000;

void* open_cublas() {
  const char* chosen = std::getenv("KEEL_CUBLAS");
  if (chosen && *chosen)
    return chosen == std::string_view("none") ? nullptr : dlopen(chosen, RTLD_NOW | RTLD_LOCAL);
  const char* home = std::getenv("CUDA_HOME");
  const std::string toolkit = std::string(home ? home : "/usr/local/cuda") + "/lib64/";
  for (const int mode : {RTLD_NOLOAD, 0}) {  // One that the process has already comes first.
    for (const std::string& folder : {std::string(), toolkit}) {
      for (const char* name : {"libcublas.so.13", "libcublas.so.12"}) {
        if (void* library = dlopen((folder + name).c_str(), RTLD_NOW | RTLD_LOCAL | mode))
          return library;
      }
    }
  }
  return nullptr;
}

// It is never closed, and nor are its handles, since that would wait for the device.
struct Cublas {
  Cublas() {
    const auto bind = []<typename T>(void* library, const char* symbol, T*& function) {
      function = library ? reinterpret_cast<T*>(dlsym(library, symbol)) : nullptr;
      return function != nullptr;
    };
    int (*find)(const char*, void*, int, uint64_t, void*) = nullptr;
    const auto bind_cuda = [&](const char* name, auto*& function) {
      return find(name, &function, kCudaVersion, 0, nullptr) == 0 && function;
    };
    void* cublas = open_cublas();
    is_found = bind(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), "cuGetProcAddress_v2", find) &&
               bind_cuda("cuCtxPushCurrent", push_context) &&
               bind_cuda("cuCtxPopCurrent", pop_context) &&
               bind_cuda("cuThreadExchangeStreamCaptureMode", exchange_capture_mode) &&
               bind(cublas, "cublasCreate_v2", create) &&
               bind(cublas, "cublasSetMathMode", set_math_mode) &&
               bind(cublas, "cublasSetStream_v2", set_stream) &&
               bind(cublas, "cublasGemmStridedBatchedEx", multiply);
  }

  // For the current context. Null if cuBLAS cannot work there.
  void* handle_for(uint64_t context) {
    void*& handle = handles[context];
    if (!handle && (create(&handle) != 0 || set_math_mode(handle, kFullPrecisionSums) != 0))
      handle = nullptr;
    return handle;
  }

  bool is_found;
  int (*push_context)(uint64_t);
  int (*pop_context)(uint64_t*);
  int (*exchange_capture_mode)(int*);
  int (*create)(void**);
  int (*set_math_mode)(void*, int);
  int (*set_stream)(void*, uint64_t);
  int (*multiply)(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                  const void* alpha, uint64_t a, int a_type, int a_leading, int64_t a_next,
                  uint64_t b, int b_type, int b_leading, int64_t b_next, const void* beta,
                  uint64_t c, int c_type, int c_leading, int64_t c_next, int batches,
                  int compute_type, int algorithm);
  std::mutex mutex;  // Guards `handles`, and the use of each.
  std::map<uint64_t, void*> handles;
};

// Makes a context current, and keeps cuBLAS's allocations from spoiling another library's capture.
class InContext {
 public:
  InContext(Cublas& cublas, uint64_t context) : cublas_(cublas) {
    if (cublas.push_context(context) != 0)
      base::fail(KEEL_ERROR_INTERNAL, "could not make the CUDA context current for cuBLAS");
    cublas.exchange_capture_mode(&mode_);
  }
  InContext(const InContext&) = delete;
  ~InContext() {
    uint64_t context = 0;
    cublas_.exchange_capture_mode(&mode_);
    cublas_.pop_context(&context);
  }

 private:
  Cublas& cublas_;
  int mode_ = kRelaxedCapture;
};

// The batch axes must merge into one.
std::optional<BlasMatrix> describe(const Array& array, const Array& product) {
  const size_t rank = array.axes.size();
  const Extent rows = array.axes[rank - 2], columns = array.axes[rank - 1];
  const bool is_transposed = columns.stride != 1 && columns.size > 1;
  const Extent inner = is_transposed ? rows : columns, outer = is_transposed ? columns : rows;
  const int64_t leading = outer.size > 1 ? outer.stride : inner.size;
  if ((inner.stride != 1 && inner.size > 1) || leading < inner.size || leading > INT32_MAX)
    return std::nullopt;
  int64_t next = 0, batches = 1;
  for (size_t back = 3; back <= product.axes.size(); ++back) {
    const int64_t size = product.axes[product.axes.size() - back].size;
    if (size == 1) continue;
    const Extent own = back <= rank ? array.axes[rank - back] : Extent{1, 0};
    const int64_t stride = own.size == 1 ? 0 : own.stride;
    if (batches == 1) next = stride;
    if (stride != next * batches || stride < 0) return std::nullopt;
    batches *= size;
  }
  return BlasMatrix{is_transposed, static_cast<int>(leading), next};
}

// Zero for memory that is not the device's own, which a launch knows better how to treat.
uint64_t address_of(const Array& array, keel_device_t* device) {
  keel_buffer_info_t info{sizeof(info)};
  check(keel_buffer_info(array.buffer, &info));
  const bool is_usable = info.kind == KEEL_MEMORY_DEVICE && info.device == device;
  return is_usable ? info.device_address + array.offset * array.element_size : 0;
}

}  // namespace

std::optional<BlasProduct> describe_for_blas(const Array& left, const Array& right,
                                             const Array& product) {
  const auto a = describe(right, product), b = describe(left, product),
             c = describe(product, product);
  const int64_t m = product.axes.back().size, n = product.axes[product.axes.size() - 2].size,
                k = left.axes.back().size, batches = product.count() / (m * n);
  if (!a || !b || !c || c->is_transposed || std::max({m, n, k, batches}) > INT32_MAX ||
      (batches > 1 && c->next < (n - 1) * c->leading + m)) {
    return std::nullopt;
  }
  return BlasProduct{static_cast<int>(m),
                     static_cast<int>(n),
                     static_cast<int>(k),
                     static_cast<int>(batches),
                     *a,
                     *b,
                     *c};
}

bool multiply_with_cublas(Call& call, keel_scalar_type_t type, bool is_complex, const Array& left,
                          const Array& right, const Array& product) {
  const int64_t terms = left.axes.back().size, size = product.element_size;
  // Parts of a long sum would be rounded to float16, or be too many and too small.
  const bool is_too_long =
      terms > kMostTerms && (type == KEEL_SCALAR_FLOAT16 || terms > 256 * kMostTerms ||
                             product.count() * kMostTerms < 64 * kLeastWork);
  if (type < KEEL_SCALAR_FLOAT16 || is_too_long ||
      static_cast<double>(product.count()) * static_cast<double>(terms) < kLeastWork) {
    return false;
  }
  keel_capture_info_t capture{sizeof(capture)};
  check(keel_queue_capture_info(call.queue, &capture));
  const auto blas = describe_for_blas(left, right, product);
  keel_device_t* own = keel_queue_device(call.queue);
  const uint64_t a = address_of(right, own), b = address_of(left, own),
                 c = address_of(product, own);
  if (capture.is_capturing || !blas || !a || !b || !c) return false;
  static Cublas& cublas = *new Cublas;
  if (!cublas.is_found) return false;

  keel_native_t device{sizeof(device)}, stream{sizeof(stream)};
  check(keel_device_native(call.library.device, &device));
  const std::lock_guard lock(cublas.mutex);
  const InContext current(cublas, device.handles[0]);
  void* handle = cublas.handle_for(device.handles[0]);
  if (!handle || keel_queue_begin_native(call.queue, kPatienceNanoseconds, &stream) != KEEL_OK)
    return false;

  const bool is_double = type == KEEL_SCALAR_FLOAT64;
  const int data = type == KEEL_SCALAR_FLOAT16 ? kReal16
                   : is_complex                ? (is_double ? kComplex64 : kComplex32)
                                               : (is_double ? kReal64 : kReal32);
  alignas(16) static constexpr double kZero[2] = {}, kDoubleOne[2] = {1};
  alignas(16) static constexpr float kFloatOne[2] = {1};
  const void* one = is_double ? static_cast<const void*>(kDoubleOne) : kFloatOne;
  const int64_t a_term = size * (blas->a.is_transposed ? 1 : blas->a.leading),
                b_term = size * (blas->b.is_transposed ? blas->b.leading : 1);
  int status = cublas.set_stream(handle, stream.handles[0]);
  for (int done = 0; status == 0 && done < blas->k; done += kMostTerms) {
    status =
        cublas.multiply(handle, blas->a.is_transposed, blas->b.is_transposed, blas->m, blas->n,
                        std::min(blas->k - done, kMostTerms), one, a + done * a_term, data,
                        blas->a.leading, blas->a.next, b + done * b_term, data, blas->b.leading,
                        blas->b.next, done ? one : kZero, c, data, blas->c.leading, blas->c.next,
                        blas->batches, is_double ? kCompute64 : kCompute32, kDefaultAlgorithm);
  }
  uint64_t point = 0;
  check(keel_queue_end_native(call.queue, &point));
  for (const Array* it : {&left, &right, &product})
    check(keel_buffer_retain_until(it->buffer, keel_queue_timeline(call.queue), point));
  return status == 0;
}

}  // namespace keel::primitives
