// Data files. HDF5 is left out: libhdf5 parses it, not feedbench.

#include "formats/format.hpp"
#include "fuzz.hpp"
#include "storage/simulated.hpp"

using namespace feedbench;

void fuzz(unsigned choice, Bytes bytes) {
  constexpr std::array kFormats{"tfrecord", "npz", "npy", "jpeg", "png", "csv", "indexed_binary", "raw"};
  static const Formats formats = builtin_formats();
  const auto storage = simulated_storage({.files = [&](const std::string& path) {
    const Bytes file =
        path == "f" ? bytes
                    : bytes.substr(path.ends_with("sz.idx") ? 0 : std::min<size_t>(8, bytes.size()), 8);
    return FileImage{file.size(), [file](uint64_t at, Buffer out) { file.copy(out.data(), out.size(), at); }};
  }});
  // Odd pieces cut headers in two, and without checksums a changed input gets further.
  const uint64_t piece = (choice & 8U) != 0 ? 37 : 0;
  const ReadRequest request{"f", 1, 0, 1, piece, (choice & 16U) != 0, piece, nullptr, storage.get()};
  const auto input = storage->open("f", Access::kWhole);
  for (const auto reader = find_format(formats, kFormats[choice % 8]).read(*input, request);
       reader->advance() == 0;) {
  }
}
