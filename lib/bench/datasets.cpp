#include "bench/datasets.hpp"

#include <fmt/format.h>

#include "bench/registry.hpp"

namespace feedbench {

Keys dataset_keys() { return Dataset::keys() + keys_of<ReaderSettings>(); }

void resolve_dataset(Resolver& resolver) {
  const Registry& registry = resolver.registry();
  const Strings loader_notes = resolve_loader(resolver.values(), registry.loaders, registry.formats);
  resolver.note(loader_notes);
  const Dataset dataset = Dataset::of(resolver.values(), registry.formats);
  // A generated dataset has its training files in a subfolder, which may be a link to other storage.
  const std::string files_below = dataset.is_own_files() ? "" : "train";
  const BackendTraits& traits = dataset.has_files()
                                    ? resolver.use_folder(kDataFolderKey, Rooting::kUnderRoot, files_below)
                                    : resolver.use_synthetic_folder(kDataFolderKey);
  resolver.ignore(dataset.ineffective_keys);
  resolver.ignore(ineffective_reader_keys(registry.loaders, resolver.values(), traits, dataset.format()));
}

MeteredStorage& dataset_storage(RankContext& context, const Dataset& dataset) {
  const auto generated_file = [dataset](const std::string& path) {
    return simulated_file(*dataset.formats, dataset.spec, dataset.folder, path);
  };
  return context.storage(kDataFolderKey, {.initial_files = generated_file});
}

void show_share_done(const RankContext& context, std::string_view action, double share, Instant start) {
  const std::string elapsed = format_duration(to_seconds(Clock::now() - start));
  context.events().say(fmt::format("{}: {:.0f}% after {}", action, 100 * share, elapsed),
                       Note::Kind::kProgress);
}

}  // namespace feedbench
