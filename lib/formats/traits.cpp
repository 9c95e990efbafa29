// What follows from a format's entry in the table.

#include <algorithm>

#include "formats/format.hpp"

namespace feedbench {

std::string Companion::path_beside(const std::string& data_path) const {
  const size_t dot = data_path.find_last_of("./");
  const bool has_ending = dot != std::string::npos && data_path[dot] == '.';
  return data_path.substr(0, replaces_ending && has_ending ? dot : std::string::npos) + std::string(suffix);
}

std::vector<Companion> companions_of(const Format& format, const Encoding& encoding) {
  return format.companions_for == nullptr ? format.companions : format.companions_for(encoding);
}

bool has_ending(std::string_view name, const Strings& endings) {
  const std::string folded = lower(name);
  return std::ranges::any_of(endings, [&](const std::string& ending) { return folded.ends_with(ending); });
}

std::string encoder_version(const Format& format, const Encoding& encoding) {
  return format.encoder_version == nullptr ? "" : format.encoder_version(encoding);
}

bool has_fixed_size(const Format& format, const Encoding& encoding) {
  if (format.estimate_size == nullptr) return true;
  return format.is_verbatim != nullptr && format.is_verbatim(encoding);
}

bool is_compressed(const Format& format, const Encoding& encoding) {
  if (encoding.compressed()) return true;
  // A format that can be verbatim has a codec of its own, as JPEG does, which is in use unless it is
  // verbatim.
  return format.is_verbatim != nullptr && !format.is_verbatim(encoding);
}

bool holds_plain_samples(const Format& format, const Encoding& encoding) {
  return !format.writes_text && !is_compressed(format, encoding);
}

Access access_for(const Format& format, const ReadRequest& request) {
  const bool streams_all = format.cost == Format::Cost::kStream && request.count == request.samples_in_file;
  return format.cost == Format::Cost::kWholeFile || streams_all ? Access::kWhole : Access::kRanges;
}

}  // namespace feedbench
