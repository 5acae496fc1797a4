// The kernels of chains.h as OpenCL C.
#define KERNEL kernel
#define FUNCTION static inline
#define NOINLINE static __attribute__((noinline))
#define GLOBAL global
#define LOCAL local
#define RESTRICT restrict
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define ITEM (uint)get_global_id(0)
#define ITEMS (uint)get_global_size(0)
#define GROUP (uint)get_group_id(0)
#define GROUPS (uint)get_num_groups(0)

#include "chains.h"
