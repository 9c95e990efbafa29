// Jobs that map their files. No call shows what they touch, so this goes by the files' sizes, the length of
// the dataset, and the page faults that the kernel has counted for each batch.

#include "data_model.hpp"
#include "formats/format.hpp"

namespace feedbench::fit {
namespace {

/// The bytes that Linux maps around a fault, where they are in the page cache.
constexpr double kFaultAround = 64 * kKiB;

struct SampleGuess {
  double bytes = 0;
  std::string reason;
};

SampleGuess guess_sample(const Evidence& job, double dataset_bytes) {
  constexpr double kPage = 4 * kKiB;
  const auto faults_per_sample = [](const Batch& batch) { return ratio(batch.page_faults, batch.samples); };
  const double faults = median_of(numbers_of(job.seen.batches, faults_per_sample));
  const double equal_share = ratio(dataset_bytes, job.dataset_samples());
  if (equal_share > 0 && equal_share <= (faults + 1) * kFaultAround)
    return {.bytes = equal_share, .reason = "This is the files' size over the length of the job's dataset."};
  if (faults == 0) return {.bytes = kPage, .reason = "This is only a page."};
  return {.bytes = std::max((faults - 1) * kFaultAround, kPage),
          .reason = fmt::format("This is a guess from the {:.1f} page faults that a sample took.", faults)};
}

}  // namespace

DataModel fit_mappings(const Evidence& job, Draft& draft) {
  const Numbers sizes = job.seen.files.sizes();
  DataModel model{.use = FileUse::kMappings, .format = "pattern", .is_shuffled = true};
  draft.set("dataset.format", model.format);
  draft.set("reader.access", "mmap", "The job maps its files, and reads them by page faults.");
  const bool maps_each_sample = job.samples > 0 && job.samples < 1.25 * job.seen.files.count() * job.passes();
  if (maps_each_sample) {
    model.dataset_samples = std::max(job.dataset_samples(), job.seen.files.count());
    set_file_count(job, model.dataset_samples, job.dataset_samples() > 0, draft);
    set_sample_sizes(sizes, "The bytes of a file, all of which a sample is taken to touch.", draft);
    model.bytes_per_sample = mean_of(sizes);
    return model;
  }
  const double files = job.seen.files.count();
  const SampleGuess sample = guess_sample(job, files * mean_of(sizes));
  model.bytes_per_sample =
      static_cast<double>(count_near(std::min(sample.bytes, mean_of(sizes)), kLargestSample));
  set_file_count(job, files, /*is_all=*/true, draft);
  const double per_file = set_samples_per_file(
      {mean_of(sizes) / model.bytes_per_sample},
      fmt::format("Keep this times the record length at {:.0f}, the mean bytes of a file.", mean_of(sizes)),
      Basis::kMeasured, draft);
  draft.set("dataset.record_length_bytes", model.bytes_per_sample,
            "The bytes that a sample touches, which no call shows. " + sample.reason, Basis::kToSet);
  model.dataset_samples = files * per_file;
  return model;
}

}  // namespace feedbench::fit
