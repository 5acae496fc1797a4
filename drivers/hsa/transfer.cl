// Copies and fills of any shape and alignment. Rows are cut into chunks that are aligned in the
// target, and the grid strides over chunks, rows and slices.
#include "drivers/hsa/transfer_arguments.h"

typedef ulong2 __attribute__((aligned(1))) unaligned_chunk;

static inline __attribute__((always_inline)) void transfer(struct TransferArguments job, bool fill) {
  const uint first_chunk =
      __builtin_amdgcn_workgroup_id_x() * job.workgroup_size[0] + __builtin_amdgcn_workitem_id_x();
  const uint first_row =
      __builtin_amdgcn_workgroup_id_y() * job.workgroup_size[1] + __builtin_amdgcn_workitem_id_y();
  const uint byte_stride = job.grid[0] * job.workgroup_size[0] * kTransferChunk;
  const uint row_stride = job.grid[1] * job.workgroup_size[1];

  for (ulong slice = __builtin_amdgcn_workgroup_id_z(); slice < job.extent[2]; slice += job.grid[2]) {
    for (ulong row = first_row; row < job.extent[1]; row += row_stride) {
      const ulong start = job.target + slice * job.target_pitch[1] + row * job.target_pitch[0];
      const ulong end = start + job.extent[0];
      const ulong to_source =
          job.source + slice * job.source_pitch[1] + row * job.source_pitch[0] - start;
      for (ulong chunk = (start / kTransferChunk + first_chunk) * kTransferChunk; chunk < end;
           chunk += byte_stride) {
        if (chunk >= start && chunk + kTransferChunk <= end) {
          *(global ulong2*)chunk = fill ? (ulong2)(job.pattern[0], job.pattern[1])
                                        : *(global const unaligned_chunk*)(chunk + to_source);
          continue;
        }
#pragma nounroll
        for (ulong at = chunk < start ? start : chunk; at < end && at < chunk + kTransferChunk; ++at) {
          *(global uchar*)at = fill ? (at & 8 ? job.pattern[1] : job.pattern[0]) >> at % 8 * 8
                                    : *(global const uchar*)(at + to_source);
        }
      }
    }
  }
}

kernel void copy(struct TransferArguments job) { transfer(job, false); }
kernel void fill(struct TransferArguments job) { transfer(job, true); }

#if __has_builtin(__builtin_amdgcn_ds_gws_init)
// Before a cooperative launch. `others` is its number of workgroups, less one.
kernel void set_up_barrier(uint others) { __builtin_amdgcn_ds_gws_init(others, 0); }
#endif
