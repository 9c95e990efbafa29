#pragma once

// What the kinds have in common that generate or verify the few large files of a model or an index.

#include "bench/summary.hpp"
#include "bench/visibility.hpp"
#include "bench/workers.hpp"

namespace feedbench {

/// The one phase of a kind that generates, and its counters.
constexpr const char* kGeneratePhase = "generate";
constexpr const char* kFilesWrittenCounter = "files_written";
constexpr const char* kFilesKeptCounter = "files_kept";
/// The one phase of a kind that verifies. Its counters are "files", "bytes" and "bad_files".
constexpr const char* kVerifyPhase = "verify";

/// The summary of a run with `kGeneratePhase`, or of one that has failed before it.
Summary summarize_generation(const Run& run);
/// The same for `kVerifyPhase`.
Summary summarize_verification(const Run& run);

/// Collective. Throws for a job that may not generate files in the data folder, and otherwise acquires the
/// folder's lease.
void reserve_for_datagen(RankContext& context);

/// Collective. Waits until each host sees what rank 0 has written in the data folder, and throws if one never
/// does. Only the hosts' leaders call `find_unseen`.
void require_seen_on_each_host(const RankContext& context, const FindUnseen& find_unseen);

/// Writes the recipe's file durably, and counts its bytes. Throws `kDamaged` unless storage then has it.
void write_with_progress(Storage& storage, const std::string& path, const Recipe& recipe, Progress& progress);

/// Collective. Throws a usage error if each host may have its own copy of `what` in the data folder, such as
/// "the model". Ranks that divide the work among them would read each copy only in part.
void require_one_copy(const RankContext& context, std::string_view what);

/// Collective. Calls `change` on rank 0 under the data folder's lease, for verify to note what it has found.
/// If either fails, it tells the user, and returns false.
bool try_to_note_damage(RankContext& context, const std::function<void()>& change);

/// The advice `repair`, after that to remove any bad files which datagen cannot show to be its own.
std::string after_removing(const Strings& unrecognized_paths, const std::string& repair);

}  // namespace feedbench
