// For AMD and NVIDIA, without a device library.
typedef struct { char tag; double weight; int counts[3]; } Record;

global int counter = 3;
constant float table[16] = {1, 2, 3};

kernel __attribute__((reqd_work_group_size(64, 2, 1)))
void mixed(char small, global float* out, Record record, local float* staging, ulong wide,
           constant int* indices) {
  volatile local float tile[100];
  volatile float spilled[50];
  tile[indices[0]] = small;
  spilled[indices[1]] = staging[wide];
  out[counter++] = tile[indices[2]] + spilled[indices[3]] + record.weight + table[wide];
}

kernel void nothing(void) {}

#ifdef __AMDGCN__
kernel void sized(global uint* out) { *out = __builtin_amdgcn_workgroup_size_x(); }

kernel void pictured(read_only image2d_t picture, sampler_t sampler) {}
#endif
