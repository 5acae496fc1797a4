// The functions of NVIDIA's libdevice that libclc 22 calls, so that it needs no CUDA toolkit.
// mended_maths.cl has __nv_sinpi, which needs more of Keel's library.
#if __clang_major__ > 20
float __nv_sqrtf(float x) { return __builtin_sqrtf(x); }
double __nv_sqrt(double x) { return __builtin_sqrt(x); }
float __nv_rsqrtf(float x) { return 1 / __builtin_sqrtf(x); }
double __nv_rsqrt(double x) { return 1 / __builtin_sqrt(x); }
int __nv_isinff(float x) { return __builtin_isinf(x); }
int __nv_isinfd(double x) { return __builtin_isinf(x); }
float __nv_logf(float x) { return log2(x) * M_LN2_F; }
// The bits are those of M_LN2, which -cl-single-precision-constant would round.
double __nv_log(double x) { return log2(x) * as_double(0x3fe62e42fefa39ef); }
#endif
