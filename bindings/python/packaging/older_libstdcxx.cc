// Lets the wheel's binaries load with the libstdc++ of GCC 11, as on RHEL 9.
//
// GCC 12 gave std::condition_variable::wait a new symbol version, which differs only in that a
// thread can be cancelled inside it. Keel cancels no thread. The linker sends its calls here.
#define KEEL_WAIT "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"

extern "C" void first_wait(void* variable, void* lock);
asm(".symver first_wait, " KEEL_WAIT "@GLIBCXX_3.4.11");

void wrapped_wait(void* variable, void* lock) asm("__wrap_" KEEL_WAIT);
void wrapped_wait(void* variable, void* lock) { first_wait(variable, lock); }
