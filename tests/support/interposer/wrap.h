// Wraps each function in a driver's table. A Vendor has:
//   Status            what most of its functions return, with 0 for success
//   kOutOfMemory      one of those
//   kInfallible       beginnings of the names of functions that never give it
//   kDestroyers       for each function that makes or retains an object, the one that lets it go
#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace keel::interposer {

struct Lifetime {
  std::string_view maker;
  std::string_view destroyer;
};

// Counts the call, and says whether it is the one to fail.
bool fails(std::string_view function);
void count_object(std::string_view destroyer, int change);

// What Keel gets for the function `name`, which the vendor has at `address`.
void* interpose(const char* name, void* address);

// Takes the function that is to be called, and gives the one that calls it.
using Wrapper = void* (*)(void* inner);
void add_wrapper(const char* name, Wrapper wrapper, bool fallible = false);

// Null unless the last argument is a T.
template <typename T, typename... Arguments>
T last_argument(Arguments... arguments) {
  const auto last = std::get<sizeof...(Arguments)>(std::tuple(nullptr, arguments...));
  if constexpr (std::is_same_v<decltype(last), const T>) {
    return last;
  } else {
    return nullptr;
  }
}

template <typename Vendor, typename Result>
constexpr bool kTellsFailure =
    std::is_same_v<Result, typename Vendor::Status> || std::is_pointer_v<Result>;

template <typename Vendor>
bool can_fail(std::string_view name) {
  return std::ranges::count(Vendor::kDestroyers, name, &Lifetime::destroyer) == 0 &&
         std::ranges::none_of(Vendor::kInfallible,
                              [&](std::string_view start) { return name.starts_with(start); });
}

template <typename Vendor, typename... Arguments>
void count_objects(std::string_view name, Arguments... arguments) {
  for (const auto& [maker, destroyer] : Vendor::kDestroyers) {
    if (name == maker) count_object(destroyer, 1);
    if (name == destroyer) return count_object(destroyer, -1);
  }
  if constexpr (requires { typename Vendor::Event; }) {
    if (last_argument<typename Vendor::Event*>(arguments...))
      count_object(Vendor::kEventDestroyer, 1);
  }
}

// A function that gives a pointer gives null when it fails, and its status in its last argument.
template <typename Vendor, typename Result, typename... Arguments>
Result call(std::string_view name, Result (*inner)(Arguments...), Arguments... arguments) {
  using Status = typename Vendor::Status;
  if constexpr (kTellsFailure<Vendor, Result>) {
    if (can_fail<Vendor>(name) && fails(name)) {
      if (Status* status = last_argument<Status*>(arguments...)) *status = Vendor::kOutOfMemory;
      if constexpr (std::is_pointer_v<Result>) {
        return nullptr;
      } else {
        return Vendor::kOutOfMemory;
      }
    }
    const Result result = inner(arguments...);
    if ((result != Result{}) == std::is_pointer_v<Result>)
      count_objects<Vendor>(name, arguments...);
    return result;
  } else {
    count_objects<Vendor>(name, arguments...);
    return inner(arguments...);
  }
}

// `Name` is a lambda that gives it, so each function has its own statics.
template <typename Vendor, typename Name, typename Result, typename... Arguments>
void wrap(Name, Result (*)(Arguments...)) {
  static Result (*inner)(Arguments...) = nullptr;
  const Wrapper wrapper = [](void* address) {
    inner = reinterpret_cast<decltype(inner)>(address);
    return reinterpret_cast<void*>(
        +[](Arguments... arguments) { return call<Vendor>(Name()(), inner, arguments...); });
  };
  add_wrapper(Name()(), wrapper, kTellsFailure<Vendor, Result> && can_fail<Vendor>(Name()()));
}

#define KEEL_WRAP(Vendor, name, Function) \
  wrap<Vendor>([] { return name; }, std::type_identity_t<Function>{});

}  // namespace keel::interposer
