#include "tests/conformance/bad_arguments.h"

#include <array>

namespace keel::conformance {
namespace {

// Each struct is given as a later version of it, which is longer by this much.
constexpr uint32_t kLaterBytes = 8;
constexpr uint64_t kGarbage = 0x5555'5555'5555'5555;

}  // namespace

// The good arguments, with a copy of each struct and room for each output.
class BadArguments::Call {
 public:
  explicit Call(const std::vector<Parameter>& parameters) : rooms(parameters.size()) {
    for (const Parameter& parameter : parameters) {
      Room& room = rooms[values.size()];
      const bool is_copied = parameter.struct_size > 0 && !parameter.is_output;
      room.fill(is_copied ? 0 : kGarbage);
      if (is_copied)
        std::memcpy(room.data(), from_bits<void*>(parameter.good), parameter.struct_size);
      if (parameter.struct_size > 0)
        set_word(values.size(), 0, parameter.struct_size + kLaterBytes);
      values.push_back(is_copied || parameter.is_output ? reinterpret_cast<uint64_t>(room.data())
                                                        : parameter.good);
    }
  }

  void set_word(size_t index, size_t offset, uint32_t word) {
    std::memcpy(reinterpret_cast<char*>(rooms[index].data()) + offset, &word, sizeof(word));
  }

  using Room = std::array<uint64_t, 32>;
  std::vector<Room> rooms;
  std::vector<uint64_t> values;
};

std::vector<void*> BadArguments::handles() const {
  std::vector<void*> all;
  all.reserve(types_.size());
  for (const HandleType& type : types_) all.push_back(type.sample);
  return all;
}

const BadArguments::HandleType* BadArguments::find_type(std::type_index type) const {
  const auto found = std::ranges::find(types_, type, &HandleType::type);
  return found == types_.end() ? nullptr : &*found;
}

void BadArguments::for_each_bad_call(const std::vector<Parameter>& parameters,
                                     const std::function<void(Call&, const char*)>& make) const {
  for (size_t index = 0; index < parameters.size(); ++index) {
    SCOPED_TRACE(testing::Message() << "argument " << index);
    const Parameter& parameter = parameters[index];
    const auto with_value = [&](uint64_t value, const char* cause) {
      Call call(parameters);
      call.values[index] = value;
      make(call, cause);
    };
    const auto with_word = [&](size_t offset, uint32_t word, const char* cause) {
      Call call(parameters);
      call.set_word(index, offset, word);
      make(call, cause);
    };
    if (!parameter.takes_any) with_value(parameter.largest, parameter.largest ? "" : "null");
    for (const HandleType& other : types_) {
      if (parameter.handle && parameter.handle != &other)
        with_value(reinterpret_cast<uint64_t>(other.sample), "another type");
    }
    if (parameter.struct_size == 0) continue;
    for (const uint32_t size : {0u, 4u, UINT32_MAX}) with_word(0, size, "the struct's sizeof");
    if (parameter.is_output) continue;
    with_word(parameter.struct_size, 1, "this version of Keel does not have");
    if (parameter.flags_offset) with_word(parameter.flags_offset, 1u << 31, "unknown flags");
    if (parameter.reserved_offset) with_word(parameter.reserved_offset, 1, "reserved");
  }
}

void BadArguments::try_status(const char* name, const std::vector<Parameter>& parameters,
                              const std::function<keel_status_t(const uint64_t*)>& function) {
  SCOPED_TRACE(name);
  tried.insert(name);
  const keel_status_t expected = std::exchange(expected_, KEEL_OK);
  for_each_bad_call(parameters, [&](Call& call, const char* cause) {
    const keel_status_t status = function(call.values.data());
    ASSERT_NE(status, KEEL_OK) << cause;
    EXPECT_NE(status, KEEL_ERROR_INTERNAL) << keel_error_message();
    // A call that fails even with good arguments may give that cause first.
    if (status != expected) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, keel_error_message());
    }
    for (size_t index = 0; index < parameters.size(); ++index) {
      if (parameters[index].created && call.values[index] != 0) {
        EXPECT_EQ(call.rooms[index][0], 0);
      }
    }
  });

  Call call(parameters);
  ASSERT_EQ(function(call.values.data()), expected) << keel_error_message();
  for (size_t index = 0; index < parameters.size() && expected == KEEL_OK; ++index) {
    const Parameter& parameter = parameters[index];
    const Call::Room& room = call.rooms[index];
    if (parameter.created) parameter.created->release(from_bits<void*>(room[0]));
    if (!parameter.is_output || parameter.struct_size == 0) continue;
    EXPECT_EQ(static_cast<uint32_t>(room[0]), parameter.struct_size);
    EXPECT_EQ(room[parameter.struct_size / 8], kGarbage);
    if (parameter.reserved_offset) {
      EXPECT_EQ(reinterpret_cast<const uint8_t*>(room.data())[parameter.reserved_offset], 0);
    }
  }
}

void BadArguments::try_question(const char* name, const std::vector<Parameter>& parameters,
                                const char* answer,
                                const std::function<std::string(const uint64_t*)>& function) {
  SCOPED_TRACE(name);
  tried.insert(name);
  for_each_bad_call(parameters, [&](Call& call, const char*) {
    EXPECT_EQ(function(call.values.data()), answer);
  });
  EXPECT_NE(function(Call(parameters).values.data()), answer);
}

}  // namespace keel::conformance
