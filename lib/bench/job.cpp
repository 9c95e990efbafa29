#include "bench/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "base/advice.hpp"
#include "base/files.hpp"
#include "bench/ceiling.hpp"
#include "bench/duration.hpp"
#include "bench/registry.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

bool uses_backend(const Job& job, const Backend& backend) {
  return std::ranges::find(job.folders, backend.name, &Location::backend) != job.folders.end();
}

void check_direct_reads(const Registry& registry, const Job& job) {
  const auto storage = job.values.get<StorageSettings>();
  if (storage.io_depth > 1 && !storage.direct())
    throw usage_error("reader.io_depth applies to direct reads only",
                      "add " + as_overrides({"reader.odirect=true"}));
  if (storage.direct() && storage.mapped) {
    throw usage_error("a mapped file is read through the page cache, which O_DIRECT bypasses",
                      "set " + as_setting("reader.access=read") + ", or leave O_DIRECT off");
  }
  const Backend& measured = registry.measured_backend(job);
  if (storage.direct() && !measured.traits.direct_reads)
    throw usage_error("O_DIRECT does not apply to " + measured.name,
                      "set " + as_setting("reader.odirect=false"));
}

/// The keys of a back end that the job does not use have no effect, unless that back end refuses them.
void ignore_unused_backends(const Job& job, Resolver& resolver) {
  for (const Backend& backend : resolver.registry().backends) {
    if (uses_backend(job, backend)) continue;
    if (backend.check_unused) backend.check_unused(job.values);
    resolver.ignore(names_of(backend.keys));
  }
}

/// The keys that only `kind` reads, among itself, the job's kind and the kinds of DLIO's workloads.
Strings keys_particular_to(const Kind& kind, const Kind& own, const Kinds& kinds) {
  Strings keys = names_of(kind.keys);
  for (const Kind& other : kinds) {
    if (&other != &own && other.is_meant_by == nullptr) continue;
    for (const Key& key : other.keys) std::erase(keys, key.name);
  }
  return keys;
}

/// The keys of other kinds have no effect. A file that has some and names no kind would run as training.
void check_keys_of_other_kinds(const Kind& own, const JobRequest& request, Resolver& resolver) {
  const Registry& registry = resolver.registry();
  if (own.role != Kind::Role::kMeasures && own.is_meant_by == nullptr) return;
  const bool is_guessed = own.is_meant_by != nullptr && registry.named_kind(request.settings) == nullptr;
  const Strings overridden = request.settings.overridden_keys();
  for (const Kind& other : registry.kinds) {
    if (other.role != Kind::Role::kMeasures || other.is_meant_by != nullptr) continue;
    const Strings keys = keys_particular_to(other, own, registry.kinds);
    resolver.ignore(keys);
    for (const std::string& key : keys) {
      if (!is_guessed || !request.settings.sets(key) || has(overridden, key)) continue;
      throw usage_error(fmt::format("the workload names no kind, and only {} reads its {}", other.name, key),
                        fmt::format("add the line `kind: {}` to it, or take that key out", other.name));
    }
  }
}

/// Whether a part of a result has this name, or a reader of results would take the name for such a part.
bool is_reserved_name(std::string_view name) {
  const Strings reserved = {".",      "..",           "configs",      "config",       "earlier",
                            ".hydra", "hydra_config", "summary.json", "find-max.json"};
  return has(reserved, name) || name.ends_with("_output.json") || name.ends_with("per_epoch_stats.json") ||
         name.starts_with(".feedbench") || name.ends_with(".feedbench-draft") ||
         name.starts_with("mlperf_storage_report.");
}

/// The type of `output.log_file`: a file's name that is not reserved.
ValueType log_name(std::string& field) {
  ValueType type = file_name(field);
  type.spell = [spell_file_name = type.spell](std::string_view name) {
    if (is_reserved_name(name))
      throw usage_error("is the name of another part of a result", "choose one that ends in .log");
    return spell_file_name(name);
  };
  return type;
}

/// A kind that only prepares ignores the key, since its workload also serves a kind that measures.
void check_duration(const Kind& kind, const Job& job) {
  const bool is_ignored = kind.role == Kind::Role::kMeasures && !kind.follows_duration;
  if (!is_ignored || job.values.get<DurationSettings>().seconds == 0) return;
  throw usage_error(fmt::format("a job of the kind {} cannot be given a duration", kind.name),
                    fmt::format("leave out {}", by_program("--duration and run.duration", "run.duration")));
}

void check_flat_out(const Kind& kind, const Job& job) {
  const bool is_ignored = kind.role == Kind::Role::kMeasures && !kind.runs_flat_out;
  if (!is_ignored || !job.values.get<FlatOutSettings>().is_on) return;
  throw usage_error(fmt::format("a job of the kind {} has no compute time to leave out", kind.name),
                    fmt::format("leave out {}", by_program("--flat-out and run.flat_out", "run.flat_out")));
}

}  // namespace

