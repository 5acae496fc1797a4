// The exit drops unfinished work, since its results would end with the process. A file outlives the
// process, so the exit first waits for copies to files, and with that for all that comes before
// them. It tells on standard error of each that cannot finish, or that has failed unknown to the
// program.
#pragma once

namespace keel::runtime {

// Call this before a queue's `last_file_write` is set.
void finish_file_writes_at_exit();

}  // namespace keel::runtime
