// The command that packs results for a reviewer, or checks such a bundle.

#include "bundle/bundle.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "flags.hpp"

namespace feedbench {
namespace {

struct BundleOptions {
  BundleRequest request;
  std::string to_check;
  bool json = false;
};

int bundle(const Registry& registry, const BundleOptions& options) {
  const BundleRequest& request = options.request;
  if (!options.to_check.empty()) {
    if (request.dry_run || !request.selection.empty())
      throw usage_error("--check takes a whole bundle, and writes nothing",
                        "leave out --select and --dry-run");
    return print(check_bundle(registry, options.to_check), options.json);
  }
  if (request.results_folder.empty() || (request.system_file.empty() && !request.dry_run))
    throw usage_error("bundle needs --results-dir and --system, or --check", "see `feedbench bundle --help`");
  const auto show = [&](const std::string& lines) {
    std::FILE* stream = options.json ? stderr : stdout;
    fmt::print(stream, "{}", lines);
    // The list is to be read while the packing goes on. A failure shows when the command's output is closed.
    static_cast<void>(std::fflush(stream));
  };
  return print(write_bundle(registry, request, show), options.json);
}

}  // namespace

Subcommand add_bundle_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<BundleOptions>();
  CLI::App& command = add_command(program, "bundle", "Pack results for a reviewer, or check such a bundle",
                                  "-r results --system system.yaml");
  add_path_flag(command, "-r,--results-dir", "FOLDER", "The results, and any logs of datagen",
                options->request.results_folder);
  add_path_flag(command, "--system", "FILE", "The description of the storage; see configs/system.yaml",
                options->request.system_file);
  add_output_flag(command, options->request.output_folder);
  add_edition_flag(command, options->request.edition);
  command
      .add_option("--select", options->request.selection,
                  "Pack only these: numbers of the list, workloads, or labels as NAME=VALUE")
      ->type_name("WHAT");
  command.add_flag("--dry-run", options->request.dry_run,
                   "List what would be packed and left out, and write nothing");
  add_path_flag(command, "--check", "BUNDLE", "Recompute every figure of a bundle's folder or archive",
                options->to_check);
  add_json_flag(command, options->json);
  return {.parser = &command, .run = [&registry, options] { return bundle(registry, *options); }};
}

}  // namespace feedbench
