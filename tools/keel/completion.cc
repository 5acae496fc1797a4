// `keel completion`: a script for the shell, made from the commands' own lists of options.
#include <memory>

#include "base/text.h"
#include "tools/keel/command.h"
#include "tools/keel/output.h"

namespace keel::tool {
namespace {

using base::concat;

constexpr const char* kLoadForZsh =
    R"zsh(((${+functions[compdef]})) || { autoload -U compinit && compinit -i; }
autoload -U +X bashcompinit && bashcompinit
)zsh";

// Bash splits words at a colon, which device ids have. So the line is read anew, and what comes
// before the last colon is taken off each answer.
constexpr std::string_view kCompleter = R"bash(
_keel() {
  local line=${COMP_LINE:0:$COMP_POINT} parts options='' ids='' prefix='' choices
  local word=${line##* }
  line=${line%"$word"}
  parts=($(printf '%s' "$line" | tr -d '*?['))
  _keel_options "${parts[@]:1:1}"
  if [[ -n $ids && $word == "$ids="* ]]; then
    prefix="$ids=" word=${word#*=}
    parts+=("$ids")
  fi
  if ((${#parts[@]} == 1)) || [[ $word == -* ]]; then
    choices=$options
  elif [[ -n $ids && ${parts[*]: -1} == "$ids" ]]; then
    local program=${parts[*]:0:1}
    choices=$("${program/#\~/$HOME}" devices 2>/dev/null | grep -o '^[a-z]*:[0-9][0-9]*')
  else
    return
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
  if [[ -n ${ZSH_VERSION-} ]]; then
    COMPREPLY=("${COMPREPLY[@]/#/$prefix}")
  elif [[ $word == *:* ]]; then
    COMPREPLY=("${COMPREPLY[@]#"${word%:*}:"}")
  fi
}
complete -o default -F _keel keel)bash";

// One case of _keel_options. It sets `options`, and `ids` to the word that a device's id follows.
std::string case_for(const Command& command) {
  std::string options = "--help", ids;
  for (const Option& option : command.options) {
    const bool is_named = option.name.starts_with('-');
    if (is_named) options += ' ' + base::join(base::split(option.name, ','), " ");
    if (option.value_name == "ID") ids = is_named ? option.name : command.name;
  }
  return concat("    ", command.name, ") options='", options, "' ids='", ids, "' ;;\n");
}

void print_script(const std::string& shell, const std::vector<Command>& commands) {
  if (shell != "bash" && shell != "zsh")
    throw UsageError("the shells are bash and zsh, not " + shell);
  const std::string script =
      concat(shell == "zsh" ? kLoadForZsh : "", "_keel_options() {\n  case ${1-} in\n",
             base::join(commands, "", case_for), "    *) options='--help --version ",
             base::join(commands, " ", [](const Command& command) { return command.name; }),
             "' ;;\n  esac\n}", kCompleter);
  for (const std::string& line : base::split(script, '\n')) print_line(line);
}

}  // namespace

Command completion_command(const std::vector<Command>& all) {
  const auto shell = std::make_shared<std::string>();
  return {"completion",
          "Print a script that completes commands, options and device ids",
          "To use it, put this in your shell's start-up file:\n"
          "  source <(keel completion bash)",
          {{"shell", "SHELL", "bash or zsh", shell.get(), true}},
          [shell, &all] { print_script(*shell, all); }};
}

}  // namespace keel::tool
