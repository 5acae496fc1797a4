// Lets the wheel's binaries load with the libstdc++ of GCC 11, as on RHEL 9.
//
// GCC 12 gave std::condition_variable::wait a new symbol version, so the linker sends its calls
// here. This cannot call the older version: gold would send that call here too.
#include <pthread.h>

#include <condition_variable>

void wrapped_wait(std::condition_variable& variable, std::unique_lock<std::mutex>& lock) asm(
    "__wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");

void wrapped_wait(std::condition_variable& variable, std::unique_lock<std::mutex>& lock) {
  pthread_cond_wait(variable.native_handle(), lock.mutex()->native_handle());
}
