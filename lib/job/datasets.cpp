#include "datasets.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "checks.hpp"
#include "cluster/values.hpp"
#include "dataset/generate.hpp"
#include "dataset/verify.hpp"

namespace feedbench {
namespace {

void post(const Rank& rank, const Note& note) {
  on_rank_zero(rank.cluster, [&] { rank.events.post(note); });
}

void show_progress(const Rank& rank, std::string_view action, double share, Instant start) {
  rank.events.say(fmt::format("{}: {:.0f}% after {}", action, 100 * share,
                              format_duration(to_seconds(Clock::now() - start))),
                  Note::Kind::kProgress);
}

Claim checked_claim(const Job& job, const Workload& workload, Storage& storage, const Rank& rank,
                    Descriptor& lock) {
  const std::string& folder = workload.dataset.folder;
  const DatasetSpec spec = DatasetSpec::of(workload);
  // A layout that the format's library refuses must fail before the folder is claimed for it.
  if (spec.kind.format == "hdf5" || workload.dataset.is_image())
    static_cast<void>(spec.image(kTrain, 0, nominal_shape(spec.kind)));
  Activities::Watch watch(rank.activities, folder);
  const bool on_disk = !job.checks_only && !is_address(folder);
  if (on_disk) {
    watch.during("creating", [&] {
      make_folders(folder);
      lock = open_file(folder, O_RDONLY | O_DIRECTORY);
    });
    if (!try_lock(lock)) throw usage_error("another datagen is writing to " + folder, "wait for it to end");
  }
  Claim claim = claim_folder(storage, folder, spec, job.replace);
  watch.during("looking at", [&] {
    check_space(folder, claim.new_bytes, claim.new_files, "the dataset");
    // DLIO lists this folder even when it evaluates nothing.
    if (on_disk) make_folders(split_folder(folder, kValid));
  });
  return claim;
}

}  // namespace

void generate_dataset(const Job& job, const Workload& workload, Storage& storage, const Rank& rank) {
  if (workload.synthetic())
    return post(rank, {Note::Kind::kResult, "A synthetic dataset has no files to generate"});
  const std::string& folder = workload.dataset.folder;
  Descriptor lock;
  const Claim claim =
      decided_by_rank_zero(rank.cluster, [&] { return checked_claim(job, workload, storage, rank, lock); });
  if (job.checks_only)
    return post(
        rank, {Note::Kind::kResult,
               fmt::format("ok: {} holds no dataset yet, and has the space and inodes for datagen", folder)});
  if (workload.dataset.record_length_stdev > workload.dataset.record_length) {
    post(rank, {Note::Kind::kWarning,
                "dataset.record_length_stdev is above the record length, so samples will be larger than that "
                "on average"});
  }
  post(rank, {Note::Kind::kInfo, fmt::format("Generating {} in {}", claim.manifest.spec.describe(), folder)});
  const Instant start = Clock::now();
  const Generated done = generate(rank.cluster, storage, folder, claim,
                                  [&](double share) { show_progress(rank, "Generating", share, start); });
  const double seconds = to_seconds(Clock::now() - start);
  const auto bytes = static_cast<double>(done.bytes_written);
  post(rank, {Note::Kind::kResult,
              fmt::format("Generated {}, {} in {} ({}/s, synced){}", counted(done.files_written, "file"),
                          format_bytes(bytes), format_duration(seconds), format_bytes(bytes / seconds),
                          done.files_kept > 0
                              ? fmt::format("; kept {} from before", counted(done.files_kept, "file"))
                              : ""),
              {{"files_written", done.files_written},
               {"bytes_written", done.bytes_written},
               {"files_kept", done.files_kept}}});
}

void verify_dataset(const Workload& workload, Storage& storage, const Rank& rank) {
  const Instant start = Clock::now();
  const Verified done = verify(rank.cluster, storage, workload, [&](double share, const Strings& faults) {
    for (const auto& fault : faults) rank.events.say(fault, Note::Kind::kResult);
    show_progress(rank, "Verifying", share, start);
  });
  post(rank, {Note::Kind::kResult,
              fmt::format("Verified {} of {}, {} in {}: {} bad",
                          done.every_byte ? "every byte" : "the structure and any checksums",
                          counted(done.files, "file"), format_bytes(static_cast<double>(done.bytes)),
                          format_duration(to_seconds(Clock::now() - start)), done.bad_files),
              {{"files", done.files}, {"bytes", done.bytes}, {"bad_files", done.bad_files}}});
  on_rank_zero(rank.cluster, [&] {
    if (done.bad_files == 0) return;
    throw failure(ErrorCode::kDamaged,
                  fmt::format("{} holds {}", workload.dataset.folder, counted(done.bad_files, "bad file")),
                  done.repairable ? "repeat the datagen command, which writes just those again"
                                  : "restore them, or generate the dataset again");
  });
}

}  // namespace feedbench
