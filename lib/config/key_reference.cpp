#include <fmt/core.h>

#include "config/keys.hpp"

namespace feedbench {

std::string KeyTable::reference() const {
  std::string out =
      "# Workload keys\n\n`feedbench configview --keys` prints this page from the key table. "
      "[Workloads](workloads.md) explains values and\n"
      "overrides.\n\n| Key | Default | Meaning |\n|---|---|---|\n";
  Strings without_effect;
  Strings refused;
  for (const Key& key : keys_) {
    if (key.effect != Key::Effect::kHonoured) {
      (key.effect == Key::Effect::kNone ? without_effect : refused).push_back("- `" + key.name + "`");
    } else if (!key.help.empty()) {
      out += fmt::format(
          "| `{}` | {} | {}{} |\n", key.name, key.fallback, key.help,
          key.older_spellings.empty() ? "" : ". Also spelled `" + join(key.older_spellings, "`, `") + "`");
    }
  }
  return fmt::format(
      "{}\n## Without effect\n\nThese steer only the Python benchmark. They are accepted, and listed in a "
      "note.\n\n{}\n\n"
      "## Refused\n\nThese name Python plug-ins. Every key that is not on this page is refused too.\n\n{}\n",
      out, join(without_effect, "\n"), join(refused, "\n"));
}

}  // namespace feedbench
