#include <fmt/core.h>

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"
#include "dataset/generate.hpp"
#include "strangers.hpp"
#include "survey.hpp"

namespace feedbench {
namespace {

bool is_part_of(const FileSet& found, const FileSet& own) {
  return found.count == own.count && found.prefix == own.prefix && found.format == own.format &&
         found.subfolder_digits == own.subfolder_digits && found.subfolders <= own.subfolders;
}

bool grows_into(const DatasetSpec& old, const DatasetSpec& spec) {
  return old.kind == spec.kind && old.files[kTrain] <= spec.files[kTrain] &&
         old.files[kValid] <= spec.files[kValid];
}

Manifest next_manifest(const std::optional<Manifest>& old, const Dataset& dataset, bool replace) {
  const DatasetSpec& spec = dataset.spec;
  Manifest next{.spec = spec, .id = fmt::format("{:016x}", fresh_seed())};
  next.encoder = encoder_version(dataset.format(), spec.kind.encoding);
  if (!old) return next;
  next.users_folders = old->users_folders;
  // Files of two encoders cannot be compared with either's bytes.
  if (old->encoder != next.encoder && !replace) next.encoder = "several";
  if (old->spec == spec && !replace) {
    Manifest same = *old;
    same.complete = false;
    same.encoder = next.encoder;
    return same;
  }
  if (!replace && (!grows_into(old->spec, spec) || old->discard_earlier)) {
    const bool fewer = old->complete && grows_into(spec, old->spec);
    throw usage_error(fmt::format("{} holds another dataset: {}", dataset.folder, old->spec.describe()),
                      fmt::format("{}choose another dataset.data_folder, or add --replace to delete that one",
                                  fewer ? "run can use fewer of its files as it is; otherwise " : ""));
  }
  next.earlier = old->earlier;
  next.earlier.push_back(old->spec);
  next.discard_earlier = replace;
  return next;
}

/// Whether names with this ending are a dataset's own, and not copies (.bak) or indexes (.idx) beside them.
bool is_data_ending(const Formats& formats, const std::string& ending) {
  return !contains(ending, ".") || std::ranges::any_of(formats, [&](const Format& format) {
    return !format.compressed_ending.empty() && ending.ends_with(format.compressed_ending);
  });
}

}  // namespace

Claim claim_folder(Storage& storage, const Dataset& dataset, bool replace) {
  const std::string& data_folder = dataset.folder;
  const DatasetSpec& spec = dataset.spec;
  const Formats& formats = *dataset.formats;
  const auto old = read_manifest(storage, data_folder);
  Claim claim{next_manifest(old, dataset, replace), spec.all_files(),
              static_cast<double>(spec.all_files()) * spec.mean_file_size(formats)};
  claim.resumes = old && !old->complete;
  if (old && !replace) claim.damaged = read_damage(storage, data_folder, old->id);
  std::vector<DatasetSpec> ours = old ? old->earlier : std::vector<DatasetSpec>();
  if (old) ours.push_back(old->spec);
  const Strangers strangers(storage, dataset, ours);
  const bool keeps_files = old && claim.manifest.earlier.empty();
  const auto link_may_stay = [&](Split split, uint64_t index) {
    return keeps_files && !claim.damaged.contains({split, index});
  };
  for (const auto& folder : strangers.check_non_files(link_may_stay))
    claim.manifest.users_folders.insert(folder);
  for (const Split split : kSplits) {
    const auto check_file = [&](const std::string& path) { strangers.check_file(split, path); };
    for (const FoundSet& found : survey(storage, split_folder(data_folder, split), check_file)) {
      const auto owner = std::ranges::find_if(ours, [&](const auto& own) {
        return is_part_of(found.files, own.file_set(formats, data_folder, split));
      });
      if (owner != ours.end()) {
        claim.new_files -= std::min(claim.new_files, found.present);
        claim.new_bytes = std::max(
            0.0, claim.new_bytes - (static_cast<double>(found.present) * owner->mean_file_size(formats)));
      } else if (is_data_ending(formats, found.files.format)) {
        throw foreign_dataset(data_folder, found.files.path(found.lowest_index));
      }
    }
  }
  return claim;
}

}  // namespace feedbench
