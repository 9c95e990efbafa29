#include "job.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/bytes.hpp"
#include "checkpoint/settings.hpp"
#include "config/parse.hpp"
#include "mlperf/dlio_keys.hpp"
#include "mlperf/dlio_summary.hpp"

namespace feedbench {
namespace {

constexpr const char* kIntervalKey = "checkpoint.interval";

Scale scale_of(const SizingRequest& request, SizingRemarks& remarks) {
  constexpr uint64_t kUsualAcceleratorsPerHost = 8;
  if (request.hosts > request.accelerators) {
    throw usage_error(fmt::format("{} cannot be spread over {}", counted(request.accelerators, "accelerator"),
                                  counted(request.hosts, "host")),
                      "give no more hosts than accelerators; -n counts those of all hosts");
  }
  if (request.hosts > 0) return {.ranks = request.accelerators, .hosts = request.hosts};
  remarks.assumptions.push_back(
      fmt::format("A host has up to {} accelerators (--num-client-hosts).", kUsualAcceleratorsPerHost));
  return {.ranks = request.accelerators, .hosts = divide_up(request.accelerators, kUsualAcceleratorsPerHost)};
}

/// Whether the workload says how large its checkpoints are.
bool describes_model(const Settings& settings) {
  return settings.sets("model.model_size_bytes") || settings.sets("model.num_layers") ||
         settings.sets("model.optimization_groups");
}

/// Gives the job the keys of another workload that decide a checkpoint's files. The user's overrides stay.
void adopt_model(Job& job, const Settings& model) {
  const Values values = model.values("/");
  for (const auto& [key, text] : values.texts()) {
    const bool shapes_files =
        key.starts_with("model.") || key == "checkpoint.layout" || key == "checkpoint.type";
    if (shapes_files && !has(job.overridden, key)) job.values.set(key, text);
  }
}

/// Whether the workload says when to save during training. One that saves always does, by its defaults.
bool has_schedule(const SizingRequest& request, const Job& job) {
  const Settings& settings = request.settings;
  if (parse_number(job.values.text(kIntervalKey), Unit::kLongTime, 0, HUGE_VAL) > 0) return true;
  if (!request.has_steps) return false;
  return job.values.get<Workflow>().checkpoint || settings.sets("checkpoint.steps_between_checkpoints") ||
         settings.sets("checkpoint.epochs_between_checkpoints");
}

/// Makes the job save as the request says.
void settle_saves(const SizingRequest& request, Job& job, SizingRemarks& remarks) {
  const bool is_asked_for = request.model || request.interval_seconds > 0;
  if (!is_asked_for && !job.values.get<Workflow>().checkpoint) return;
  if (request.model && !describes_model(*request.model)) {
    throw usage_error(fmt::format("--checkpoint-model {} describes no model", request.model->name()),
                      "name a workload with the model.* keys, such as llama3-70b");
  }
  if (!request.model && !describes_model(request.settings) && request.has_steps) {
    remarks.warnings.push_back(
        fmt::format("no saves are sized, since {} describes no model; give --checkpoint-model or "
                    "model.model_size_bytes",
                    request.settings.name()));
    job.values.set("workflow.checkpoint", "false");
    return;
  }

  if (request.model) adopt_model(job, *request.model);
  if (request.interval_seconds > 0) {
    job.values.set(kIntervalKey, fmt::format("{}", request.interval_seconds));
    if (!has(job.overridden, "checkpoint.steps_between_checkpoints"))
      job.values.set("checkpoint.steps_between_checkpoints", "-1");
  } else if (!has_schedule(request, job)) {
    job.values.set(kIntervalKey, "1800");
    remarks.assumptions.emplace_back("The job saves every 30 minutes (--checkpoint-interval).");
  } else {
    remarks.assumptions.emplace_back("The job saves as often as its workload says (--checkpoint-interval).");
  }
  job.values.set("workflow.checkpoint", "true");
}

}  // namespace

SizedJob job_to_size(const Registry& registry, const SizingRequest& request, SizingRemarks& remarks) {
  SizedJob sized{.workload = request.settings.name(),
                 .job = resolve_job(registry, {.kind = kTrainKind, .settings = request.settings}),
                 .scale = scale_of(request, remarks)};
  settle_saves(request, sized.job, remarks);
  sized.model = sized.job.values.get<ModelSettings>().name;
  sized.demand = demand_of(
      sized.job, registry,
      {.scale = sized.scale, .dataset_bytes = request.dataset_bytes, .has_steps = request.has_steps});
  return sized;
}

}  // namespace feedbench
