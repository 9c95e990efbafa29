#pragma once

#include <CLI/CLI.hpp>

namespace feedbench {

/// Has --help print footers as they are written, for `program` and the commands that are added to it later.
/// Later releases of CLI11 would fill their lines, which breaks tables and examples.
inline void keep_footers_as_written([[maybe_unused]] CLI::App& program) {
#if CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 206
  program.get_formatter()->enable_footer_formatting(false);
#endif
}

}  // namespace feedbench
