#include "manual.hpp"

#include <fmt/format.h>

#include "config/settings.hpp"

namespace feedbench {
namespace {

/// Text that roff prints as it is: it starts no request, and its dashes can be copied into a shell.
std::string roff_escaped(std::string_view text) {
  std::string escaped = "\\&";
  for (const char character : text) {
    if (character == '-') {
      escaped += "\\-";
    } else if (character == '\\') {
      escaped += "\\e";
    } else {
      escaped += character;
    }
  }
  return escaped;
}

std::string man_section(const CLI::App& command) {
  std::string section =
      fmt::format(".SS {}\n{}.\n", roff_escaped(command.get_name()), roff_escaped(command.get_description()));
  for (const CLI::Option* flag : flags_of(command)) {
    const std::string value = flag->get_expected_min() == 0 ? "" : flag->get_type_name();
    section += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff_escaped(join(spellings_of(*flag), ", ")),
                           value, roff_escaped(flag->get_description()));
  }
  return section + fmt::format(".PP\nExample: {}\n", roff_escaped(trim(example_of(command))));
}

}  // namespace

// CLI11 formats help for a terminal, and makes neither a man page nor a completion script.
std::string man_page(const CLI::App& program) {
  std::string page = fmt::format(
      ".TH FEEDBENCH 1\n.SH NAME\nfeedbench \\- a storage benchmark that emulates AI training and inference\n"
      ".SH SYNOPSIS\n.B feedbench\n.I COMMAND\n[\\fIFLAGS\\fR]\n.SH DESCRIPTION\n{}\n.SH COMMANDS\n",
      program.get_description());
  for (const CLI::App* command : commands_of(program)) page += man_section(*command);
  page += fmt::format(".SH EXIT STATUS\n{}\n", roff_escaped(kExitStatuses));
  page += ".SH SEE ALSO\nThe manual, in share/doc/feedbench beside the program's bin folder.\n";
  return page;
}

std::string bash_completion(const CLI::App& program) {
  Strings names;
  std::string cases;
  for (const CLI::App* command : commands_of(program)) {
    Strings flags{"--help"};
    for (const std::string& spelling : flag_spellings_of(*command)) {
      if (spelling.starts_with("--")) flags.push_back(spelling);
    }
    names.push_back(command->get_name());
    cases += fmt::format("    {}) words='{}' ;;\n", command->get_name(), join(flags, " "));
  }
  // A built-in workload is named MODEL or MODEL_ACCELERATOR.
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
