// What a program's own types are, such as "struct Lamp" or a typedef "real".
//
// OpenCL tells only the name of a parameter's type, and some vendors take a struct of any size. So
// where a kernel uses such a type, the vendor's compiler is asked: the source is built again, with
// a kernel added for each type whose one parameter points to an array. The array's length is the
// answer, and is read from that parameter's type name. Nothing is launched.
#pragma once

#include <map>
#include <mutex>

#include "drivers/opencl/device.h"

namespace keel::opencl {

class DeclaredTypes {
 public:
  // Sets the size, type and pointee of a parameter of `program`, by the name of its type. Blocks
  // the first time that the name is not one of the language's. A binary tells nothing of such a
  // type.
  void describe(Device& device, cl_program program, const std::string& type,
                keel_parameter_info_t& parameter);
  // For a program that was built from what this one compiled to.
  void read_source_from(Program original) { original_ = std::move(original); }

 private:
  void ask_compiler(Device& device, cl_program program);

  Program original_;
  std::once_flag asked_;
  std::map<std::string, uint64_t> answers_;  // By type name.
};

}  // namespace keel::opencl
