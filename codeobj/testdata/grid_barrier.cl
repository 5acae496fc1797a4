// Kernels that reach the hardware's barrier for a grid in each way that compilers call functions.
// Those whose names start with `never` cannot reach it.
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable

#define CALLED __attribute__((noinline))

CALLED static void meet(void) { __builtin_amdgcn_ds_gws_barrier(1, 0); }
CALLED static void meet_after(int calls) { calls ? meet_after(calls - 1) : meet(); }
CALLED static int twice(int value) { return 2 * value; }

// Its callers find it in the global offset table.
CALLED __attribute__((visibility("default"))) void exported(void) { meet(); }

void (*global table[])(void) = {meet, 0};

kernel void never_calls(global int* out) { *out = 1; }
kernel void itself(void) { __builtin_amdgcn_ds_gws_barrier(1, 0); }
kernel void through_calls(int calls) { meet_after(calls); }
kernel void never_calls_it(global int* out) { *out = twice(twice(*out)); }
kernel void through_export(void) { exported(); }
kernel void through_pointer(int index) { table[twice(index)](); }
