// HDF5's own keys, and its entry in the table of formats.

#include <cmath>

#include "compression.hpp"
#include "config/value_types.hpp"
#include "hdf5.hpp"

namespace feedbench {
namespace {

struct Hdf5Settings {
  bool chunking = false;
  uint64_t chunk_size = 0;
  Dims chunk_dims;
  Dims max_shape;
  uint64_t datasets = 0;

  // clang-format off
  Keys keys() {
    return {
      {"dataset.enable_chunking", "false", "hdf5: store square chunks of about chunk_size", flag(chunking)},
      {"dataset.chunk_size", "0", "hdf5: bytes of such a chunk; 0 is a whole sample", whole(chunk_size, 0, kGiB, Unit::kBytes)},
      {"dataset.hdf5.chunk_dims", "[]", "A chunk's shape, with or without the axis of samples", shape(chunk_dims)},
      {"dataset.hdf5.max_shape", "[]", "The shape to which a dataset could grow; null is no limit", shape(max_shape, true)},
      {"dataset.hdf5.num_dset_per_record", "1", "Datasets that share the first axis of record_dims", whole(datasets, 1, 1024)},
    };
  }
  // clang-format on
};

FormatChoices choose_hdf5_options(const Values& values, const Encoding& encoding, double record_length) {
  const auto settings = values.get<Hdf5Settings>();
  if (encoding.dims.empty() && settings.datasets != 1)
    throw usage_error("dataset.hdf5.num_dset_per_record needs a sample's shape", "set dataset.record_dims");
  if (!encoding.dims.empty() && encoding.dims[0] % settings.datasets != 0) {
    throw usage_error("dataset.hdf5.num_dset_per_record does not divide the first of dataset.record_dims",
                      "change one of them");
  }
  FormatChoices choices;
  const double chunk = settings.chunk_size > 0 ? static_cast<double>(settings.chunk_size) : record_length;
  if (settings.chunking) choices.options["chunk_side"] = static_cast<uint64_t>(std::ceil(std::sqrt(chunk)));
  if (!settings.chunking) choices.idle_keys = {"dataset.chunk_size"};
  if (!settings.chunk_dims.empty()) choices.options["chunk_dims"] = settings.chunk_dims;
  if (!settings.max_shape.empty()) choices.options["max_shape"] = settings.max_shape;
  if (settings.datasets != 1) choices.options["num_dset_per_record"] = settings.datasets;
  return choices;
}

std::string encoder_version(const Encoding& encoding) {
  return hdf5_version() + (encoding.compressed() ? ", " + deflater_version() : "");
}

}  // namespace

Hdf5Layout Hdf5Layout::of(const Encoding& encoding) {
  return {.chunk_side = encoding.option<uint64_t>("chunk_side", 0),
          .chunk_dims = encoding.option<Dims>("chunk_dims", {}),
          .max_shape = encoding.option<Dims>("max_shape", {}),
          .datasets = encoding.option<uint64_t>("num_dset_per_record", 1)};
}

Format hdf5_format() {
  return {.name = "hdf5",
          .keys = keys_of<Hdf5Settings>(),
          .cost = Format::Cost::kRanges,
          .compressions = {"gzip"},
          .encode = encode_hdf5,
          .read = read_hdf5,
          .choose = choose_hdf5_options,
          .estimate_size = estimate_hdf5_size,
          .encoder_version = encoder_version,
          .check_shape = check_hdf5_shape,
          .reads_any_shape = true};
}

}  // namespace feedbench
