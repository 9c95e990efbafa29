#include "storage/backend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "config/value_types.hpp"

namespace feedbench {
namespace {

/// The key table has refused a URL whose scheme no back end has.
const Backend& backend_for(const Backends& backends, const std::string& type, const std::string& path) {
  const Backend& chosen = backend_of_type(backends, type);
  const std::string_view scheme = url_scheme(path);
  const bool takes_any_path = chosen.scheme.empty() && !chosen.traits.mounted;
  if (takes_any_path || chosen.scheme == scheme) return chosen;
  return scheme.empty() ? backends.front() : *std::ranges::find(backends, scheme, &Backend::scheme);
}

/// Whether a URL ends after its scheme, and so lacks its first part, such as a bucket.
bool is_bare_url(const std::string& path) { return path.ends_with("://"); }

}  // namespace

// clang-format off
Keys StorageSettings::keys() {
  return {
    {"storage.storage_type", "local_fs", "{}; direct_fs adds O_DIRECT", table_entry(type)},
    {"storage.storage_root", "./", "Joined in front of a relative data folder. A folder, or {}, where the scheme may be left to storage_type", location(root)},
    {"storage.storage_options.storage_library", "", "direct means O_DIRECT; other values change nothing", text(library),
     {"storage.storage_library", "storage.storage_options.uri_scheme"}},
    {"reader.odirect", "false", "Read past the page cache, with O_DIRECT", flag(odirect)},
    {"reader.io_depth", "1", "With O_DIRECT: reads in flight on each file, through io_uring", whole(io_depth, 1, 256)},
    {"reader.checksums", "true", "Verify checksums, and the bytes of checkpoints, while reading", flag(checksums)},
  };
}
// clang-format on

bool StorageSettings::direct() const { return odirect || type == "direct_fs" || lower(library) == "direct"; }

const Backend& find_backend(const Backends& backends, const std::string& name) {
  return *std::ranges::find(backends, name, &Backend::name);
}

const Backend& backend_of_type(const Backends& backends, const std::string& type) {
  return *std::ranges::find_if(backends, [&](const Backend& backend) { return has(backend.types, type); });
}

Strings url_forms(const Backends& backends) {
  Strings forms;
  for (const Backend& backend : backends) {
    if (!backend.scheme.empty()) forms.push_back(backend.scheme + "://" + backend.url_form);
  }
  return forms;
}

Location locate(const Backends& backends, const Values& values, const std::string& key, Rooting rooting,
                const std::string& base_folder) {
  const auto settings = values.get<StorageSettings>();
  const Backend& chosen = backend_of_type(backends, settings.type);
  std::string root = settings.root;
  std::string folder = values.text(key);
  if (!chosen.scheme.empty() && !is_url(root)) root = chosen.scheme + "://" + root;
  root = join_path(base_folder, root);
  // DLIO's workloads for object stores spell a prefix below the root as an absolute path.
  if (!chosen.scheme.empty() && rooting == Rooting::kUnderRoot && folder.starts_with('/'))
    folder.insert(0, ".");
  const bool is_relative = !is_url(folder) && !folder.starts_with('/');
  const std::string path =
      join_path(rooting == Rooting::kUnderRoot || is_url(root) ? root : base_folder, folder);

  const Backend& backend = backend_for(backends, settings.type, path);
  const std::string first_part = lower(backend.url_form.substr(0, backend.url_form.find('/')));
  const std::string whole_form = backend.scheme + "://" + backend.url_form;
  if (!backend.scheme.empty() && is_relative && is_bare_url(root)) {
    throw usage_error(fmt::format("the {} storage has no {}", backend.name, first_part),
                      fmt::format("pass --param storage.storage_root={}, or give the folder as {}",
                                  backend.url_form, whole_form));
  }
  if (!backend.scheme.empty() && is_bare_url(path))
    throw usage_error(fmt::format("{} names no {}", path, first_part), "write " + whole_form);
  return {.key = key, .path = path, .backend = backend.name};
}

}  // namespace feedbench
