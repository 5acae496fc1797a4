#include "runtime/code/instances.h"

#include "runtime/code/load.h"

namespace keel::runtime {
namespace {

Ref<Module> instantiate(Module& module, const std::string& name) {
  if (Ref<Module> known = module.find_instance(name)) return known;
  compiler::Source source = *module.source;
  source.add_kernel(name);
  return module.keep_instance(name, load_source(*module.device, source));
}

}  // namespace

Ref<Kernel> load_kernel(Module& module, const char* name) {
  const bool is_template = name && std::string_view(name).find('<') != std::string_view::npos;
  if (!is_template || !module.source || module.search_kernel(name))
    return make_ref<Kernel>(module, module.find_kernel(name), Constants());
  const Ref<Module> instance = instantiate(module, name);
  const std::string& symbol = instance->find_kernel(name);
  // The name may be another spelling of one that the module holds.
  if (const std::string* own = module.search_kernel(symbol))
    return make_ref<Kernel>(module, *own, Constants());
  if (const std::string_view variable = instance->first_variable(); !variable.empty()) {
    fail(KEEL_ERROR_UNSUPPORTED, name,
         " cannot be added to a loaded module, since it would have "
         "its own copy of the variable ",
         variable, ". Load the source with the option --kernel '", name, "'");
  }
  return make_ref<Kernel>(*instance, symbol, Constants());
}

}  // namespace keel::runtime
