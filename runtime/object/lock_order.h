// The order of the runtime's locks, outermost first. A thread that holds one may only take those
// with a higher level. Levels 10 and 50 to 55 are in base/mutex.h, which also says how the tests
// check this.
#pragma once

#include "base/mutex.h"

namespace keel::runtime {

// These may be held for long, such as while a vendor starts or compiles.
inline constexpr base::LockRank kDriversLock{1, "drivers"};
inline constexpr base::LockRank kImportsLock{2, "driver's imports"};
inline constexpr base::LockRank kCaptureLock{3, "capture"};
inline constexpr base::LockRank kGraphLock{4, "graph"};
inline constexpr base::LockRank kVariantCreationLock{5, "module's variant creation"};
inline constexpr base::LockRank kQueueMemoryLock{6, "queue's memory"};
// base::kReapingLock comes here.
inline constexpr base::LockRank kDeviceOpenLock{11, "device's opening"};
inline constexpr base::LockRank kGrowthLock{12, "growable buffer's vendor calls"};

// These are never held while a thread waits for a device or calls a user's function.
inline constexpr base::LockRank kQueueLock{20, "queue"};
inline constexpr base::LockRank kWaiterTableLock{21, "waiter's table"};
inline constexpr base::LockRank kSignalLock{22, "signal"};
inline constexpr base::LockRank kGrowableLock{23, "growable buffer's pages"};

// Only locks of level 50 and above are taken under these.
inline constexpr base::LockRank kCallbackGateLock{30, "callback gate"};
inline constexpr base::LockRank kQueueSetLock{31, "instance's queues"};
inline constexpr base::LockRank kWaitNodeLock{32, "queue's published wait"};
inline constexpr base::LockRank kMonitorLock{33, "monitor"};
inline constexpr base::LockRank kWaiterReadyLock{34, "waiter's ready tags"};
inline constexpr base::LockRank kVariantsLock{35, "module's variants"};
inline constexpr base::LockRank kStagedCopyLock{36, "staged copy"};
inline constexpr base::LockRank kStagingLock{37, "staging"};
inline constexpr base::LockRank kPoolLock{38, "pool"};
inline constexpr base::LockRank kOpenFilesLock{39, "open files"};
inline constexpr base::LockRank kFailedWritesLock{40, "failed copies to files"};

// Any code may create or destroy a handle, or add to the trace.
inline constexpr base::LockRank kDebugLock{60, "debug records"};
inline constexpr base::LockRank kTraceLock{61, "trace"};

}  // namespace keel::runtime
