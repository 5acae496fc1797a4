// A symbol of a few hundred bytes can stand for terabytes of text, or for a search of years that
// gives none. Unlike __cxa_demangle, libiberty hands over its text in pieces and holds no memory
// or lock meanwhile, so it can be left at any point.
#include "tools/keel/inspect_demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <ctime>
#include <system_error>

namespace keel::tool {
namespace {

constexpr size_t kLongestSymbol = 8192;  // The demangler's stack grows with the length.
constexpr size_t kLongestName = 1 << 16;
constexpr long kMostNanoseconds = 200'000'000;  // Of processor time.

class Demangler {
 public:
  Demangler() {
    struct sigaction action{};
    action.sa_sigaction = expire;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = SIGVTALRM;
    event.sigev_value.sival_ptr = this;
    event._sigev_un._tid = gettid();
    if (sigaction(SIGVTALRM, &action, nullptr) != 0 ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot create a timer");
    }
  }

  std::string name(const char* symbol) {
    // A file with one symbol that runs out of time may have thousands.
    if (expired_ || std::strlen(symbol) > kLongestSymbol) return symbol;
    size_ = 0;
    if (sigsetjmp(give_up_, 0) != 0) {
      set_timer(0);
      return symbol;
    }
    set_timer(kMostNanoseconds);
    const bool valid =
        cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT, append, this);
    set_timer(0);
    return valid ? std::string(text_.data(), size_) : symbol;
  }

 private:
  static void append(const char* piece, size_t size, void* context) {
    auto& self = *static_cast<Demangler*>(context);
    if (size > self.text_.size() - self.size_) siglongjmp(self.give_up_, 1);
    std::memcpy(self.text_.data() + self.size_, piece, size);
    self.size_ += size;
  }

  static void expire(int, siginfo_t* info, void*) {
    if (info->si_code != SI_TIMER) return;
    auto& self = *static_cast<Demangler*>(info->si_value.sival_ptr);
    self.expired_ = true;
    siglongjmp(self.give_up_, 1);
  }

  void set_timer(long nanoseconds) {
    const itimerspec setting{.it_value = {.tv_nsec = nanoseconds}};
    timer_settime(timer_, 0, &setting, nullptr);
  }

  timer_t timer_{};
  volatile std::sig_atomic_t expired_ = false;
  sigjmp_buf give_up_{};
  std::array<char, kLongestName> text_{};
  size_t size_ = 0;
};

}  // namespace

std::string demangle(const char* symbol) {
  static Demangler demangler;
  return demangler.name(symbol);
}

}  // namespace keel::tool
