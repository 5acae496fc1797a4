// The program as a whole: its scopes, what its kernels reach, and their entry points.
#include <algorithm>

#include "codeobj/value_types.h"
#include "compiler/library.h"
#include "compiler/without_clang/translator.h"

namespace keel::compiler::without_clang {
namespace {

using base::concat;

bool is_local_pointer(const Type& type) {
  return type.kind == Type::kPointer && type.element->qualifiers.space == Space::kLocal;
}

codeobj::Parameter signature_of(const Parameter& declared) {
  const Type& type = declared.type;
  codeobj::Parameter parameter{.name = std::string(declared.name ? declared.name->text : ""),
                               .size = static_cast<uint32_t>(type.size())};
  if (type.kind != Type::kPointer) {
    parameter.kind = KEEL_PARAMETER_VALUE;
    parameter.type = KEEL_VALUE_COMPOSITE;
    if (type.is_number()) parameter.type = codeobj::opencl_value_type(described(type));
    if (type.is_enum) parameter.type = KEEL_VALUE_INTEGER;
  } else if (is_local_pointer(type)) {
    parameter.kind = KEEL_PARAMETER_LOCAL;
    parameter.pointee_alignment = type.element->alignment();
  } else {
    parameter.kind = KEEL_PARAMETER_BUFFER;
    if (!type.element->is_enum)
      parameter.pointee = codeobj::opencl_pointee(described(*type.element) + '*');
  }
  return parameter;
}

std::string head_of(const Function& function) {
  const Attributes& attributes = function.attributes;
  Strings parameters;
  for (const Parameter& parameter : function.parameters)
    parameters.push_back(concat(spelled(parameter.type), " p", parameters.size()));
  const bool is_inlined = function.is_keels || attributes.is_kernel || attributes.is_always_inlined;
  return concat("static ",
                attributes.is_never_inlined ? "__noinline__ "
                : is_inlined                ? "__forceinline__ "
                                            : "",
                spelled(function.result), ' ', function.code_name, '(', base::join(parameters, ","),
                ')');
}

// Those of `functions` that can reach the library's way to the host.
std::set<const Function*> users_of_services(const std::vector<Function*>& functions) {
  std::multimap<const Function*, const Function*> callers;
  std::vector<const Function*> pending;
  for (const Function* function : functions) {
    if (function->is_keels && function->name->text == kServicesFunction)
      pending.push_back(function);
    for (const auto& [name, call] : function->callees) callers.emplace(call.first, function);
  }
  std::set<const Function*> users;
  while (!pending.empty()) {
    const auto [first, last] = callers.equal_range(pending.back());
    pending.pop_back();
    for (auto caller = first; caller != last; ++caller) {
      if (users.insert(caller->second).second) pending.push_back(caller->second);
    }
  }
  return users;
}

}  // namespace

Translator::Translator(const Preprocessed& program, const Settings& settings)
    : token_(program.tokens.data()),
      first_own_(token_ + program.first_own),
      settings_(settings),
      scopes_(1) {
  for (const auto& [name, type] : built_in_types_) scopes_[0].names[name].type = type;
  operations_.contracts = settings.contracts;
}

const Token& Translator::take() {
  if (token_->kind == Token::kEnd) refuse(*token_, "the source ends too early");
  return *token_++;
}

bool Translator::accept(View text) {
  const bool matches = token_->text == text && token_->kind != Token::kPragma;
  token_ += matches;
  return matches;
}

void Translator::expect(View text) {
  if (!accept(text))
    refuse(*token_, "expected '", text, "', and found ",
           token_->kind == Token::kEnd ? "the end" : token_->text);
}

const Token& Translator::take_name() {
  if (token_->kind != Token::kName) refuse(*token_, "expected a name");
  return take();
}

void Translator::skip_brackets() {
  int open = 0;
  do {
    const View text = take().text;
    open += (text == "(" || text == "{") - (text == ")" || text == "}");
  } while (open > 0);
}

const Translator::Symbol* Translator::find(View name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->names.find(name); found != scope->names.end())
      return &found->second;
  }
  return nullptr;
}

