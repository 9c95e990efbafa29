#include "parts.hpp"

#include <fmt/format.h>

#include "base/redactor.hpp"
#include "bench/ceiling.hpp"
#include "bench/duration.hpp"
#include "dataset/dataset.hpp"
#include "kinds/survey.hpp"

namespace feedbench {
namespace {

/// Only letters, digits and a few signs, whatever a workload's file is called.
std::string plain_file_name(std::string name) {
  constexpr size_t kLongest = 64;
  const auto is_odd = [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; };
  std::ranges::replace_if(name, is_odd, '_');
  return name.substr(0, kLongest);
}

}  // namespace

Part::Part(const Registry& registry, const SuiteRequest& request, SuitePart entry, std::string folder,
           const SuiteClients& clients)
    : registry_(&registry), request_(&request), entry_(std::move(entry)), folder_(std::move(folder)) {
  try {
    JobRequest as_written = request.make_request(entry_, nullptr, clients.hosts);
    kind_ = &registry.kind(as_written.kind);
    if (kind_->suite_guide == nullptr) {
      throw usage_error("a suite cannot run a workload of the kind " + kind_->name,
                        "leave it out, or leave the keys kind and workflow to the command");
    }
    // The workload's own folder may be on a back end that its other keys do not fit.
    JobRequest anywhere = as_written;
    for (const char* key : {"dataset.data_folder", "checkpoint.checkpoint_folder", "kvcache.cache_dir"})
      anywhere.settings.set(key, folder_);
    const Job job = resolve_job(registry, anywhere);
    folder_key_ = job.folders.front().key;
    guide_ = kind_->suite_guide(job, registry, clients);
    refuse_keys_of_the_suite(as_written, job);
    refuse_other_storage(anywhere);
    check_jobs(clients);
  } catch (Error& error) {
    error.cause = fmt::format("in the part {}: {}", entry_.name, error.cause);
    throw;
  }
}

void Part::refuse_keys_of_the_suite(const JobRequest& as_written, const Job& job) const {
  Strings own_keys{kDurationKey, kFlatOutKey, "dataset.num_files_train", "kvcache.speedup",
                   "vector.max_queries"};
  for (const Location& folder : job.folders) own_keys.push_back(folder.key);
  if (const std::optional<Goal> goal = guide_->goal()) own_keys.push_back(goal->load.key);
  for (const std::string& key : as_written.settings.overridden_keys()) {
    if (has(own_keys, key))
      throw usage_error("the suite sets " + key + " itself", "leave it out; see --folder and --budget");
  }
}

/// The jobs that remove a part's data have only the command's own keys.
void Part::refuse_other_storage(const JobRequest& own) const {
  JobRequest survey = request_->make_request({}, &registry_->kind(kSurveyKind), 1);
  survey.settings.set(kDataFolderKey, folder_);
  survey.settings.set(kSurveyRemovalKey, "0");
  const auto storage_of = [&](const JobRequest& request) {
    const Job job = resolve_and_complete(*registry_, request);
    const Backend& backend = registry_->measured_backend(job);
    return backend.endpoint ? backend.endpoint(job.values) : backend.name;
  };
  if (storage_of(survey) != storage_of(own)) {
    throw usage_error("its keys choose other storage than the suite's",
                      "leave out its storage type and endpoint, or give those with -p for all parts");
  }
}

/// Plans each sort of job at some size, for its usage errors.
void Part::check_jobs(const SuiteClients& clients) const {
  const SizedWorkload sized = guide_->with_size(kGiB);
  const Scale scale{.ranks = guide_->ranks(1), .hosts = clients.hosts};
  plan_repeated(*registry_, flat_out(sized, /*seconds=*/1, /*boost=*/1), scale, "suite");
  if (!is_generated()) return;
  const Job job = resolve_job(*registry_, generation(sized, scale.hosts));
  static_cast<void>(registry_->kind(job.kind).make(job, *registry_)->plan({scale.hosts, scale.hosts}));
}

PartRecord Part::new_record(size_t number) const {
  const Settings settings = request_->make_request(entry_, kind_, guide_->ranks(1)).settings;
  PartRecord record{.name = entry_.name,
                    .workload = settings.name(),
                    .kind = kind_->name,
                    .folder = fmt::format("{}-{}", number, plain_file_name(settings.name())),
                    .reason = "it has not been run yet"};
  for (const Setting& setting : settings.differences_from(Settings(registry_->keys()))) {
    const bool says_where = is_location_key(setting.key) || contains(setting.key, "endpoint");
    if (!says_where) record.settings[setting.key] = redacted(setting.value);
  }
  return record;
}

JobRequest Part::request_for(const Kind& kind, const Strings& overrides, uint64_t ranks) const {
  JobRequest request = request_->make_request(entry_, &kind, ranks);
  request.options.ranks = ranks;
  request.options.verbosity = request_->verbosity;
  request.settings.set(folder_key_, folder_);
  for (const std::string& assignment : overrides) request.settings.apply(assignment);
  return request;
}

JobRequest Part::generation(const SizedWorkload& sized, uint64_t ranks) const {
  return request_for(registry_->kind(kind_->generated_by), sized.overrides, ranks);
}

JobRequest Part::flat_out(const SizedWorkload& sized, double seconds, uint64_t boost) const {
  JobRequest request = request_for(*kind_, sized.overrides, guide_->ranks(boost));
  for (const std::string& assignment : guide_->flat_out(seconds, boost)) request.settings.apply(assignment);
  if (guide_->flat_out_work().needs_cleared_caches)
    request.options.clear_caches = CacheClearing::kBeforeEpoch;
  return request;
}

JobRequest Part::paced(const SizedWorkload& sized, double seconds) const {
  JobRequest request = request_for(*kind_, is_generated() ? sized.overrides : Strings(), guide_->ranks(1));
  request.settings.set(kDurationKey, fmt::format("{}", seconds));
  return request;
}

std::vector<Part> parts_in(const std::string& folder, const Registry& registry, const SuiteRequest& request,
                           const SuiteClients& clients) {
  std::vector<Part> parts;
  parts.reserve(request.file.parts.size());
  for (const SuitePart& entry : request.file.parts)
    parts.emplace_back(registry, request, entry, folder, clients);
  return parts;
}

}  // namespace feedbench
