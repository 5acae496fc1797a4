// Walks one kernel and all that it calls.
#pragma once

#include "codeobj/codeobj.h"
#include "compiler/glsl/shader.h"

namespace keel::compiler::glsl {

class Translator {
 public:
  // `addressed` holds the private variables whose addresses are taken. Those are only found on the
  // way, so if it has grown, the result is void and the kernel must be translated again.
  Translator(const Program& program, std::set<const Node*>& addressed)
      : program_(program), addressed_(addressed) {}

  std::string translate(const codeobj::Kernel& signature);

 private:
  // statements.cc
  const std::string& function(const Node& definition, const Node& call);
  std::string entry_point(const codeobj::Kernel& signature, const Node& kernel);
  void statement(const Node& node);
  void block(const Node& node);
  void loop(const Node* test, const Node* step, const Node& body);
  void do_loop(const Node& node);
  void switch_statement(const Node& node);
  void prepare_next_round();
  Place variable(const Node& declaration);
  Place constant_variable(const Node& declaration, const Node* initializer);
  void initialize(const Place& place, const Node& initializer);
  void write_constant(const Type& type, uint64_t offset, const Node& initializer);
  std::string pack(const Value& value, const Type& type);
  Value unpack(const std::string& name, const Type& type);

  // expressions.cc
  Value value(const Node& expression);
  std::string condition(const Node& expression);
  Place place(const Node& expression);
  Place pointee(const Node& pointer);
  std::string address(const Node& expression);
  Value cast(const Node& node);
  Value unary(const Node& node);
  Value binary(const Node& node);
  Value logical(const Node& node);
  Value conditional(const Node& node);
  Value compound_assignment(const Node& node);
  Value call(const Node& node);
  Value converted(const Value& value, const Type& from, const Type& to);
  Value reinterpreted(const Value& value, const Type& from, const Type& to);
  Value arithmetic(std::string_view operation, const Value& a, const Value& b, const Type& type);
  bool is_product(const Node& node) const;
  Value multiply_add(const Value& a, const Value& b, bool negated, const Value& addend,
                     const Type& type);
  std::string offset_pointer(const Node& node, const std::string& pointer,
                             std::string_view operation, const std::string& index,
                             const Type& index_type);

  // builtins.cc
  struct Call;
  Value builtin(const Node& node, std::string_view name);
  std::optional<Value> work_item(const Call& call);
  std::optional<Value> synchronization(const Call& call);
  std::optional<Value> atomic(const Call& call);
  std::optional<Value> conversion(const Call& call);
  std::optional<Value> vector_access(const Call& call);
  std::optional<Value> across_lanes(const Call& call);
  std::optional<Value> selection(const Call& call);
  std::optional<Value> lane_by_lane(const Call& call);
  Value apply(std::string_view formula, const Call& call, const Type& result);

  // What `continue` must do first: evaluate `step`, and keep the result in `again` if that is set.
  struct Loop {
    const Node* step;
    std::string again;
  };

  const Program& program_;
  std::set<const Node*>& addressed_;
  Shader shader_;
  std::string functions_;                              // Each after those that it calls.
  std::map<const Node*, std::string> function_names_;  // "" while one is being translated.
  std::map<std::string_view, Place> variables_;        // By id.
  std::map<std::string, Place> strings_;
  std::vector<Loop> loops_;
  std::set<std::string> maths_types_;  // For which maths.glsl is needed.
  bool contracts_ = true;
};

// A scalar stands for all lanes.
inline const std::string& lane_of(const Value& value, size_t lane) {
  return value.at(value.size() == 1 ? 0 : lane);
}

}  // namespace keel::compiler::glsl
