#pragma once

// What datagen has to do in a folder, so that it holds an index.

#include "bench/context.hpp"
#include "file_ranges.hpp"

namespace feedbench::vector_search {

/// How the files of an index come about.
enum class WritingMode : uint8_t {
  kInPlace,     ///< Rank 0 makes each file at its full size, and all ranks fill ranges of it.
  kWholeFiles,  ///< One rank writes a file from start to end.
};

/// The changes to a folder. Those to its files come in the order of the members.
struct WritingPlan {
  WritingMode mode = WritingMode::kInPlace;
  Strings to_remove;        ///< The names of the files that cannot be kept, or of an index that is replaced.
  FileRanges to_write;      ///< With `kWholeFiles`, each is a whole file.
  bool resumes = false;     ///< An earlier datagen did not finish, and its work is kept.
  uint64_t more_bytes = 0;  ///< The space that the index will take, beyond what is taken now.

  void serialize(auto& archive) { archive(mode, to_remove, to_write, resumes, more_bytes); }
};

/// For rank 0. The best mode for the job's data folder. On a mount it tries one with a small file, which it
/// removes.
WritingMode choose_writing_mode(RankContext& context);

/// Looks at a folder, and changes nothing. Throws a usage error if it has an index of another shape, unless
/// the plan `replaces` that, or if the plan would touch a file that feedbench did not write.
WritingPlan plan_writing(Storage& storage, const std::string& folder, const IndexShape& shape,
                         WritingMode mode, bool replaces);

}  // namespace feedbench::vector_search