bool Job::user_chose(const Strings& keys) const {
  // In a workload that is not built in, every value is the user's.
  if (!is_builtin) return true;
  return std::ranges::any_of(keys, [&](const std::string& key) { return has(overridden, key); });
}

Redactor Job::redactor() const {
  Redactor redactor = Redactor::of_environment();
  redactor.add_from(options.hook);
  for (const auto& [key, text] : values.texts()) {
    if (is_secret_name(key)) redactor.add(text);
  }
  return redactor;
}

const Location& Job::folder(const std::string& key) const {
  const auto found = std::ranges::find(folders, key, &Location::key);
  if (found == folders.end()) throw std::logic_error("the kind " + kind + " has not declared " + key);
  return *found;
}

Keys OutputSettings::keys() {
  return {{"output.folder", "", "The results folder, when --results-dir is not given", local_folder(folder)},
          {"output.log_file", "dlio.log", "The log's name in it", log_name(log_file)}};
}

const BackendTraits& Resolver::use_folder(const std::string& key, Rooting rooting,
                                          const std::string& files_below) {
  Location location = locate(registry_.backends, job_.values, key, rooting, job_.options.base_folder);
  location.files_below = files_below;
  job_.folders.push_back(location);
  job_.values.set(key, location.path);
  return find_backend(registry_.backends, location.backend).traits;
}

const BackendTraits& Resolver::use_synthetic_folder(const std::string& key) {
  // Synthetic data needs no server, so a back end that takes only URLs gives way to the first in the table.
  const Backend& chosen = backend_of_type(registry_.backends, job_.values.get<StorageSettings>().type);
  const Backend& backend = chosen.scheme.empty() ? chosen : registry_.backends.front();
  job_.synthetic = true;
  job_.folders.push_back({.key = key, .path = job_.options.base_folder, .backend = backend.name});
  return backend.traits;
}

void Resolver::note(const Strings& notes) { job_.notes.insert(job_.notes.end(), notes.begin(), notes.end()); }

void Resolver::ignore(const Strings& keys) { ignored_.insert(ignored_.end(), keys.begin(), keys.end()); }

bool Job::ignores_count(const std::string& key) const {
  if (values.get<DurationSettings>().seconds == 0) return false;
  return options.fills_duration || !has(overridden, key);
}

Job resolve_job(const Registry& registry, const JobRequest& request) {
  Job job{.kind = request.kind,
          .values = request.settings.values(request.options.base_folder),
          .options = request.options,
          .is_builtin = request.settings.is_builtin(),
          .overridden = request.settings.overridden_keys()};
  apply_uri_scheme(registry.backends, job.values);
  Resolver resolver(registry, request.settings, job);
  if (!job.kind.empty()) {
    const Kind& kind = registry.kind(job.kind);
    check_keys_of_other_kinds(kind, request, resolver);
    check_duration(kind, job);
    kind.resolve(resolver);
    // The kind may have turned the key into settings of its own.
    check_flat_out(kind, job);
    check_direct_reads(registry, job);
    ignore_unused_backends(job, resolver);
    if (!registry.measured_backend(job).traits.mounted) resolver.ignore({"reader.access"});
    // Making the benchmark is what checks the kind's own keys against each other.
    kind.make(job, registry);
  }
  resolver.note(request.settings.notes(resolver.ignored()));
  return job;
}

Strings warnings_of_folders(const Registry& registry, const Job& job) {
  const std::string type = job.values.get<StorageSettings>().type;
  const Backend& chosen = backend_of_type(registry.backends, type);
  if (chosen.scheme.empty() || job.synthetic || job.folders.empty() || uses_backend(job, chosen)) return {};
  const Location& folder = job.folders.front();
  return {fmt::format(
      "storage.storage_type is {}, but this job measures {}, which is not on {}. For that, give {}", type,
      folder.path, chosen.name,
      as_setting(fmt::format("{}={}://{}", folder.key, chosen.scheme, chosen.url_form)))};
}

Job resolve_and_complete(const Registry& registry, const JobRequest& request) {
  Job job = resolve_job(registry, request);
  for (const Backend& backend : registry.backends) {
    Strings folders;
    for (const Location& folder : job.folders) {
      if (folder.backend == backend.name) folders.push_back(folder.path);
    }
    if (folders.empty() || !backend.complete) continue;
    const Strings notes = backend.complete(job.values, folders);
    job.notes.insert(job.notes.end(), notes.begin(), notes.end());
  }
  return job;
}

void sign_in(const Registry& registry, Job& job) {
  for (const Backend& backend : registry.backends) {
    if (backend.sign_in && uses_backend(job, backend)) backend.sign_in(job.values);
  }
}

}  // namespace feedbench
