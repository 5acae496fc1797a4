#include "tools/keel/top_screen.h"

#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>
#include <cstdio>

#include "base/settings.h"

namespace keel::tool {
namespace {

bool can_draw_in_place() {
  const char* terminal = base::text_setting("TERM");
  return isatty(STDOUT_FILENO) && terminal && terminal != std::string_view("dumb");
}

void send_control(const char* sequence) { std::fputs(sequence, stdout); }

}  // namespace

Screen::Screen(bool takes_over) : in_place_(takes_over && can_draw_in_place()) {
  std::setlocale(LC_CTYPE, "");
  if (!in_place_) return;
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH})
    sigaddset(&awaited, signal);
  signals_ = signalfd(-1, &awaited, SFD_CLOEXEC);
  if (signals_ >= 0) sigprocmask(SIG_BLOCK, &awaited, nullptr);
}

Screen::~Screen() {
  leave();
  if (signals_ >= 0) close(signals_);
}

// Turns to the terminal's second screen, hides the cursor, and takes keys without a line's end.
void Screen::enter() {
  if (std::exchange(has_entered_, true)) return;
  send_control("\033[?1049h\033[?25l");
  termios modes{};
  if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &modes) != 0) return;
  earlier_modes_ = modes;
  modes.c_lflag &= ~(ICANON | ECHO);
  modes.c_cc[VMIN] = 1;
  tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

void Screen::leave() {
  if (!std::exchange(has_entered_, false)) return;
  send_control("\033[?25h\033[?1049l");
  std::fflush(stdout);
  if (earlier_modes_) tcsetattr(STDIN_FILENO, TCSANOW, &*earlier_modes_);
  earlier_modes_.reset();
}

ScreenSize Screen::size() const {
  winsize window{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  // The last column and row stay free, since writing there would scroll.
  return {window.ws_col > 1 ? window.ws_col - 1u : 79,
          in_place_ && window.ws_row > 1 ? window.ws_row - 1u : SIZE_MAX,
          nl_langinfo(CODESET) == std::string_view("UTF-8")};
}

void Screen::draw(const std::vector<ViewLine>& lines) {
  if (in_place_) {
    enter();
    send_control("\033[H");
  }
  for (const auto& [text, style] : lines) {
    if (in_place_) send_control("\033[K");
    print_line(text, style);
  }
  in_place_ ? send_control("\033[J") : print_line();
}

Screen::Event Screen::wait(std::chrono::steady_clock::time_point deadline) {
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    std::array<pollfd, 2> sources{
        {{signals_, POLLIN}, {earlier_modes_ ? STDIN_FILENO : -1, POLLIN}}};
    if (poll(sources.data(), sources.size(), std::max<int>(left.count(), 0)) == 0)
      return Event::kTime;
    if (char key = 0; sources[1].revents && (::read(STDIN_FILENO, &key, 1) != 1 || key == 'q'))
      return Event::kQuit;
    signalfd_siginfo signal{};
    if (!sources[0].revents || ::read(signals_, &signal, sizeof(signal)) < 0) continue;
    if (signal.ssi_signo == SIGTSTP) {
      leave();
      raise(SIGSTOP);
    }
    return signal.ssi_signo == SIGTSTP || signal.ssi_signo == SIGWINCH ? Event::kRedraw
                                                                       : Event::kQuit;
  }
}

}  // namespace keel::tool
