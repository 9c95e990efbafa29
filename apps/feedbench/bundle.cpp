// The command that packs results for a reviewer, or checks such a bundle.

#include "bundle/bundle.hpp"

#include "commands.hpp"
#include "flags.hpp"

namespace feedbench {
namespace {

struct BundleOptions {
  std::string results_dir;
  std::string system_file;
  std::string output_dir = ".";
  std::string edition;
  std::string to_check;
  bool json = false;
};

int bundle(const Registry& registry, const BundleOptions& options) {
  if (!options.to_check.empty()) return print(check_bundle(registry, options.to_check), options.json);
  if (options.results_dir.empty() || options.system_file.empty())
    throw usage_error("bundle needs --results-dir and --system, or --check", "see `feedbench bundle --help`");
  return print(
      write_bundle(registry, options.results_dir, options.system_file, options.edition, options.output_dir),
      options.json);
}

}  // namespace

Subcommand add_bundle_command(CLI::App& program, const Registry& registry) {
  const auto options = std::make_shared<BundleOptions>();
  CLI::App& command = add_command(program, "bundle", "Pack results for a reviewer, or check such a bundle",
                                  "-r results --system system.yaml");
  add_path_flag(command, "-r,--results-dir", "FOLDER", "The results, and any logs of datagen",
                options->results_dir);
  add_path_flag(command, "--system", "FILE", "The description of the storage; see configs/system.yaml",
                options->system_file);
  add_output_flag(command, options->output_dir);
  add_edition_flag(command, options->edition);
  add_path_flag(command, "--check", "BUNDLE", "Recompute every figure of a bundle's folder or archive",
                options->to_check);
  add_json_flag(command, options->json);
  return {.parser = &command, .run = [&registry, options] { return bundle(registry, *options); }};
}

}  // namespace feedbench
