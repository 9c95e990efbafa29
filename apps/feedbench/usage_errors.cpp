#include "usage_errors.hpp"

#include <fmt/format.h>

#include "base/redactor.hpp"

namespace feedbench {
namespace {

/// The one of `names` that `typed` could be a slip or an abbreviation for, or the empty string.
std::string nearest_name(const std::string& typed, const Strings& names) {
  constexpr size_t kMostEdits = 2;
  constexpr size_t kShortestAbbreviation = 3;
  const auto edits_to = [&](const std::string& name) { return edit_distance(lower(typed), name); };
  const auto nearest = std::ranges::min_element(names, {}, edits_to);
  if (nearest != names.end() && edits_to(*nearest) <= std::min(kMostEdits, typed.size() - 1)) return *nearest;
  if (typed.size() < kShortestAbbreviation) return "";
  const auto longer =
      std::ranges::find_if(names, [&](const std::string& name) { return name.starts_with(typed); });
  return longer == names.end() ? "" : *longer;
}

Error unknown_command(const std::string& word, const CLI::App& program) {
  Strings names;
  for (const CLI::App* command : commands_of(program)) names.push_back(command->get_name());
  const std::string nearest = nearest_name(word, names);
  const std::string guess = nearest.empty() ? "" : fmt::format("did you mean {}? ", nearest);
  return usage_error(
      word + " is not a command",
      fmt::format("{}`feedbench --help` describes the commands: {}", guess, join(names, ", ")));
}

std::string see_help(const std::string& command) { return fmt::format("see `feedbench {} --help`", command); }

/// For a word that is no flag, and that no flag of the command has taken.
Error unexpected_value(const std::string& word, const CLI::App& command) {
  const bool is_override = contains(word, "=") && has(flag_spellings_of(command), "--param");
  const char* fix = is_override ? "put --param before KEY=VALUE" : "put its flag before it, or leave it out";
  return usage_error(fmt::format("{} was not expected by `feedbench {}`", name_in(word), command.get_name()),
                     fmt::format("{}; {}", fix, see_help(command.get_name())));
}

Error unknown_flag(const std::string& flag, const CLI::App& command, const CLI::App& program) {
  const std::string cause = fmt::format("{} is not a flag of `feedbench {}`", flag, command.get_name());
  const std::string help = see_help(command.get_name());
  Strings owners;
  for (const CLI::App* other : commands_of(program)) {
    if (has(flag_spellings_of(*other), flag)) owners.push_back(other->get_name());
  }
  if (!owners.empty())
    return usage_error(cause, fmt::format("it is for {}; {}", listed(owners, "and"), help));
  const std::string nearest = flag.starts_with("--") ? nearest_name(flag, flag_spellings_of(command)) : "";
  if (nearest.empty()) return usage_error(cause, help);
  return usage_error(cause, fmt::format("did you mean {}? If not, {}", nearest, help));
}

}  // namespace

std::string name_in(const std::string& word) {
  constexpr size_t kLongestName = 200;
  return word.substr(0, std::min(word.find_first_of("=:"), kLongestName));
}

Error explain_parse_error(const CLI::ParseError& error, const CLI::App& program, const Strings& words) {
  const auto given = program.get_subcommands();
  const std::string name = given.empty() ? "" : given[0]->get_name();
  if (!words.empty() && words[0] != name) {
    if (!words[0].starts_with('-')) return unknown_command(name_in(words[0]), program);
    return usage_error(name_in(words[0]) + " stands where a command is needed",
                       "write the command first, and its flags after it; see `feedbench --help`");
  }
  // A word that is out of place comes before CLI11's own complaint, since it is often why a required flag
  // seems to be missing.
  const Strings unused = program.remaining(/*recurse=*/true);
  if (given.empty() || unused.empty()) return usage_error(redacted(error.what()), see_help(name));
  if (unused[0].starts_with('-')) return unknown_flag(name_in(unused[0]), *given[0], program);
  return unexpected_value(unused[0], *given[0]);
}

}  // namespace feedbench
