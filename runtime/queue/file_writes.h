// The exit drops unfinished work, since its results would end with the process. A file outlives the
// process, so the exit first waits for copies to files, and with that for all that comes before
// them. It tells on standard error of each that cannot finish, or that has failed unknown to the
// program.
#pragma once

#include "runtime/sync/signal.h"

namespace keel::runtime {

// Call this before each copy to a file is enqueued.
void finish_file_writes_at_exit();

// Starts that wait now, on a thread of Keel's. See keel_prepare_exit.
Ref<Signal> finish_file_writes_in_background();

}  // namespace keel::runtime
