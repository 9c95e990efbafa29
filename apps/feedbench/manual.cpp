// The man page and the bash completion, which the build generates and installs.

#include <fmt/core.h>

#include "command.hpp"
#include "config/settings.hpp"

namespace feedbench {
namespace {

std::string roff(std::string_view text) {
  std::string out = "\\&";
  for (const char c : text) out += c == '-' ? "\\-" : c == '\\' ? "\\e" : std::string(1, c);
  return out;
}

}  // namespace

std::string man_page(const std::vector<Subcommand>& table) {
  std::string out = fmt::format(
      ".TH FEEDBENCH 1\n.SH NAME\nfeedbench \\- a storage benchmark that emulates deep-learning training\n"
      ".SH SYNOPSIS\n.B feedbench\n.I COMMAND\n[\\fIFLAGS\\fR]\n.SH DESCRIPTION\n{}\n.SH COMMANDS\n",
      kPurpose);
  for (const Subcommand& command : table) {
    out += fmt::format(".SS {}\n{}.\n", roff(command.name), roff(command.help));
    for (const Flag& flag : command.flags) {
      out += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(join(split(flag.names, ","), ", ")),
                         flag.value, roff(flag.help));
    }
    out += fmt::format(".PP\nExample: feedbench {} {}\n", roff(command.name), roff(command.example));
  }
  return out + fmt::format(
                   ".SH EXIT STATUS\n{}\n.SH SEE ALSO\nThe manual, in share/doc/feedbench beside the "
                   "program's bin folder.\n",
                   roff(kExitStatuses));
}

std::string bash_completion(const std::vector<Subcommand>& table) {
  Strings names;
  std::string cases;
  for (const Subcommand& command : table) {
    Strings flags{"--help"};
    for (const Flag& flag : command.flags) {
      for (const auto& name : split(flag.names, ",")) {
        if (name.starts_with("--")) flags.push_back(name);
      }
    }
    names.push_back(command.name);
    cases += fmt::format("    {}) words='{}' ;;\n", command.name, join(flags, " "));
  }
  Strings models;
  Strings accelerators;
  for (const auto& workload : builtin_workloads()) {
    const Strings parts = split(workload, "_");
    if (!has(models, parts[0])) models.push_back(parts[0]);
    if (parts.size() > 1 && !has(accelerators, parts[1])) accelerators.push_back(parts[1]);
  }
  return fmt::format(R"sh(_feedbench() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[1]}} in
{}  esac
  [[ $word == -* ]] || words=
  case ${{COMP_WORDS[COMP_CWORD - 1]}} in
    -w | --workload) words='{}' ;;
    -g | --accelerator-type) words='{}' ;;
  esac
  ((COMP_CWORD > 1)) || words='{} --help --version'
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _feedbench feedbench
)sh",
                     cases, join(models, " "), join(accelerators, " "), join(names, " "));
}

}  // namespace feedbench
