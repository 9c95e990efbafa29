#include "file_parts.hpp"

namespace feedbench {

std::vector<FilePart> parts_of(const Formats& formats, const Encoding& encoding, const FileSet& files,
                               uint64_t index) {
  const Format& format = find_stored_format(formats, files.format);
  std::vector<FilePart> parts{{.path = files.path(index), .encode = format.encode}};
  for (const Companion& companion : companions_of(format, encoding))
    parts.push_back({.path = companion.path_beside(parts.front().path), .encode = companion.encode});
  return parts;
}

}  // namespace feedbench
