#pragma once

#include <vector>

#include "dataset/layout.hpp"
#include "formats/format.hpp"

namespace feedbench {

/// One of the files on storage that make up a file of the dataset: the data file, or a companion such as its
/// index.
struct FilePart {
  std::string path;
  std::function<FileImage(const FileContent&)> encode;  ///< Produces this part's bytes.
};

/// The parts of file `index` of a generated set: the data file first, then its companions. It does not touch
/// storage. Throws when `formats` lacks the set's format.
std::vector<FilePart> parts_of(const Formats& formats, const Encoding& encoding, const FileSet& files,
                               uint64_t index);

}  // namespace feedbench
