// The type half, where the vendor's OpenCL lacks it. Vendors' compilers are built on clang, which
// can compute with it all the same, and rounds each operation.

//: opencl: cl_khr_fp16
#ifndef cl_khr_fp16
#define KEEL_ADDS_HALF
#define cl_khr_fp16 1
// This pair tells clang that the extension exists.
#pragma OPENCL EXTENSION cl_khr_fp16 : begin
#pragma OPENCL EXTENSION cl_khr_fp16 : end
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define KEEL_HALF_VECTOR(n, unused) typedef half half##n __attribute__((ext_vector_type(n)));
KEEL_VECTOR_WIDTHS(KEEL_HALF_VECTOR, 0)
#define HALF_DIG 3
#define HALF_MANT_DIG 11
#define HALF_MAX_10_EXP 4
#define HALF_MAX_EXP 16
#define HALF_MIN_10_EXP (-4)
#define HALF_MIN_EXP (-13)
#define HALF_RADIX 2
#define HALF_MAX 0x1.ffcp15h
#define HALF_MIN 0x1p-14h
#define HALF_EPSILON 0x1p-10h
#define M_E_H ((half)M_E_F)
#define M_LOG2E_H ((half)M_LOG2E_F)
#define M_LOG10E_H ((half)M_LOG10E_F)
#define M_LN2_H ((half)M_LN2_F)
#define M_LN10_H ((half)M_LN10_F)
#define M_PI_H ((half)M_PI_F)
#define M_PI_2_H ((half)M_PI_2_F)
#define M_PI_4_H ((half)M_PI_4_F)
#define M_1_PI_H ((half)M_1_PI_F)
#define M_2_PI_H ((half)M_2_PI_F)
#define M_2_SQRTPI_H ((half)M_2_SQRTPI_F)
#define M_SQRT2_H ((half)M_SQRT2_F)
#define M_SQRT1_2_H ((half)M_SQRT1_2_F)
#else
#define KEEL_VENDOR_HAS_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

//: opencl_half: as_half* as_char* as_uchar* as_short* as_ushort* as_int* as_uint* as_long* as_ulong*
//: as_float* as_double*
// NVIDIA's are overloaded functions, none of which takes a half.
#ifndef $NAME
#define $NAME(x) __builtin_astype((x), $TYPE$N)
#endif
