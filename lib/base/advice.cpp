#include "base/advice.hpp"

#include <fmt/format.h>

namespace feedbench {
namespace {

/// It belongs to the process, like the program's name, and messages are made at every depth of the code.
Syntax& syntax_of_process() {
  static Syntax syntax = Syntax::kFeedbench;
  return syntax;
}

}  // namespace

void set_program_syntax(Syntax syntax) { syntax_of_process() = syntax; }

Syntax program_syntax() { return syntax_of_process(); }

std::string by_program(std::string_view for_feedbench, std::string_view for_dlio) {
  return std::string(program_syntax() == Syntax::kDlio ? for_dlio : for_feedbench);
}

std::string as_overrides(const Strings& assignments) {
  Strings words;
  for (const auto& assignment : assignments) words.push_back(as_setting(assignment));
  return by_program("--param ", "") + join(words, " ");
}

std::string as_setting(std::string_view assignment) {
  return by_program("", "++workload.").append(assignment);
}

std::string feedbench_command(std::string_view command, std::string_view more_arguments) {
  const char* blank = more_arguments.empty() ? "" : " ";
  return by_program(fmt::format("`feedbench {}`", command),
                    fmt::format("`feedbench {} -w job.yaml{}{}` (job.yaml is what --cfg=job prints)", command,
                                blank, more_arguments));
}

std::string datasize_command(const std::string& edition) {
  const std::string rules = edition.empty() ? "" : " --rules " + edition;
  return feedbench_command("datasize", "-n RANKS -c HOSTS" + rules);
}

std::string generating_command() {
  return by_program("the datagen command", "the command with ++workload.workflow.generate_data=True");
}

}  // namespace feedbench
