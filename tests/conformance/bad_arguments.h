// Takes one good call of a C function, and makes it again with each argument spoilt in turn:
//
//   a handle    null, and a handle of each other type
//   a pointer   null
//   a struct    also a wrong size, an unknown flag, a reserved field, and a field of a later
//   version a number    the largest of its type
#pragma once

#include <cstddef>
#include <limits>
#include <set>
#include <typeindex>

#include "tests/conformance/suite.h"

namespace keel::conformance {

// An argument that may be null, or for which every number is good.
template <typename T>
struct Any {
  explicit Any(T given) : value(given) {}
  T value;
};

// An output, for which room is made.
inline constexpr struct Out {
} kOut;

class BadArguments {
 public:
  // Takes one handle of each type.
  explicit BadArguments(const auto&... handles) { (add_type(handles), ...); }

  // The next good call answers `status` if the device has what it needs, and otherwise
  // KEEL_ERROR_UNSUPPORTED. Without this it must succeed.
  void expect(bool supported, keel_status_t status = KEEL_OK) {
    expected_ = supported ? status : KEEL_ERROR_UNSUPPORTED;
  }

  template <typename... Parameters>
  void status(const char* name, keel_status_t (*function)(Parameters...), const auto&... given) {
    try_status(name, {describe<Parameters>(given)...},
               [&](const uint64_t* values) { return call_with(function, values); });
  }

  // For a function with no status, which gives `answer` for a bad argument.
  template <typename Result, typename... Parameters>
  void question(const char* name, Result (*function)(Parameters...), const char* answer,
                const auto&... given) {
    try_question(name, {describe<Parameters>(given)...}, answer,
                 [&](const uint64_t* values) { return show(call_with(function, values)); });
  }

  // If a release took the other handles, their later use would show it.
  template <typename T>
  void counting(const std::string& prefix, void (*retain)(T*), void (*release)(T*), T* handle) {
    for (void* other : handles()) {
      retain(other == handle ? nullptr : static_cast<T*>(other));
      for (int count = 0; count < 100; ++count)
        release(other == handle ? nullptr : static_cast<T*>(other));
    }
    tried.insert({prefix + "_retain", prefix + "_release"});
  }

  std::vector<void*> handles() const;

  std::set<std::string> tried;

 private:
  struct HandleType {
    std::type_index type;  // Of the pointer.
    void* sample;
    std::function<void(void*)> release;
  };

  struct Parameter {
    uint64_t good = 0;
    bool takes_any = false;
    uint64_t largest = 0;                 // Of a number. Zero for a pointer.
    const HandleType* handle = nullptr;   // If it is a handle,
    const HandleType* created = nullptr;  // or the place for one.
    bool is_output = false;
    uint32_t struct_size = 0;  // If it points to a struct.
    size_t flags_offset = 0;
    size_t reserved_offset = 0;
  };

  class Call;

  template <typename T, void (*kRetain)(T*), void (*kRelease)(T*)>
  void add_type(const Handle<T, kRetain, kRelease>& handle) {
    types_.push_back({typeid(T*), handle.get(), [](void* it) { kRelease(static_cast<T*>(it)); }});
  }

  template <typename T>
  static T from_bits(uint64_t bits) {
    return (T)bits;
  }

  template <typename Result, typename... Parameters>
  static Result call_with(Result (*function)(Parameters...), const uint64_t* values) {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return function(from_bits<Parameters>(values[kIndex])...);
    }(std::index_sequence_for<Parameters...>());
  }

  static std::string show(const char* text) {
    return text ? '"' + std::string(text) + '"' : "null";
  }
  static std::string show(const void* handle) { return handle ? "a handle" : "null"; }
  static std::string show(std::integral auto number) { return std::to_string(number); }

  template <typename T>
  Parameter describe(const auto& given) const {
    Parameter parameter{.handle = find_type(typeid(T))};
    if constexpr (std::is_same_v<decltype(given), const Out&>) {
      parameter.is_output = true;
      parameter.created = find_type(typeid(std::remove_pointer_t<T>));
    } else if constexpr (requires { given.value; }) {
      parameter.takes_any = true;
      parameter.good = (uint64_t)T{static_cast<T>(given.value)};
    } else if constexpr (std::is_same_v<T, void*>) {
      parameter.good = (uint64_t)given;
    } else {
      parameter.good = (uint64_t)static_cast<T>(given);
    }
    using Struct = std::remove_pointer_t<T>;
    if constexpr (std::is_integral_v<T>) parameter.largest = std::numeric_limits<T>::max();
    if constexpr (requires(T it) { it->struct_size; }) {
      parameter.struct_size = sizeof(Struct);
      parameter.is_output = !std::is_const_v<Struct>;
    }
    if constexpr (requires(T it) { it->flags; }) parameter.flags_offset = offsetof(Struct, flags);
    if constexpr (requires(T it) { it->reserved; })
      parameter.reserved_offset = offsetof(Struct, reserved);
    return parameter;
  }

  const HandleType* find_type(std::type_index type) const;
  void for_each_bad_call(const std::vector<Parameter>& parameters,
                         const std::function<void(Call&, const char* cause)>& make) const;
  void try_status(const char* name, const std::vector<Parameter>& parameters,
                  const std::function<keel_status_t(const uint64_t*)>& function);
  void try_question(const char* name, const std::vector<Parameter>& parameters, const char* answer,
                    const std::function<std::string(const uint64_t*)>& function);

  std::vector<HandleType> types_;
  keel_status_t expected_ = KEEL_OK;
};

}  // namespace keel::conformance
