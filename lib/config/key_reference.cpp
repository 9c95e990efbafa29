// The reference page of all keys, which `configview --keys` prints and docs/keys.md holds.

#include <fmt/format.h>

#include "config/keys.hpp"

namespace feedbench {
namespace {

constexpr const char* kReferencePage = R"(# Workload keys

`feedbench configview --keys` prints this page from the key table. [Workloads](workloads.md) explains values and
overrides.

| Key | Default | Meaning |
|---|---|---|
{rows}
## Without effect

These steer only the Python benchmark. They are accepted, and listed in a note.

{without_effect}

## Refused

These name Python plug-ins. Every key that is not on this page is refused too.

{refused}
)";

std::string reference_row(const Key& key) {
  std::string meaning = key.help;
  if (!key.older_spellings.empty()) meaning += ". Also spelled `" + join(key.older_spellings, "`, `") + "`";
  return fmt::format("| `{}` | {} | {} |\n", key.name, key.fallback, meaning);
}

/// A Markdown list of the keys that have this effect.
std::string reference_list(const Keys& keys, Key::Effect effect) {
  Strings lines;
  for (const Key& key : keys) {
    if (key.effect == effect) lines.push_back("- `" + key.name + "`");
  }
  return join(lines, "\n");
}

}  // namespace

std::string KeyTable::reference() const {
  std::string rows;
  for (const Key& key : keys_) {
    if (key.effect == Key::Effect::kHonoured && !key.help.empty()) rows += reference_row(key);
  }
  return fmt::format(kReferencePage, fmt::arg("rows", rows),
                     fmt::arg("without_effect", reference_list(keys_, Key::Effect::kNone)),
                     fmt::arg("refused", reference_list(keys_, Key::Effect::kRefused)));
}

}  // namespace feedbench
