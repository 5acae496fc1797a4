// A library of the program's, which it loads after Keel has started.
extern "C" [[gnu::visibility("default")]] void late_handler(int /*number*/) {}
