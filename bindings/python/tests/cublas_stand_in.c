// A stand-in for cuBLAS, which hands each product to the test.
#include <stdint.h>

typedef struct {
  int64_t transpose_a, transpose_b, m, n, k, batches, type;
  const void *alpha, *a, *b, *beta, *c;
  int64_t a_leading, b_leading, c_leading, a_next, b_next, c_next;
} product_t;

void (*on_product)(const product_t*);

int cublasCreate_v2(void** handle) { return (*handle = &on_product) == 0; }
int cublasSetMathMode(void* handle, int mode) { return !handle || mode != 16; }
int cublasSetStream_v2(void* handle, void* stream) { return !handle || !stream; }

int cublasGemmStridedBatchedEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                               const void* alpha, const void* a, int a_type, int a_leading,
                               int64_t a_next, const void* b, int b_type, int b_leading,
                               int64_t b_next, const void* beta, void* c, int c_type, int c_leading,
                               int64_t c_next, int batches, int compute_type, int algorithm) {
  // CUBLAS_COMPUTE_64F for CUDA_R_64F and CUDA_C_64F, and otherwise CUBLAS_COMPUTE_32F.
  const int wanted = c_type == 1 || c_type == 5 ? 70 : 68;
  if (!handle || a_type != c_type || b_type != c_type || compute_type != wanted || algorithm != -1)
    return 1;
  const product_t product = {transpose_a, transpose_b, m,         n,      k,      batches,
                             c_type,      alpha,       a,         b,      beta,   c,
                             a_leading,   b_leading,   c_leading, a_next, b_next, c_next};
  on_product(&product);
  return 0;
}
