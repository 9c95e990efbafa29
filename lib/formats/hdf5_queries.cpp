#include "hdf5_queries.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace feedbench {
namespace {

/// Whether one of the messages of the libhdf5 call that has just failed holds all these phrases. The library
/// has no error codes for the causes that matter here.
bool last_error_mentions(const Strings& phrases) {
  Strings messages;
  const auto collect = [](unsigned /*depth*/, const H5E_error2_t* error, void* collected) -> herr_t {
    if (error->desc != nullptr) static_cast<Strings*>(collected)->emplace_back(error->desc);
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, collect, &messages);
  return std::ranges::any_of(messages, [&](const std::string& message) {
    return std::ranges::all_of(phrases, [&](const std::string& phrase) { return contains(message, phrase); });
  });
}

}  // namespace

bool met_newer_structure() { return last_error_mentions({"bad version number for", "message"}); }

bool is_chunk_written(hid_t dataset, const Hdf5Dims& corner) {
  // The query below goes through the whole index, so it is made only where the error does not tell.
  if (last_error_mentions({"chunk address isn't defined"})) return false;
  unsigned skipped_filters = 0;
  haddr_t address = HADDR_UNDEF;
  hsize_t size = 0;
  checked(H5Dget_chunk_info_by_coord(dataset, corner.data(), &skipped_filters, &address, &size));
  return address != HADDR_UNDEF;
}

// The library fails for a path whose groups are missing, so each is asked for in turn.
bool has_link(hid_t file, const std::string& path) {
  std::string so_far;
  for (const std::string& name : split(path, "/")) {
    so_far += "/" + name;
    if (checked(H5Lexists(file, so_far.c_str(), H5P_DEFAULT)) == 0) return false;
  }
  return true;
}

std::optional<std::string> largest_dataset(hid_t file) {
  constexpr size_t kMostLinks = 256;
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link,
                          void* collected) -> herr_t {
    Strings& paths = *static_cast<Strings*>(collected);
    if (link->type == H5L_TYPE_HARD) paths.emplace_back(name);
    return paths.size() == kMostLinks ? 1 : 0;
  };
  Strings paths;
  checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, collect, &paths));
  std::optional<std::string> largest;
  hsize_t most_bytes = 0;
  for (const std::string& path : paths) {
    const Hdf5Id object(H5Oopen(file, path.c_str(), H5P_DEFAULT));
    const hsize_t bytes = H5Iget_type(object) == H5I_DATASET ? H5Dget_storage_size(object) : 0;
    if (bytes <= most_bytes) continue;
    most_bytes = bytes;
    largest = path;
  }
  return largest;
}

bool has_only_deflate(hid_t creation) {
  if (H5Pget_nfilters(creation) != 1) return false;
  return H5Pget_filter2(creation, 0, nullptr, nullptr, nullptr, 0, nullptr, nullptr) == H5Z_FILTER_DEFLATE;
}

uint64_t element_bytes_of(hid_t dataset) {
  const Hdf5Id type(H5Dget_type(dataset));
  return H5Tget_size(type);
}

}  // namespace feedbench
