// The names from base/ that the whole runtime uses without their namespace.
#pragma once

#include "base/clock.h"
#include "base/failure.h"
#include "base/process.h"
#include "base/ref.h"

namespace keel::runtime {

using base::fail;
using base::Failure;
using base::make_ref;
using base::Ref;
using base::RefCounted;

using base::kMicrosecond;
using base::kMillisecond;
using base::kNever;
using base::kSecond;
using base::now;
using base::Time;

using base::ExitGuard;
using base::is_exiting;
using base::Mutex;
using base::Process;
using base::Task;
using base::TaskGroup;

}  // namespace keel::runtime
