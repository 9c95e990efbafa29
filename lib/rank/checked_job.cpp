#include "rank/checked_job.hpp"

#include <fmt/format.h>

#include "mlperf/division.hpp"

namespace feedbench {

Job make_checked_job(const Registry& registry, const JobRequest& request, const Scale& scale) {
  // The count is 0 when the command leaves it to the launcher.
  const uint64_t asked_ranks = request.options.ranks;
  if (asked_ranks != 0 && asked_ranks != scale.ranks) {
    throw usage_error(fmt::format("the command asks for {}, but the launcher started {}",
                                  counted(asked_ranks, "rank"), scale.ranks),
                      "make the two counts agree, or type the feedbench command with no launcher in front");
  }
  Job job = resolve_and_complete(registry, request);
  if (job.kind.empty()) return job;
  const Kind& kind = registry.kind(job.kind);
  // The plan is made only for its usage errors. Each rank makes it again.
  static_cast<void>(kind.make(job, registry)->plan(scale));
  if (!job.options.edition_sign.empty()) {
    job.notes.push_back(fmt::format("this is taken for MLPerf Storage {}, since {}", job.options.edition,
                                    job.options.edition_sign));
  }
  if (kind.role == Kind::Role::kMeasures) {
    const Edition edition = find_edition(job.options.edition, request.settings.name());
    job.division = judge_division(edition, registry, request.settings, job);
    check_ranks_of_category(*job.division, registry, job, scale.ranks);
  }
  return job;
}

}  // namespace feedbench
