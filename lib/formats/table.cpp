// The table of the built-in formats, and lookups in a table.

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats.hpp"

namespace feedbench {

Formats builtin_formats() {
  return {tfrecord_format(),
          npz_format(),
          npy_format(),
          hdf5_format(),
          jpeg_format(),
          png_format(),
          csv_format(),
          indexed_binary_format("indexed_binary"),
          indexed_binary_format("mmap_indexed_binary"),
          webdataset_format(),
          parquet_format(),
          tokens_format(),
          pattern_format(),
          {.name = "synthetic", .source = Format::Source::kNone},
          raw_format()};
}

const Format& find_format(const Formats& formats, std::string_view name) {
  // What follows a dot in a file's ending comes from its compression.
  const std::string_view format_name = name.substr(0, name.find('.'));
  const auto found = std::ranges::find_if(formats, [&](const Format& format) {
    return format.name == format_name || format.file_ending(false) == format_name;
  });
  if (found == formats.end()) throw usage_error(fmt::format("the format {} is not supported", name));
  return *found;
}

const Format& find_stored_format(const Formats& formats, std::string_view name) {
  const Format& format = find_format(formats, name);
  if (format.source == Format::Source::kNone)
    throw usage_error(fmt::format("the format {} has no files", name));
  return format;
}

const Format& format_of_source(const Formats& formats, Format::Source source) {
  const auto found = std::ranges::find(formats, source, &Format::source);
  if (found == formats.end()) throw usage_error("this program has no format for that purpose");
  return *found;
}

}  // namespace feedbench
