// Keeps files from taking the place of a standard stream.
//
// A new file descriptor gets the lowest free number. If the program has closed a standard stream,
// that is 0, 1 or 2, and whatever is printed would land in the new file.
#pragma once

namespace keel::base {

// For a descriptor of Keel's own. Gives it a higher number if it needs one. Like the call that made
// it, this gives -1 and sets `errno` on failure.
int above_standard_streams(int descriptor);

// For before a vendor opens files. Takes the number of each closed stream with a descriptor that
// can be neither read nor written, so that the stream still acts as closed.
void occupy_closed_standard_streams();

}  // namespace keel::base
