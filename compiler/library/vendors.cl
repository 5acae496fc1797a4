// What vendors' OpenCL does wrongly, or claims and Keel cannot use.

//: opencl: shuffle shuffle2
// Intel's OpenCL takes all the bits of a constant mask.
#define KEEL_MASKED_shuffle(x, mask) x, (mask) & (uchar)(vec_step(x) - 1)
#define KEEL_MASKED_shuffle2(x, y, mask) x, y, (mask) & (uchar)(2 * vec_step(x) - 1)
#ifndef $NAME
#define $NAME(...) $NAME(KEEL_MASKED_$NAME(__VA_ARGS__))
#endif

//: opencl: mad_sat
// NVIDIA's saturates the product of two longs before it adds. With keel_mad_sat.
#ifdef __NV_CL_C_VERSION
#define mad_sat keel_mended_mad_sat
KEEL_INTEGERS(KEEL_TERNARY, mad_sat, keel_mad_sat)
#endif

//: opencl: lgamma_r
// NVIDIA's gives the wrong sign. With keel_two_results and keel_gamma_sign.
#ifdef __NV_CL_C_VERSION
#define lgamma_r keel_mended_lgamma_r
KEEL_FLOATS(KEEL_STORING_INTS, lgamma_r, X, lgamma, KEEL_GAMMA_SIGN)
#ifdef KEEL_ADDS_HALF
KEEL_HALF(KEEL_STORING_INTS, lgamma_r, X, lgamma, KEEL_GAMMA_SIGN)
#endif
#endif

//: opencl: __IMAGE_SUPPORT__ __opencl_c_images __opencl_c_read_write_images
// Keel cannot pass an image, whatever the device has.
#undef $NAME
