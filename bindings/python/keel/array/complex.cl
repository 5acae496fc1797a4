// Complex numbers of the type T, which is a vector of two R. Infinities, NaNs and the signs of zeros
// follow Annex G of C99. The square root, tanh and the inverse functions use Kahan's formulas, from
// "Branch cuts for complex elementary functions" (1987).
#if IS_DOUBLE
#define C_HUGE 0x1p1000
#define C_TINY 0x1p-1000
#define C_EXP_LIMIT 700
#else
#define C_HUGE 0x1p120f
#define C_TINY 0x1p-120f
#define C_EXP_LIMIT 80
#endif
#define C_NAN ((R)NAN)
#define C_INFINITY ((R)INFINITY)
#define C_FAR ((R)0x1p30f)  // Beyond this, 1 is nothing beside a number's square.

K_FUNCTION T c_make(R real, R imaginary) { return (T)(real, imaginary); }
K_FUNCTION T c_swap(T z) { return c_make(z.y, z.x); }
K_FUNCTION bool c_isnan(T z) { return isnan(z.x) || isnan(z.y); }
K_FUNCTION bool c_isinf(T z) { return isinf(z.x) || isinf(z.y); }
K_FUNCTION bool c_is_zero(T z) { return z.x == 0 && z.y == 0; }
K_FUNCTION bool c_equal(T a, T b) { return a.x == b.x && a.y == b.y; }
K_FUNCTION R c_abs(T z) { return c_isinf(z) ? C_INFINITY : hypot(z.x, z.y); }
K_FUNCTION R c_larger_part(T z) { return fmax(fabs(z.x), fabs(z.y)); }

// By the real parts, and then by the imaginary ones, as in NumPy.
K_FUNCTION bool c_less(T a, T b) {
  return !c_isnan(a) && !c_isnan(b) && (a.x < b.x || (a.x == b.x && a.y < b.y));
}

// The same for sorting, with NaNs last.
K_FUNCTION bool c_precedes(T a, T b) {
  const int a_rank = 2 * isnan(a.x) + isnan(a.y), b_rank = 2 * isnan(b.x) + isnan(b.y);
  return a_rank != b_rank ? a_rank < b_rank : a.x < b.x || (!(a.x > b.x) && a.y < b.y);
}

