#include "bench/registry.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/cache_settings.hpp"
#include "bench/ceiling.hpp"
#include "bench/duration.hpp"
#include "bench/numa.hpp"
#include "bench/space.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

constexpr const char* kKindKey = "kind";
/// The value of that key in a workload that names no kind.
constexpr const char* kAutoKind = "auto";

struct KindSetting {
  std::string name;

  Keys keys() {
    return {{kKindKey, kAutoKind,
             "The kind of benchmark that `run` makes of the workload: {}. With auto it trains",
             table_entry(name)}};
  }
};

Strings names_in(const auto& table) {
  Strings names;
  for (const auto& entry : table) names.push_back(entry.name);
  return names;
}

void add_keys(KeyTable& keys, const auto& table) {
  for (const auto& entry : table) keys.add(entry.keys);
}

/// Gives the keys that choose an entry of a table their choices.
void add_choices(KeyTable& keys, const Tables& tables) {
  Strings storage_types;
  for (const Backend& backend : tables.backends)
    storage_types.insert(storage_types.end(), backend.types.begin(), backend.types.end());
  Strings loaders = names_in(tables.loaders);
  for (const auto& alias : stand_in_loaders()) loaders.push_back(alias);
  Strings kinds = names_in(tables.kinds);
  kinds.insert(kinds.begin(), kAutoKind);

  keys.set_choices(kKindKey, kinds);
  keys.set_choices("storage.storage_type", storage_types);
  keys.set_choices("dataset.format", names_in(tables.formats));
  keys.set_choices("dataset.compression", compressions_of(tables.formats));
  keys.set_choices("reader.data_loader", loaders);
  keys.explain_refusal("storage.storage_type", "aistore", "AIStore is outside what feedbench emulates");
}

/// Tells the keys that name a folder which URLs the back ends take.
void add_url_schemes(KeyTable& keys, const Tables& tables) {
  Strings schemes;
  for (const Backend& backend : tables.backends) schemes.push_back(backend.scheme);
  const std::string forms = listed(url_forms(tables.backends), "or");
  keys.set_url_schemes(schemes, "give a folder, or " + forms);
  keys.complete_help(kDataFolderKey, forms);
  keys.complete_help("storage.storage_root", forms);
}

}  // namespace

Registry::Registry(Tables tables) : Tables(std::move(tables)) {
  keys_.add(keys_of<KindSetting>());
  add_keys(keys_, kinds);
  add_keys(keys_, formats);
  add_keys(keys_, loaders);
  keys_.add(keys_of<StorageSettings>());
  keys_.add(keys_of<SpaceSettings>());
  add_keys(keys_, backends);
  keys_.add(keys_of<OutputSettings>());
  keys_.add(keys_of<Timeouts>());
  keys_.add(keys_of<DurationSettings>());
  keys_.add(keys_of<FlatOutSettings>());
  keys_.add(keys_of<CacheSettings>());
  keys_.add(keys_of<NumaSettings>());
  keys_.add_section_spelling("data_reader", "reader");
  add_choices(keys_, *this);
  add_url_schemes(keys_, *this);
}

const Kind* Registry::find_kind(std::string_view name) const {
  const auto found = std::ranges::find(kinds, name, &Kind::name);
  return found == kinds.end() ? nullptr : &*found;
}

const Kind& Registry::kind(std::string_view name) const {
  if (const Kind* found = find_kind(name)) return *found;
  throw usage_error(fmt::format("this program has no benchmark of the kind {}", name),
                    "choose from: " + join(names_in(kinds), ", "));
}

const Kind* Registry::named_kind(const Settings& settings) const {
  // The choice of a kind depends on no path, so any base folder will do.
  return find_kind(settings.values("/").get<KindSetting>().name);
}

const Kind* Registry::kind_of(const Settings& settings) const {
  if (const Kind* named = named_kind(settings)) return named;
  const Values values = settings.values("/");
  const auto found = std::ranges::find_if(
      kinds, [&](const Kind& kind) { return kind.is_meant_by != nullptr && kind.is_meant_by(values); });
  return found == kinds.end() ? nullptr : &*found;
}

const Backend& Registry::backend(const Job& job, const std::string& key) const {
  return find_backend(backends, job.folder(key).backend);
}

const Backend& Registry::measured_backend(const Job& job) const {
  return job.folders.empty() ? backends.front() : find_backend(backends, job.folders.front().backend);
}

}  // namespace feedbench
