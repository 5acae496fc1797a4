#include "tests/faults/child.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <sstream>

#include "base/text.h"
#include "tests/faults/scenario.h"

namespace keel::faults {

std::string in_child(const std::function<std::string()>& body) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  std::cout.flush();
  const pid_t child = fork();
  if (child == 0) {
    alarm(2 * kPatience / 1'000'000'000);
    EXPECT_NO_THROW(dprintf(ends[1], "%s", body().c_str()));
    std::cout.flush();
    _exit(testing::Test::HasFailure());
  }
  close(ends[1]);
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = read(ends[0], piece.data(), piece.size())) > 0;)
    text.append(piece.data(), size);
  close(ends[0]);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  return text;
}

std::optional<Error> Trial::run(const std::function<void()>& step) {
  std::optional<Error> error;
  interposer::take_calls();
  fault.arm();
  try {
    step();
  } catch (const Error& thrown) {
    error = thrown;
  }
  happened = fault.disarm();
  calls = interposer::take_calls();
  return error;
}

interposer::Counts calls_of(FirstUse use) {
  std::istringstream names(in_child([&] {
    Trial trial;
    use(trial);
    return base::join(trial.calls, " ", [](const auto& entry) { return entry.first; });
  }));
  interposer::Counts functions;
  for (std::string name; names >> name;) functions[name] = 1;
  return functions;
}

std::string sweep_in_children(FirstUse use) {
  std::string expected = in_child([&] {
    Trial trial;
    return use(trial);
  });
  EXPECT_NE(expected, "");
  sweep(calls_of(use), /*lasting=*/false, [&](const Fault& fault) {
    return in_child([&]() -> std::string {
             Trial trial{fault};
             if (const std::string found = use(trial); !found.empty()) {
               EXPECT_EQ(found, expected);
             }
             return trial.happened ? "happened" : "";
           }) == "happened";
  });
  return expected;
}

}  // namespace keel::faults