Translator::Symbol& Translator::declare(const Token& name) {
  const auto [place, added] = scopes_.back().names.try_emplace(name.text);
  if (!added) refuse(name, name.text, " is declared twice");
  return place->second;
}

Operations& Translator::at(const Token& token) {
  operations_.at = &token;
  return operations_;
}

std::vector<Function*> Translator::translate_reached() {
  scopes_.resize(1);
  file_scope_ = 0;
  std::vector<Function*> reached;
  for (Function& function : functions_) {
    if (function.attributes.is_kernel && function.body) reached.push_back(&function);
  }
  std::set<const Function*> known(reached.begin(), reached.end());
  for (size_t index = 0; index < reached.size(); ++index) {
    Function& function = *reached[index];
    if (function.is_keels && function.body) translate_body(function);
    for (const auto& [name, call] : function.callees) {
      const auto& [callee, place] = call;
      if (!callee->body && !callee->is_keels)
        refuse(*place, name->text, " is declared, but not defined");
      if (known.insert(callee).second) reached.push_back(callee);
    }
  }
  return reached;
}

// A kernel is a plain function, which others may call, and an entry point that calls it. That takes
// an offset into the launch's local memory for each local pointer.
std::string Translator::entry_point(const Function& kernel, bool needs_services,
                                    Signatures& signatures) const {
  codeobj::Kernel& signature = signatures.emplace_back(codeobj::Kernel{
      .name = std::string(kernel.name->text), .workgroup_size = kernel.attributes.workgroup_size});
  Strings parameters;
  Strings arguments;
  for (const Parameter& parameter : kernel.parameters) {
    const std::string name = concat('p', parameters.size());
    const bool is_local = is_local_pointer(parameter.type);
    parameters.push_back(concat(spelled(is_local ? size_type() : parameter.type), ' ', name));
    arguments.push_back(is_local ? concat('(', spelled(parameter.type), ")(keel_local+", name, ')')
                                 : name);
    signature.parameters.push_back(signature_of(parameter));
  }
  if (needs_services) add_services_parameter(signature);
  if (signature.parameters.size() > parameters.size())
    parameters.push_back(concat("unsigned* p", parameters.size()));
  return concat(
      "extern \"C\" __global__ void ", kExportPrefix, signature.name, '(',
      base::join(parameters, ","), "){",
      needs_services ? concat("keel::services=(unsigned*)p", parameters.size() - 1, ';') : "",
      kernel.code_name, '(', base::join(arguments, ","), ");}\n");
}

Translation Translator::run() {
  while (token_->kind != Token::kEnd) {
    if (!in_library() && file_scope_ == 0) {
      scopes_.emplace_back();
      file_scope_ = 1;
      operations_.contracts = settings_.contracts;
    }
    if (!accept(";") && !contraction_pragma()) declaration();
  }
  for (const auto& [code, name] : undefined_) {
    if (name) refuse(*name, name->text, " is declared, but not defined");
  }
  const std::vector<Function*> reached = translate_reached();
  Translation result{concat("#line 1 \"keel/support.cuh\"\n", own_files().find("support.cuh"),
                            types_, base::join(statics_, ""))};
  for (const Function* function : reached) {
    if (function->body) result.code += head_of(*function) + ";\n";
  }
  const std::set<const Function*> users = users_of_services(reached);
  for (const Function* function : reached) {
    if (function->body) result.code += concat(head_of(*function), function->code, '\n');
    if (function->attributes.is_kernel)
      result.code += entry_point(*function, users.contains(function), result.kernels);
  }
  return result;
}

Translation translate(const Preprocessed& program, const Settings& settings) {
  return Translator(program, settings).run();
}

}  // namespace keel::compiler::without_clang