K_FUNCTION T c_multiply(T a, T b) { return c_make(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

// By Smith's method, which does not square the divisor.
K_FUNCTION T c_divide(T a, T b) {
  if (c_is_zero(b)) return c_make(a.x / fabs(b.x), a.y / fabs(b.x));
  if (fabs(b.x) >= fabs(b.y)) {
    const R ratio = b.y / b.x, scale = b.x + b.y * ratio;
    return c_make((a.x + a.y * ratio) / scale, (a.y - a.x * ratio) / scale);
  }
  const R ratio = b.x / b.y, scale = b.y + b.x * ratio;
  return c_make((a.x * ratio + a.y) / scale, (a.y * ratio - a.x) / scale);
}

K_FUNCTION T c_sign(T z) {
  if (c_is_zero(z)) return c_make(0, 0);
  const T scaled = c_larger_part(z) > C_HUGE ? z / (R)4 : z;
  return scaled / c_abs(scaled);
}

K_FUNCTION T c_sqrt(T z) {
  if (isinf(z.y)) return c_make(C_INFINITY, z.y);
  if (isinf(z.x)) {
    const R other = isnan(z.y) ? z.y : 0;
    return z.x < 0 ? c_make(other, copysign(z.x, z.y)) : c_make(z.x, copysign(other, z.y));
  }
  if (c_is_zero(z)) return c_make(0, z.y);
  const R size = c_larger_part(z);
  const R scale = size > C_HUGE ? (R)0.25f : size < C_TINY ? (R)0x1p30f : (R)1;
  const T scaled = z * scale * scale;
  const R root = sqrt((fabs(scaled.x) + hypot(scaled.x, scaled.y)) / 2) / scale;
  const R other = z.y / (2 * root);
  return z.x >= 0 ? c_make(root, other) : c_make(fabs(other), copysign(root, z.y));
}

// The product may be finite where exp(x) is not.
K_FUNCTION T c_times_exp(T z, R x) {
  const R factor = exp(x > C_EXP_LIMIT ? x / 2 : x);
  return x > C_EXP_LIMIT ? z * factor * factor : z * factor;
}

K_FUNCTION T c_exp(T z) {
  if (z.y == 0) return c_make(exp(z.x), z.y);
  if (isinf(z.x) && !isfinite(z.y)) return z.x < 0 ? c_make(0, 0) : c_make(z.x, C_NAN);
  return c_times_exp(c_make(cos(z.y), sin(z.y)), z.x);
}

K_FUNCTION T c_expm1(T z) {
  if (z.y == 0) return c_make(z.x == 0 ? 0 : expm1(z.x), z.y);
  const T whole = c_exp(z);
  if (!(fabs(z.x) < 1)) return c_make(whole.x - 1, whole.y);
  const R sine = sin(z.y / 2), versine = 2 * sine * sine;
  return c_make(expm1(z.x) * (1 - versine) - versine, whole.y);
}

K_FUNCTION R c_log_abs(T z) {
  const R larger = c_larger_part(z), smaller = fmin(fabs(z.x), fabs(z.y));
  if (larger > (R)0.5f && larger < 2 && !c_isnan(z))
    return log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2;
  const int halvings = larger > C_HUGE ? 2 : larger < C_TINY ? -60 : 0;
  const R scale = halvings > 0 ? (R)0.25f : halvings < 0 ? (R)0x1p60f : (R)1;
  return log(c_abs(z * scale)) + halvings * LN2;
}

K_FUNCTION T c_log(T z) { return c_make(c_log_abs(z), atan2(z.y, z.x)); }

K_FUNCTION T c_log1p(T z) {
  T result = c_log(c_make(1 + z.x, z.y));
  if (c_larger_part(z) < (R)0.5f) result.x = log1p(z.x * (2 + z.x) + z.y * z.y) / 2;
  return result;
}

K_FUNCTION T c_pow(T z, T power) {
  if (c_is_zero(power)) return c_make(1, 0);
  if (c_is_zero(z)) return power.x > 0 ? c_make(0, 0) : c_make(C_NAN, C_NAN);
  if (power.y != 0 || !(fabs(power.x) < 100) || power.x != rint(power.x))
    return c_exp(c_multiply(power, c_log(z)));
  T result = z, square = z;
  for (int bits = (int)fabs(power.x) - 1; bits > 0; bits >>= 1) {
    if (bits & 1) result = c_multiply(result, square);
    square = c_multiply(square, square);
  }
  return power.x < 0 ? c_divide(c_make(1, 0), result) : result;
}

// (sinh x * z.x, cosh x * z.y)
K_FUNCTION T c_hyperbolic(R x, T z) {
  if (fabs(x) > C_EXP_LIMIT) return c_times_exp(c_make(x < 0 ? -z.x : z.x, z.y) / (R)2, fabs(x));
  return c_make(sinh(x) * z.x, cosh(x) * z.y);
}

K_FUNCTION T c_sinh(T z) {
  if (z.y == 0) return c_make(sinh(z.x), z.y);
  if (!isfinite(z.y) && (z.x == 0 || isinf(z.x))) return c_make(z.x, C_NAN);
  return c_hyperbolic(z.x, c_make(cos(z.y), sin(z.y)));
}

K_FUNCTION T c_cosh(T z) {
  if (z.y == 0) return c_make(cosh(z.x), signbit(z.x) && !isnan(z.x) ? -z.y : z.y);
  if (!isfinite(z.y) && z.x == 0) return c_make(C_NAN, 0);
  if (!isfinite(z.y) && isinf(z.x)) return c_make(C_INFINITY, C_NAN);
  return c_swap(c_hyperbolic(z.x, c_make(sin(z.y), cos(z.y))));
}

K_FUNCTION T c_tanh(T z) {
  if (isinf(z.x)) return c_make(copysign((R)1, z.x), copysign((R)0, z.y));
  if (z.y == 0) return c_make(tanh(z.x), z.y);
  if (!isfinite(z.y)) return c_make(z.x == 0 ? z.x : C_NAN, C_NAN);
  const R tangent = tan(z.y), secant_squared = 1 + tangent * tangent;
  if (fabs(z.x) > 22)
    return c_make(copysign((R)1, z.x), 4 * tangent / secant_squared * exp(-2 * fabs(z.x)));
  const R sine = sinh(z.x), divisor = 1 + secant_squared * sine * sine;
  return c_make(secant_squared * sqrt(1 + sine * sine) * sine / divisor, tangent / divisor);
}

K_FUNCTION T c_sin(T z) { return c_swap(c_sinh(c_swap(z))); }
K_FUNCTION T c_cos(T z) { return c_cosh(c_make(-z.y, z.x)); }
K_FUNCTION T c_tan(T z) { return c_swap(c_tanh(c_swap(z))); }

// The real parts of asin z and of acos z, and the imaginary part of asin z, which is minus acos z's.
typedef struct { R sine, cosine, imaginary; } c_arcs;

K_FUNCTION c_arcs c_find_arcs(T z) {
  c_arcs arcs = {z.x, PI / 2, z.y};
  if (z.x == 0 && isnan(z.y)) return arcs;
  T for_sine = c_make(z.x, fabs(z.y)), for_cosine = c_make(fabs(z.y), z.x);
  const bool is_far = c_larger_part(z) > C_FAR;
  if (is_far) {
    arcs.imaginary = copysign(c_log_abs(z) + LN2, z.y);
  } else {
    const T below = c_sqrt(c_make(1 - z.x, -z.y)), above = c_sqrt(c_make(1 + z.x, z.y));
    for_sine.y = fabs(below.x * above.x - below.y * above.y);
    for_cosine = c_make(below.x, above.x);
    arcs.imaginary = copysign(asinh(below.x * above.y - below.y * above.x), z.y);
  }
  arcs.sine = atan2(for_sine.x, for_sine.y);
  arcs.cosine = (is_far ? 1 : 2) * atan2(for_cosine.x, for_cosine.y);
  return arcs;
}

K_FUNCTION T c_asin(T z) {
  const c_arcs arcs = c_find_arcs(z);
  return c_make(arcs.sine, arcs.imaginary);
}

K_FUNCTION T c_acos(T z) {
  const c_arcs arcs = c_find_arcs(z);
  return c_make(arcs.cosine, -arcs.imaginary);
}

K_FUNCTION T c_asinh(T z) { return c_swap(c_asin(c_swap(z))); }

K_FUNCTION T c_acosh(T z) {
  const c_arcs arcs = c_find_arcs(z);
  return c_make(fabs(arcs.imaginary), copysign(arcs.cosine, z.y));
}

K_FUNCTION T c_atanh(T z) {
  if (z.x == 0) return c_make(z.x, atan(z.y));
  if (c_larger_part(z) > C_FAR) {
    const R size = c_abs(z / (R)2);
    return c_make(isinf(size) ? copysign((R)0, z.x) : z.x / size / size / 4,
                  isnan(z.y) || (isnan(z.x) && !isinf(z.y)) ? C_NAN : copysign(PI / 2, z.y));
  }
  const R x = fabs(z.x), gap = 1 - x;
  const R real = gap == 0 && fabs(z.y) < 1 / C_FAR ? (LN2 - log(fabs(z.y))) / 2
                                                   : log1p(4 * x / (gap * gap + z.y * z.y)) / 4;
  return c_make(copysign(real, z.x), atan2(2 * z.y, gap * (1 + x) - z.y * z.y) / 2);
}

K_FUNCTION T c_atan(T z) { return c_swap(c_atanh(c_swap(z))); }
