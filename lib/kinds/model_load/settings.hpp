#pragma once

// The keys of a workload that loads a model, for all three kinds that take such a workload.

#include "bench/job.hpp"
#include "generated_model.hpp"

namespace feedbench::model_load {

/// The serving stack's way of reading the files.
enum class Reader : uint8_t {
  kAuto,      ///< `kMapped` where files can be mapped, and otherwise `kStreamer`.
  kMapped,    ///< vLLM's default. Each rank maps each file, and touches its slice of every tensor.
  kEager,     ///< vLLM's `eager`. Each rank reads whole files, one after another.
  kStreamer,  ///< Run:ai's Model Streamer. Threads read the tensors, each a stretch at a time.
};
/// As workloads and results spell it.
std::string name_of(Reader reader);

/// How a model is loaded, with all that was left to the storage settled.
struct LoadSettings {
  Reader reader = Reader::kMapped;  ///< Never `kAuto`.
  uint64_t threads = 1;             ///< That read on each rank.
  uint64_t read_bytes = 0;          ///< The most that one read, or one request, asks for.
  bool distributed = false;         ///< The ranks of a replica divide the streamer's reads among them.
  uint64_t replica_ranks = 1;       ///< The degree of tensor parallelism.
  bool request_per_range = false;   ///< As in `BackendTraits`.
  /// Under `kMapped`, a slice is read as one run. Simulated storage has no pages, and would charge each row's
  /// piece as a read.
  bool joins_slices = false;

  /// Throws a usage error when the reader cannot work on that storage.
  static LoadSettings of(const Values& values, const BackendTraits& traits);
  /// The reader's name, and what it does.
  [[nodiscard]] std::string describe() const;
};

/// The shape that the workload gives its model, or nothing if it leaves the model to the folder. Throws a
/// usage error for a shape that is incomplete or impossible.
std::optional<ModelShape> shape_in(const Values& values);

/// All keys of these kinds.
Keys model_load_keys();
/// `Kind::resolve` for a kind that makes or checks a model.
void resolve_model_folder(Resolver& resolver);
/// `Kind::resolve` for the kind that loads one. It also replaces the reader `auto` by the one that runs, and
/// sets `reader.access` to what that needs.
void resolve_model_load(Resolver& resolver);

}  // namespace feedbench::model_load
