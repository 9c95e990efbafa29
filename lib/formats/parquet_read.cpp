// Reads Parquet files, whose layout is in parquet.hpp.

#include <fmt/format.h>

#include "formats/crc.hpp"
#include "parquet.hpp"
#include "parquet_footer.hpp"
#include "readers.hpp"
#include "thrift.hpp"

namespace feedbench {
namespace {

/// PyArrow reads a footer or a chunk in one call, however long. This bounds a reader's buffer.
constexpr uint64_t kLargestBufferedRead = 16 * kMiB;

/// Joins chunks as PyArrow's pre_buffer does: in the file's order, across small holes, and up to a size.
std::vector<FileRange> coalesced(std::vector<FileRange> chunks) {
  constexpr uint64_t kLargestHole = 8 * kKiB;
  constexpr uint64_t kLargestRange = 32 * kMiB;
  std::ranges::sort(chunks, {}, &FileRange::offset);
  std::vector<FileRange> ranges{chunks.front()};
  for (const FileRange chunk : chunks) {
    FileRange& last = ranges.back();
    const uint64_t joined_length = std::max(last.length, chunk.offset + chunk.length - last.offset);
    const bool is_near = chunk.offset <= last.offset + last.length + kLargestHole;
    if (is_near && joined_length <= std::max(kLargestRange, last.length)) {
      last.length = joined_length;
    } else {
      ranges.push_back(chunk);
    }
  }
  return ranges;
}

class ParquetReader final : public SampleReader {
 public:
  ParquetReader(Input& input, const ReadRequest& request) : input_(input) {
    const bool pre_buffer = request.option(kPreBufferOption, false);
    uint64_t group_end = 0;
    double value_bytes = 0;
    const uint64_t rows =
        read_parquet_footer(input, request, kLargestBufferedRead, [&](const ParquetGroup& group) {
          const uint64_t begin = std::max(group_end, request.first);
          group_end += group.rows;
          value_bytes += group.value_bytes;
          const uint64_t end = std::min(group_end, request.first + request.count);
          if (begin >= end) return;
          for (const FileRange range : pre_buffer ? coalesced(group.chunks) : group.chunks)
            reads_.push_back({.range = range});
          reads_.back().samples = end - begin;
        });
    if (rows != request.samples_in_file) throw wrong_sample_count(request, rows, Truncation::kRuledOut);
    sample_bytes_ = static_cast<uint64_t>(
        std::min(value_bytes / static_cast<double>(rows), static_cast<double>(kLargestSample)));
    input_.ignore_bytes();
  }

  uint64_t advance() override {
    const ChunkRead& read = reads_[reads_done_];
    if (in_read_ == 0) input_.select(read.range.offset, read.range.length, kLargestBufferedRead);
    in_read_ += input_.next().size();
    if (in_read_ == read.range.length) {
      in_read_ = 0;
      ++reads_done_;
      samples_done_ += read.samples;
    }
    return samples_done_;
  }

  [[nodiscard]] uint64_t sample_bytes() const override { return sample_bytes_; }

 private:
  struct ChunkRead {
    FileRange range;
    /// Of the request, which are complete after this read. 0 but for a row group's last.
    uint64_t samples = 0;
  };

  Input& input_;
  std::vector<ChunkRead> reads_;
  uint64_t sample_bytes_ = 0;
  size_t reads_done_ = 0;
  uint64_t in_read_ = 0;
  uint64_t samples_done_ = 0;
};

/// Reads one page, from its header on. Returns whether it matches its checksum, if it has one.
bool read_page(ThriftReader& thrift) {
  std::optional<uint64_t> stored_bytes;
  std::optional<uint32_t> stored_crc;
  thrift.read_struct([&](ThriftReader::Field field) {
    if (field.id == parquet::page_field::kStoredBytes) {
      stored_bytes = thrift.read_count(field);
    } else if (field.id == parquet::page_field::kCrc) {
      stored_crc = static_cast<uint32_t>(thrift.read_integer(field));
    } else {
      thrift.skip(field);
    }
  });
  ThriftReader::require(stored_bytes.has_value());
  uint32_t crc = 0;
  for (uint64_t left = stored_bytes.value_or(0); left > 0;) {
    const Bytes bytes = thrift.source().take(left);
    ThriftReader::require(!bytes.empty());
    if (stored_crc) crc = crc32(crc, bytes);
    left -= bytes.size();
  }
  return stored_crc.value_or(crc) == crc;
}

void check_pages(Input& input, FileRange chunk, const ReadRequest& request) {
  input.select(chunk.offset, chunk.length, kMiB);
  ThriftReader thrift({}, &input, std::min(chunk.length, kLargestBufferedRead));
  while (thrift.source().position() < chunk.length) {
    const uint64_t page = chunk.offset + thrift.source().position();
    try {
      const bool matches = read_page(thrift);
      if (!matches)
        throw damaged(request, fmt::format("the page at byte {} does not match its checksum", page));
    } catch (const ThriftFailure&) {
      throw damaged(request, fmt::format("the header of the page at byte {} is not sound", page));
    }
  }
}

}  // namespace

std::unique_ptr<SampleReader> read_parquet(Input& input, const ReadRequest& request) {
  return make_reader<ParquetReader>(input, request);
}

RowGroups read_parquet_groups(Input& input, const ReadRequest& request) {
  RowGroups groups;
  // Many footers are read at once, so each gets only a small buffer.
  const uint64_t rows = read_parquet_footer(input, request, kDefaultReadSize, [&](const ParquetGroup& group) {
    uint64_t begin = UINT64_MAX;
    uint64_t end = 0;
    for (const FileRange chunk : group.chunks) {
      begin = std::min(begin, chunk.offset);
      end = std::max(end, chunk.offset + chunk.length);
    }
    groups.push_back({.samples = group.rows, .offset = begin, .length = end - begin});
  });
  if (rows != request.samples_in_file) throw wrong_sample_count(request, rows, Truncation::kRuledOut);
  return groups;
}

Census count_parquet(const ReadRequest& request, uint64_t /*size*/) {
  Census census;
  read_parquet_footer(*open_to_count(request), request, kMiB, [&](const ParquetGroup& group) {
    double bytes = 0;
    for (const FileRange chunk : group.chunks) bytes += static_cast<double>(chunk.length);
    census.add(group.rows, bytes);
  });
  return census;
}

uint64_t check_parquet(Input& input, const ReadRequest& request) {
  ReadRequest all_columns = request;
  all_columns.options = nullptr;
  std::vector<FileRange> chunks;
  const uint64_t rows = read_parquet_footer(input, all_columns, kMiB, [&](const ParquetGroup& group) {
    chunks.insert(chunks.end(), group.chunks.begin(), group.chunks.end());
  });
  if (read_range(input, 0, kParquetMagic.size()) != kParquetMagic)
    throw damaged(request, "it does not have PAR1 at byte 0");
  for (const FileRange chunk : chunks) check_pages(input, chunk, request);
  return rows;
}

}  // namespace feedbench
