// The one argument of the kernels in transfer.cl, for both OpenCL C and C++.
#pragma once

enum {
  kTransferGroupSize = 256,
  kTransferChunk = 16,  // The bytes that a work-item moves at once.
};

struct TransferArguments {
  unsigned long target;
  unsigned long source;
  unsigned long extent[3];
  unsigned long target_pitch[2];
  unsigned long source_pitch[2];
  unsigned long pattern[2];  // As it lies in an aligned chunk.
  // Passed here so that the kernels need neither hidden arguments nor a device library.
  unsigned grid[3];
  unsigned workgroup_size[2];
};
