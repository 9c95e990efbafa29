#include "measuring_flags.hpp"

#include "base/redactor.hpp"

namespace feedbench {
namespace {

void add_label_flag(CLI::App& command, Labels& labels) {
  const auto add = [&labels](const std::string& typed) {
    if (redacted(typed) != typed)
      throw usage_error("a --label looks like a secret", "leave it out: results are for others to read");
    try {
      add_label(labels, typed);
    } catch (Error& error) {
      error.cause = "--label " + typed + " " + error.cause;
      throw;
    }
  };
  // A list as the flag's type would have CLI11 split a value that is in brackets.
  command
      .add_option_function<std::string>("--label", add, "Record a fact of the system, such as firmware=4.2")
      ->type_name("NAME=VALUE")
      ->trigger_on_parse();
}

}  // namespace

void add_measuring_flags(CLI::App& command, LaunchOptions& launch) { add_label_flag(command, launch.labels); }

}  // namespace feedbench
