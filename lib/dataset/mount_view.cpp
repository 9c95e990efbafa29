#include "dataset/mount_view.hpp"

#include <fmt/format.h>

#include "base/digest.hpp"
#include "dataset/manifest.hpp"
#include "spot_check.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kFilesViewed = 8;
constexpr uint64_t kBytesViewed = 4 * kKiB;

std::string describe_manifest(const std::optional<Manifest>& manifest) {
  if (!manifest) return "no manifest";
  return fmt::format("{} manifest of {}", manifest->complete ? "a" : "an incomplete",
                     manifest->spec.describe());
}

/// A digest of the bytes in the middle of a file, since files of one format may all begin alike.
std::string digest_of_middle(Storage& storage, const std::string& path) {
  const auto input = storage.open(path, Access::kRecord);
  const uint64_t length = std::min(input->size(), kBytesViewed);
  return sha256_hex(read_range(*input, (input->size() - length) / 2, length));
}

}  // namespace

MountView view_mount(const Dataset& dataset, Storage& storage, const FileSet& files, uint64_t used) {
  const std::optional<Manifest> manifest = read_manifest(storage, dataset.folder);
  MountView view{.id = manifest ? manifest->id : "", .contents = {describe_manifest(manifest)}};
  const FileSet here = dataset.in_own_folder(files, kTrain);
  for (const uint64_t index : evenly_spaced_indices(used, kFilesViewed)) {
    const std::string path = here.path(index);
    const std::string_view name = last_path_component(path);
    const std::optional<uint64_t> size = storage.size(path);
    std::string phrase = size ? fmt::format("{} bytes in {}", *size, name) : fmt::format("no {}", name);
    if (!manifest && size > 0U) phrase += fmt::format(" (digest {:.8})", digest_of_middle(storage, path));
    view.contents.push_back(std::move(phrase));
  }
  return view;
}

}  // namespace feedbench
