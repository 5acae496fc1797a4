#include "drivers/opencl/declared_types.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/scalar_types.h"
#include "codeobj/value_types.h"

namespace keel::opencl {
namespace {

using base::concat;

// An answer is a keel_scalar_type_t, plus this times one more than the size of a value.
constexpr uint64_t kSizeUnit = 16;

// The expression that gives the answer for a type, or "" if there is nothing to ask.
std::string question_for(std::string_view type, bool is_buffer) {
  const bool starred = type.ends_with('*');
  const std::string_view name = type.substr(0, type.size() - starred);
  const auto is_plain = [](unsigned char it) { return std::isalnum(it) || it == '_' || it == ' '; };
  if (name.empty() || name == "void" || !std::ranges::all_of(name, is_plain) ||
      codeobj::opencl_value_size(name) || (starred && codeobj::opencl_value_type(name))) {
    return "";
  }
  if (!is_buffer)
    return concat(kSizeUnit, " * (1 + sizeof(", name, ")) + KEEL_SCALAR(", name, ", )");
  return concat(kSizeUnit, " + KEEL_ELEMENT(",
                starred ? name : concat("__typeof__(*(", name, ")0)"), ')');
}

// Defines the macros that the questions use.
std::string preamble() {
  std::string text = "\n\n#define KEEL_IS(T, U) __builtin_types_compatible_p(T, U)\n";
  std::string sum;
  for (const std::string name : {"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong",
                                 "half", "float", "double"}) {
    const char* extension = name == "half" ? "cl_khr_fp16" : name == "double" ? "cl_khr_fp64" : "";
    const std::string term = concat("#define KEEL_IF_", name, "(T, N) ");
    if (*extension)
      text += concat("#ifdef ", extension, "\n#pragma OPENCL EXTENSION ", extension, " : enable\n");
    text += concat("#undef ", name, '\n', term, "KEEL_IS(T, ", name, "##N)\n");
    if (*extension) text += concat("#else\n", term, "0\n#endif\n");
    sum += concat(" + ", codeobj::opencl_pointee(name + '*'), " * KEEL_IF_", name, "(T, N)");
  }
  return concat(text, "#define KEEL_SCALAR(T, N) (0", sum, ")\n",
                "#define KEEL_ELEMENT(T) (KEEL_SCALAR(T, ) + KEEL_SCALAR(T, 2) + KEEL_SCALAR(T, 3)"
                " + KEEL_SCALAR(T, 4) + KEEL_SCALAR(T, 8) + KEEL_SCALAR(T, 16))\n");
}

std::string type_name(const KernelHandle& kernel, cl_uint index) {
  return query_text(cl.GetKernelArgInfo, kernel.get(), index, CL_KERNEL_ARG_TYPE_NAME);
}

KernelHandle create_kernel(cl_program program, const std::string& name) {
  return make<KernelHandle>("create the kernel " + name, cl.CreateKernel, program, name.c_str());
}

// For the values and buffers of all the program's kernels, by type name.
std::map<std::string, std::string> questions_for(cl_program program) {
  std::map<std::string, std::string> questions;
  for (const std::string& name :
       base::split(query_text(cl.GetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES), ';')) {
    const KernelHandle kernel = create_kernel(program, name);
    const auto count = query<cl_uint>(cl.GetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
    for (cl_uint index = 0; index < count; ++index) {
      const auto ask = [&](cl_kernel_arg_info what) {
        return query<cl_uint>(cl.GetKernelArgInfo, kernel.get(), index, what);
      };
      const std::string type = type_name(kernel, index);
      const std::string question =
          question_for(type, ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER) != CL_KERNEL_ARG_ADDRESS_PRIVATE);
      if (!question.empty() && ask(CL_KERNEL_ARG_ACCESS_QUALIFIER) == CL_KERNEL_ARG_ACCESS_NONE)
        questions[type] = question;
    }
  }
  return questions;
}

}  // namespace

void DeclaredTypes::describe(Device& device, cl_program program, const std::string& type,
                             keel_parameter_info_t& parameter) {
  const bool is_buffer = parameter.kind == KEEL_PARAMETER_BUFFER;
  if (!is_buffer && parameter.kind != KEEL_PARAMETER_VALUE) return;
  parameter.size = codeobj::opencl_value_size(type).value_or(0);
  if (parameter.size == 0) parameter.size = KEEL_UNKNOWN;
  parameter.type = codeobj::opencl_value_type(type);
  parameter.pointee = codeobj::opencl_pointee(type);
  if (question_for(type, is_buffer).empty()) return;
  std::call_once(asked_, [&] { ask_compiler(device, original_ ? original_.get() : program); });
  const auto answer = answers_.find(type);
  if (answer == answers_.end()) return;
  const keel_scalar_type_t scalar = answer->second % kSizeUnit;
  if (is_buffer) {
    parameter.pointee = scalar;
  } else {
    parameter.size = answer->second / kSizeUnit - 1;
    parameter.type = scalar ? base::kScalarTypes.at(scalar).kind : uint32_t{KEEL_VALUE_COMPOSITE};
  }
}

// A compiler that does not take the questions leaves the types unknown.
void DeclaredTypes::ask_compiler(Device& device, cl_program program) {
  std::string source = query_text(cl.GetProgramInfo, program, CL_PROGRAM_SOURCE);
  if (source.empty()) return;
  const auto questions = questions_for(program);
  source += preamble();
  size_t number = 0;
  for (const auto& [type, question] : questions) {
    source += concat("__kernel void keel_question_", number++, "(__global char (*keel_answer)[",
                     question, "]) {}\n");
  }
  cl_device_id id = device.id();
  const char* text = source.c_str();
  const auto asking = make<Program>("create a program", cl.CreateProgramWithSource,
                                    device.context(), 1, &text, nullptr);
  const std::string options =
      query_text(cl.GetProgramBuildInfo, program, id, CL_PROGRAM_BUILD_OPTIONS) + " -w";
  if (!answered(cl.BuildProgram(asking.get(), 1, &id, options.c_str(), nullptr, nullptr))) return;
  number = 0;
  for (const auto& [type, question] : questions) {
    const std::string answer =
        type_name(create_kernel(asking.get(), concat("keel_question_", number++)), 0);
    const uint64_t length = std::strtoull(&answer[answer.find('[') + 1], nullptr, 10);
    if (length >= kSizeUnit) answers_[type] = length;
  }
}

}  // namespace keel::opencl
