// The rest of what ROCr imports. No argument is read, so the real prototypes are left out.
#include <cerrno>

#include "tests/support/amd_gpu/thunk_types.h"

#define ANSWER(function, status) \
  extern "C" [[gnu::visibility("default")]] int function() { return status; }

// Settings that make no difference to the simulated GPU.
ANSWER(hsaKmtReleaseSystemProperties, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtRuntimeDisable, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtRuntimeEnable, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetMemoryPolicy, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetQueueCUMask, HSAKMT_STATUS_SUCCESS)
ANSWER(hsaKmtSetTrapHandler, HSAKMT_STATUS_SUCCESS)

// Features that it lacks.
ANSWER(hsaKmtDbgDisable, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtDbgEnable, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtDbgGetDeviceData, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtDbgGetQueueData, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtOpenSMI, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRegisterGraphicsHandleToNodes, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRegisterSharedHandle, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtRegisterSharedHandleToNodes, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtReplaceAsanHeaderPage, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtReturnAsanHeaderPage, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSPMAcquire, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSPMRelease, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtSPMSetDestBuffer, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(hsaKmtShareMemory, HSAKMT_STATUS_NOT_SUPPORTED)
ANSWER(amdgpu_bo_cpu_map, -ENOSYS)
ANSWER(amdgpu_device_deinitialize, -ENOSYS)
ANSWER(amdgpu_device_initialize, -ENOSYS)
ANSWER(amdgpu_get_marketing_name, 0)
