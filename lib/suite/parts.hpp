#pragma once

// A suite's parts, from their entries in the file to the requests for their jobs. Nothing here launches one.

#include "record.hpp"
#include "suite/suite.hpp"

namespace feedbench {

/// One workload, ready to be sized and run in a folder. It refers to the registry and the suite's request.
class Part {
 public:
  /// Throws a usage error, which names the part, if its workload cannot be right or cannot be in a suite.
  Part(const Registry& registry, const SuiteRequest& request, SuitePart entry, std::string folder,
       const SuiteClients& clients);

  [[nodiscard]] const std::string& name() const { return entry_.name; }
  [[nodiscard]] const SuiteGuide& guide() const { return *guide_; }
  /// Whether its data is written once, before its runs.
  [[nodiscard]] bool is_generated() const { return !kind_->generated_by.empty(); }
  /// Its share of the budget, against that of the other parts. A search takes time of its own.
  [[nodiscard]] double weight() const { return guide_->goal() ? 3 : 2; }
  /// The record of the part before it has run. `number` counts from 1.
  [[nodiscard]] PartRecord new_record(size_t number) const;

  /// The job that writes the data of a part that `is_generated`.
  [[nodiscard]] JobRequest generation(const SizedWorkload& sized, uint64_t ranks) const;
  /// A run of `SuiteGuide::flat_out`.
  [[nodiscard]] JobRequest flat_out(const SizedWorkload& sized, double seconds, uint64_t boost) const;
  /// The job to search on, whose full runs last `seconds`.
  [[nodiscard]] JobRequest paced(const SizedWorkload& sized, double seconds) const;

 private:
  [[nodiscard]] JobRequest request_for(const Kind& kind, const Strings& overrides, uint64_t ranks) const;
  void refuse_keys_of_the_suite(const JobRequest& as_written, const Job& job) const;
  void refuse_other_storage(const JobRequest& own) const;
  void check_jobs(const SuiteClients& clients) const;

  const Registry* registry_;
  const SuiteRequest* request_;
  SuitePart entry_;
  std::string folder_;
  const Kind* kind_ = nullptr;
  std::string folder_key_;
  std::unique_ptr<SuiteGuide> guide_;
};

/// Each part of the request's file, for jobs in that folder.
std::vector<Part> parts_in(const std::string& folder, const Registry& registry, const SuiteRequest& request,
                           const SuiteClients& clients);

}  // namespace feedbench
