#include "compiler/large_stack.h"

#include <pthread.h>

#include <cfenv>
#include <cstring>
#include <exception>

#include "base/failure.h"

namespace keel::compiler {

void run_on_large_stack(const std::function<void()>& work) {
  constexpr size_t kStackBytes = 64 << 20;
  struct Job {
    const std::function<void()>& work;
    std::exception_ptr failure;
  } job{work};
  const auto run = [](void* given) -> void* {
    Job& own = *static_cast<Job*>(given);
    std::fesetenv(FE_DFL_ENV);
    try {
      own.work();
    } catch (...) {
      own.failure = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (error != 0)
    base::fail(KEEL_ERROR_OUT_OF_MEMORY,
               "cannot start a thread to compile on: ", std::strerror(error));
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace keel::compiler
