#pragma once

// The entries of the table of formats. Each format's source opens with the layout of its files.
//
// The framing of samples (TFRecord's frames, ZIP, NumPy's header, the segments of an image) is written and
// parsed here, and not by each format's own library, for two reasons. The framing sets the size and the order
// of the reads, which is the I/O pattern that feedbench measures. And a FileImage must give any range of a
// file on demand, whereas those libraries write from start to end. Libraries do the work that does not touch
// that pattern: checksums, deflate, encoding images, and the structure of an HDF5 file.

#include "formats/format.hpp"

namespace feedbench {

/// TensorFlow's record files.
Format tfrecord_format();
/// NumPy's ZIP archives of arrays.
Format npz_format();
/// NumPy's files of one array.
Format npy_format();
/// HDF5 files with one or more datasets of samples.
Format hdf5_format();
/// JPEG images, one sample in each file.
Format jpeg_format();
/// PNG images, one sample in each file.
Format png_format();
/// Text with one sample in each row, optionally gzipped.
Format csv_format();
/// Samples end to end, with two index files. DLIO has two names for these files, so the caller gives `name`.
Format indexed_binary_format(std::string name);
/// Tar shards, in which the members with one key are a sample.
Format webdataset_format();
/// Parquet files, in which a row is a sample.
Format parquet_format();
/// Arrays of tokens, bare or with Megatron's index, in which a window of tokens is a sample.
Format tokens_format();
/// Files without a layout, which are read as a list of calls says.
Format pattern_format();
/// Any file of the user's, read whole as one sample.
Format raw_format();

}  // namespace feedbench
