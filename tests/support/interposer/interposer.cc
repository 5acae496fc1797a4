#include "tests/support/interposer/interposer.h"

#include <dlfcn.h>

#include <mutex>
#include <utility>

#include "tests/support/interposer/wrap.h"

namespace keel::interposer {
namespace {

struct State {
  std::mutex mutex;  // Guards the rest.
  std::map<std::string, Wrapper> wrappers;
  std::map<std::string, void*> substitutes;
  std::map<std::string, void*> originals;
  std::set<std::string> fallible;
  Counts calls;
  Counts live;
  std::string failing;
  int countdown = -1;
  bool lasting = false;
};

// Holds the lock for as long as it lives.
struct Locked {
  static State& get() {
    static State& state = *new State;
    return state;
  }
  State* operator->() const { return &get(); }

  const std::lock_guard<std::mutex> lock{get().mutex};
};

}  // namespace

Counts take_calls() { return std::exchange(Locked()->calls, {}); }

std::set<std::string> fallible_functions() {
  const Locked state;
  std::set<std::string> found;
  for (const auto& [name, address] : state->originals) {
    if (address && state->fallible.contains(name)) found.insert(name);
  }
  return found;
}

Counts live_objects() { return Locked()->live; }

void fail_call(const std::string& function, int count, bool lasting) {
  const Locked state;
  state->failing = function;
  state->countdown = count;
  state->lasting = lasting;
}

bool stop_failing_calls() { return std::exchange(Locked()->countdown, -1) == 0; }

void substitute(const std::string& function, void* replacement) {
  Locked()->substitutes[function] = replacement;
}

void* original(const std::string& function) { return Locked()->originals.at(function); }

bool fails(std::string_view function) {
  const Locked state;
  ++state->calls[std::string(function)];
  if (function != state->failing || state->countdown < 0) return false;
  if (state->countdown == 0) return state->lasting;
  return --state->countdown == 0;
}

void count_object(std::string_view destroyer, int change) {
  const Locked state;
  const std::string name(destroyer.substr(0, destroyer.rfind("Async")));  // Both free the same.
  state->live[name] += change;
  if (state->live[name] == 0) state->live.erase(name);
}

void add_wrapper(const char* name, Wrapper wrapper, bool fallible) {
  const Locked state;
  state->wrappers[name] = wrapper;
  state->fallible.erase(name);
  if (fallible) state->fallible.insert(name);
}

void* interpose(const char* name, void* address) {
  const Locked state;
  state->originals[name] = address;
  if (state->substitutes.contains(name)) address = state->substitutes[name];
  return address && state->wrappers.contains(name) ? state->wrappers[name](address) : address;
}

}  // namespace keel::interposer

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name.
extern "C" [[gnu::visibility("default")]] void* __wrap_dlsym(void* library, const char* name) {
  return keel::interposer::interpose(name, dlsym(library, name));
}
