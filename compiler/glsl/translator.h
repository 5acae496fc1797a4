// Walks one kernel and all that it calls.
#pragma once

#include "codeobj/codeobj.h"
#include "compiler/glsl/shader.h"

namespace keel::compiler::glsl {

// What is only found out on the way through a kernel, and changes how all of it is written.
struct Findings {
  bool operator==(const Findings&) const = default;

  std::set<const Node*> addressed;  // The private variables whose addresses are taken.
  bool has_wide_local = false;
};

class Translator {
 public:
  // If `findings` has grown, the result is void and the kernel must be translated again.
  Translator(const Program& program, Findings& findings) : program_(program), findings_(findings) {
    shader_.has_wide_local = findings.has_wide_local;
  }

  std::string translate(codeobj::Kernel signature);

 private:
  // Counts a level of recursion for as long as it lives.
  class Nesting {
   public:
    Nesting(Translator& translator, const Node& node);
    Nesting(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    size_t& depth_;
  };

  // functions.cc
  const std::string& function(const Node& definition, const Node& call,
                              const std::vector<Space>& spaces);
  std::string entry_point(codeobj::Kernel& signature, const Node& kernel);
  Value call(const Node& node);
  std::string pack(const Value& value, const Type& type);
  Value unpack(const std::string& name, const Type& type);
  Space space_of(const Node& pointer) const;
  Space space_of_place(const Node& expression) const;

  // statements.cc
  void statement(const Node& node);
  void block(const Node& node);
  void loop(const Node* test, const Node* step, const Node& body);
  void do_loop(const Node& node);
  void switch_statement(const Node& node);
  void seek_label(const Node& node, const std::string& label,
                  const std::vector<const Node*>& labels);
  void prepare_next_round();
  Place variable(const Node& declaration);
  Place constant_variable(const Node& declaration, const Node* initializer);
  void initialize(const Place& place, const Node& initializer);
  void write_constant(const Type& type, uint64_t offset, const Node& initializer);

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
  Value statement_expression(const Node& node);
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
  std::optional<Value> primitive(const Call& call);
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
  Findings& findings_;
  Shader shader_;
  std::string functions_;  // Each after those that it calls.
  // A function is written once for each choice of the memories that its pointers are known to be
  // in.
  std::map<std::pair<const Node*, std::vector<Space>>, std::string> function_names_;
  std::set<const Node*> open_functions_;
  std::map<std::string_view, Space> known_spaces_;  // Of generic pointers, by their variables' ids.
  std::map<std::string_view, Place> variables_;     // By id.
  std::map<std::string, Place> strings_;
  std::vector<Loop> loops_;
  std::set<std::string> maths_types_;  // For which maths.glsl is needed.
  bool contracts_ = true;
  bool uses_services_ = false;
  size_t depth_ = 0;
};

// A scalar stands for all lanes.
inline const std::string& lane_of(const Value& value, size_t lane) {
  return value.at(value.size() == 1 ? 0 : lane);
}

}  // namespace keel::compiler::glsl
