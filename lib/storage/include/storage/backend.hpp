#pragma once

#include "base/log.hpp"
#include "config/values.hpp"
#include "storage/simulated_link.hpp"
#include "storage/storage.hpp"

namespace feedbench {

/// The keys that choose a back end and say how files are accessed on it, whichever it is.
struct StorageSettings {
  std::string type;        ///< One of the `Backend::types` in the table, which a program may extend.
  std::string root;        ///< The folder or URL below which relative folders lie.
  std::string library;     ///< DLIO's name for an I/O library. Only "direct" has an effect.
  std::string uri_scheme;  ///< How DLIO would begin the URL of a file, such as "direct". May be empty.
  bool odirect = false;
  bool mapped = false;    ///< Whether a mounted back end maps files, and does not call read.
  uint64_t io_depth = 0;  ///< The queue depth of direct reads on one file.
  bool checksums = false;

  /// The keys, tied to this object's fields.
  Keys keys();
  /// Whether reads go past the page cache, which four of the keys can ask for.
  [[nodiscard]] bool direct() const;
  /// Whether checkpoint saves do too, which only the storage type asks for.
  [[nodiscard]] bool direct_saves() const { return type == "direct_fs"; }
};

/// All that the rest of feedbench may know about a back end.
struct BackendTraits {
  /// Its paths lie in the client's file system, so they have a mount, free space, locks and a page cache.
  bool mounted = false;
  /// Its figures describe no real system.
  bool simulated = false;
  /// All ranks, and later jobs, see what is written. Otherwise only the rank that wrote it does, and a
  /// dataset is there from the start.
  bool persistent = true;
  /// A committed file is durable whether or not that was asked for.
  bool always_durable = false;
  /// Each range costs a request to a server, whose answer arrives in pieces of the back end's own size. So
  /// files are best read in one pass, and several at a time.
  bool request_per_range = false;
  /// It accepts `StorageSettings::direct`.
  bool direct_reads = false;
  /// It has `Storage::extend` and `Storage::write_into`, so that several ranks can fill one file.
  bool writes_in_place = false;
  /// How many file descriptors an open file takes, which count against the process's limit.
  uint64_t descriptors_per_file = 1;
};

/// What a benchmark wants of the storage of one folder.
struct StorageUse {
  /// Where there is a page cache, writes go past it.
  bool direct_writes = false;
  /// The rank writes one file at a time, so a back end with parts keeps more of them in flight.
  bool one_file_at_a_time = false;
  /// For a back end that is not persistent: the file at a path that is there from the start, or nothing. May
  /// be empty, and is called from many threads.
  std::function<std::optional<FileImage>(const std::string& path)> initial_files;
};

/// The most that a rank does at once in one folder.
struct StorageLoad {
  uint64_t readers = 0;  ///< Files that are open for reading, each with one request at a time.
  uint64_t writers = 0;  ///< Files that are being written.
  /// Whether the one writer is as in `StorageUse`, and its files may also be read with `Access::kParallel`.
  bool one_file_at_a_time = false;
  uint64_t file_bytes = 0;    ///< The size of a large file among those that are written.
  uint64_t memory_bytes = 0;  ///< As in `StorageClient`. `RankContext::cost` fills it in.
};

/// What a back end takes for a load, besides `descriptors_per_file` for each reader.
struct StorageCost {
  uint64_t threads = 0;
  uint64_t open_files = 0;  ///< File descriptors.
  uint64_t buffer_bytes = 0;
  std::string how_to_lower;  ///< Advice that completes "raise the limit, or …". Empty if no key helps.
};

/// The rank that opens a back end.
struct StorageClient {
  uint64_t rank = 0;
  StorageUse use;
  /// It is called on the thread that uses an Output. It may throw, and may be empty.
  UploadObserver note_upload;
  Logger log;  ///< For what goes wrong without failing a call, such as a request that is tried again.
  double stall_seconds = 0;   ///< The stall timeout, within which a call's retries stay. 0 is none.
  uint64_t memory_bytes = 0;  ///< The rank's share of the memory that its host allows. 0 is unknown.
  SimulatedLink link;         ///< For simulated storage.
};

/// One kind of storage: an entry of the table of back ends.
struct Backend {
  std::string name;      ///< As messages call it. It is unique in the table.
  Strings types;         ///< The values of `storage.storage_type` that choose it.
  std::string scheme;    ///< Of the URLs that choose it. Empty when its locations are paths.
  std::string url_form;  ///< What follows the scheme in such a URL, as help shows it: "BUCKET/PREFIX".
  Keys keys;             ///< Its own. They say how it is reached, so the rules let any run set them.
  BackendTraits traits;
  /// Makes one rank's storage. Failures are left to the first call on it.
  std::function<std::unique_ptr<Storage>(const Values&, const StorageClient&)> open;
  /// Optional. Adds to the values what this user's environment says, once, before they travel to the ranks.
  /// It gets the job's folders on this back end, and returns notes for the user.
  std::function<Strings(Values&, const Strings& folders)> complete;
  /// Optional. Adds to completed values the credentials that take a program to fetch. It is called once, and
  /// only for a job that will use the storage.
  std::function<void(Values&)> sign_in;
  /// Optional, for storage that is not mounted. The servers that completed values name, without any secret.
  std::function<std::string(const Values&)> endpoint;
  /// Optional, for a back end with connections, threads or buffers of its own. The values are complete.
  std::function<StorageCost(const Values&, const StorageLoad&)> cost;
  /// Optional. For a job that does not use it: throws a usage error if its keys say that the user meant to.
  std::function<void(const Values&)> check_unused;
};

/// The table of back ends. The first serves plain paths, unless `storage.storage_type` chooses another that
/// can.
using Backends = std::vector<Backend>;

/// The back end of that name, which must be in the table.
const Backend& find_backend(const Backends& backends, const std::string& name);
/// The one that a value of `storage.storage_type` chooses. The key table refuses any value that has none.
const Backend& backend_of_type(const Backends& backends, const std::string& type);
/// SCHEME://FORM, for each back end that has URLs.
Strings url_forms(const Backends& backends);

/// A folder that a job uses.
struct Location {
  std::string key;      ///< The workload key that names it.
  std::string path;     ///< Absolute, or a URL.
  std::string backend;  ///< The `Backend::name` of its storage.
  /// The subfolder with the files that are measured, if there is one. It may be a link to other storage.
  std::string files_below;

  void serialize(auto& archive) { archive(key, path, backend, files_below); }
};

/// What a relative folder is relative to.
enum class Rooting : uint8_t {
  kUnderRoot,  ///< `storage.storage_root`.
  /// `storage.storage_root` if that is a URL or the storage type is direct_fs, and otherwise the base folder.
  /// A folder that itself begins with the root, but for its scheme, does not get it a second time.
  /// That is how MLPerf Storage spells a checkpoint folder.
  kUnderRootIfUrlOrDirect,
};

/// MLPerf Storage also reaches a file system through the storage type of an object store, by setting
/// `storage.storage_options.uri_scheme` to "file" or "direct". This gives `values` the storage type that is
/// meant. Throws a usage error when that key names an object store which the storage type is not.
void apply_uri_scheme(const Backends& backends, Values& values);

/// Finds the folder that `key` names, and its back end, without touching storage. `base_folder` is the
/// absolute path of the folder where the command was typed. Throws a usage error for a URL that is only a
/// scheme.
Location locate(const Backends& backends, const Values& values, const std::string& key, Rooting rooting,
                const std::string& base_folder);

}  // namespace feedbench
