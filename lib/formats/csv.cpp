// CSV, optionally gzipped. A generated file has a header row that numbers the columns, and then one row for
// each sample: the sample's index, and each of its bytes as a decimal number.
//
//   ,0,1,2
//   0,17,203,4
//   1,96,0,255
//
// Another program's file may have no index column, no header row or one with names, blank lines, CRLF line
// ends, and no newline after its last row.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.hpp"
#include "compression.hpp"
#include "file_images.hpp"
#include "formats.hpp"
#include "payload/payload.hpp"
#include "readers.hpp"

namespace feedbench {
namespace {

/// A comma and a byte's value in decimal.
struct ByteField {
  std::array<char, 4> text{};
  size_t length = 0;
};

/// Appends each byte as a field. Copying four characters for each, whatever its length, needs no branch.
void append_byte_fields(std::string& text, Bytes values) {
  static const auto fields = [] {
    std::array<ByteField, 256> by_value;
    for (size_t value = 0; value < by_value.size(); ++value)
      by_value[value].length = fmt::format_to_n(by_value[value].text.data(), 4, ",{}", value).size;
    return by_value;
  }();
  const size_t size_before = text.size();
  text.resize(size_before + (values.size() * sizeof(ByteField::text)));
  char* end = &text[size_before];
  for (const char value : values) {
    const ByteField& field = fields[static_cast<unsigned char>(value)];
    std::memcpy(end, field.text.data(), field.text.size());
    end += field.length;
  }
  text.resize(end - text.data());
}

/// std::count takes a byte at a time. A block of fixed size with a count of one byte goes through vectors.
uint64_t count_commas(Bytes text) {
  constexpr size_t kBlockBytes = 240;
  uint64_t commas = 0;
  for (; text.size() >= kBlockBytes; text.remove_prefix(kBlockBytes)) {
    uint8_t in_block = 0;
    for (size_t i = 0; i < kBlockBytes; ++i) in_block += text[i] == ',' ? 1 : 0;
    commas += in_block;
  }
  return commas + std::ranges::count(text, ',');
}

/// Produces a file from its start, a bounded piece at a time.
class CsvWriter {
 public:
  explicit CsvWriter(const FileContent& content)
      : columns_(content.sample_bytes()), rows_(content.samples + 1), payload_(content.payload_name) {
    if (content.encoding.compressed()) deflater_.emplace(Wrapping::kGzip, content.encoding.level);
  }

  [[nodiscard]] bool finished() const { return row_ == rows_; }

  /// The file's next bytes. With compression there may be none, although the file goes on.
  std::string next() {
    std::string text = next_text();
    if (!deflater_) return text;
    return deflater_->add(text, finished());
  }

 private:
  /// The next columns of the current row.
  std::string next_text() {
    constexpr uint64_t kColumnsAtOnce = 64 * kKiB;
    const uint64_t count = std::min(columns_ - column_, kColumnsAtOnce);
    std::string text = row_ == 0 ? headings(count) : values(count);
    column_ += count;
    if (column_ == columns_) {
      text += '\n';
      column_ = 0;
      ++row_;
    }
    return text;
  }

  [[nodiscard]] std::string headings(uint64_t count) const {
    std::string text;
    for (uint64_t column = column_; column < column_ + count; ++column) {
      const fmt::format_int digits(column);
      text += ',';
      text.append(digits.data(), digits.size());
    }
    return text;
  }

  std::string values(uint64_t count) {
    const uint64_t sample = row_ - 1;
    std::string bytes(count, 0);
    payload_.fill((sample * columns_) + column_, bytes);
    std::string text = column_ == 0 ? std::to_string(sample) : "";
    append_byte_fields(text, bytes);
    return text;
  }

  uint64_t columns_;  ///< Not counting the index column.
  uint64_t rows_;     ///< Counting the header row.
  Payload payload_;
  std::optional<Deflater> deflater_;
  uint64_t row_ = 0;  ///< The row and the column of the next value.
  uint64_t column_ = 0;
};

/// Numbers differ in width, so no offset can be computed.
FileImage encode_csv(const FileContent& content) {
  return sequential_image([content]() -> PieceSource {
    return [writer = std::make_shared<CsvWriter>(content)]() -> std::optional<std::string> {
      if (writer->finished()) return std::nullopt;
      return writer->next();
    };
  });
}

/// The decimal digits of all whole numbers below `count` together. Each number has one digit, and one more
/// for each power of ten that it reaches.
double digits_below(double count) {
  double digits = count;
  for (uint64_t power = 10; static_cast<double>(power) < count; power *= 10)
    digits += count - static_cast<double>(power);
  return digits;
}

/// The header row counts: with one sample in a file, it is the larger part.
double estimate_csv_size(const FileContent& content) {
  const auto columns = static_cast<double>(content.sample_bytes());
  const auto rows = static_cast<double>(content.samples);
  const double index_digits = digits_below(rows);
  if (content.encoding.compressed() && content.encoding.level > 0) {
    // The bytes that zlib makes of one field with its comma, measured at each level from 1 to 9: for a random
    // byte, and for a column's number in the header row.
    constexpr std::array kBytesPerValue{0.0, 1.52, 1.48, 1.43, 1.43, 1.38, 1.33, 1.31, 1.30, 1.30};
    constexpr std::array kBytesPerHeading{0.0, 2.0, 1.8, 1.72, 2.15, 2.13, 2.13, 2.13, 2.13, 2.13};
    constexpr double kGzipOverheadBytes = 60;
    const size_t level = std::min<size_t>(content.encoding.level, kBytesPerValue.size() - 1);
    const double header_bytes = columns * kBytesPerHeading.at(level);
    const double value_bytes = rows * columns * kBytesPerValue.at(level);
    const double newlines = rows;
    return kGzipOverheadBytes + header_bytes + value_bytes + newlines + index_digits;
  }
  // Each 1 below is a comma or a newline.
  constexpr double kByteValues = 256;
  const double bytes_per_value = 1 + (digits_below(kByteValues) / kByteValues);
  const double header_bytes = columns + digits_below(columns) + 1;
  const double bytes_per_row = (columns * bytes_per_value) + 1;
  return header_bytes + (rows * bytes_per_row) + index_digits;
}

/// Counts rows by their newlines. It counts fields only in the first row, and in a last row with no newline.
/// The open row is the text since the latest newline.
class CsvReader final : public WholeFileReader {
 public:
  using WholeFileReader::WholeFileReader;

  [[nodiscard]] uint64_t sample_bytes() const override {
    const uint64_t fields = first_row_commas_ + 1;
    return has_index_column() ? fields - 1 : fields;
  }

  /// Once the file has been read: its rows, without a header.
  [[nodiscard]] uint64_t samples_found() const {
    const uint64_t rows = open_row_bytes_ > 0 ? ended_rows_ + 1 : ended_rows_;
    return rows > 0 && has_header_row(rows) ? rows - 1 : rows;
  }

 private:
  /// A file that begins with a comma has a header row, and a first column that numbers the rows.
  [[nodiscard]] bool has_index_column() const { return first_char_ == ','; }

  void consume(Bytes bytes, uint64_t offset) override {
    if (offset == 0 && bytes.starts_with(kGzipFirstByte)) inflater_.emplace(Wrapping::kGzip);
    if (inflater_) {
      const bool sound = inflater_->add(bytes, [this](Bytes text) { count_rows(text); });
      if (!sound) throw damaged(request_, "it does not inflate, or does not match its checksum");
      return;
    }
    const uint64_t rows_before = ended_rows_;
    count_rows(bytes);
    if (ended_rows_ > rows_before) open_row_commas_ = 0;

    // Counting commas costs CPU, so it is done only where `is_open_row_complete` may need the count.
    if (is_generated(request_)) return;
    const uint64_t expected_rows = request_.samples_in_file + (has_index_column() ? 1 : 0);
    const bool may_be_last_row = ended_rows_ + 1 >= expected_rows;
    const bool is_last_piece = offset + bytes.size() >= size_;
    if (may_be_last_row || is_last_piece)
      open_row_commas_ += count_commas(last_bytes(bytes, open_row_bytes_));
  }

  /// Takes the next piece of the file's text.
  void count_rows(Bytes text) {
    if (text.empty()) return;
    if (last_char_ == 0) first_char_ = text.front();
    const char end_of_previous_piece = last_char_;
    last_char_ = text.back();
    if (ended_rows_ == 0) first_row_commas_ += count_commas(text.substr(0, text.find('\n')));

    for (size_t newline = text.find('\n'); newline != Bytes::npos; newline = text.find('\n')) {
      const uint64_t row_bytes = open_row_bytes_ + newline;
      // The only byte of a row of one byte may have come in the previous piece.
      const char only_char = newline == 0 ? end_of_previous_piece : text.front();
      const bool is_blank = row_bytes == 0 || (row_bytes == 1 && only_char == '\r');
      // A generated file has no blank lines, so there a blank line counts, and shows as a wrong number of
      // rows.
      if (!is_blank || is_generated(request_)) ++ended_rows_;
      open_row_bytes_ = 0;
      text.remove_prefix(newline + 1);
    }
    open_row_bytes_ += text.size();
  }

  /// Whether a last row with no newline is complete. Without gzip's checksum, a cut inside its last field
  /// cannot be seen.
  [[nodiscard]] bool is_open_row_complete() const {
    if (is_generated(request_)) return false;
    if (inflater_) return true;
    return open_row_commas_ >= first_row_commas_ && last_char_ != ',';
  }

  /// Whether the first of the file's `rows` is a header. Another program's header is told by two signs: the
  /// file has one row too many, and does not begin with a number. In the user's own files the second is
  /// enough.
  [[nodiscard]] bool has_header_row(uint64_t rows) const {
    if (has_index_column()) return true;
    const bool begins_with_number = contains("0123456789+-.", Bytes(&first_char_, 1));
    const bool may_have_header =
        request_.is_own || (!is_generated(request_) && rows == request_.samples_in_file + 1);
    return may_have_header && !begins_with_number;
  }

  void finish() override {
    if (size_ == 0) throw damaged(request_, "it is empty");
    const bool has_open_row = open_row_bytes_ > 0;
    const bool gzip_is_cut = inflater_ && !inflater_->finished();
    if (gzip_is_cut || (has_open_row && !is_open_row_complete())) throw damaged(request_, "it is cut short");
    if (!request_.is_own && samples_found() != request_.samples_in_file)
      throw wrong_sample_count(request_, samples_found(),
                               inflater_ ? Truncation::kRuledOut : Truncation::kPossible);
  }

  std::optional<Inflater> inflater_;  ///< Set for a gzipped file.
  char first_char_ = 0;               ///< The first character of the text.
  char last_char_ = 0;                ///< The latest character of the text, or 0 before any.
  uint64_t ended_rows_ = 0;           ///< Rows whose newline has been seen.
  uint64_t first_row_commas_ = 0;
  uint64_t open_row_bytes_ = 0;
  uint64_t open_row_commas_ = 0;
};

Census count_csv(const ReadRequest& request, uint64_t size) {
  const auto input = request.storage->open(request.path, Access::kWhole);
  ReadRequest whole_file = request;
  whole_file.count = 1;
  CsvReader reader(*input, whole_file);
  uint64_t samples_done = 0;
  while (samples_done == 0) samples_done = reader.advance();
  return Census::of(reader.samples_found(), size);
}

std::optional<Strings> recognize_csv(const UnknownFile& file) {
  if (!has_ending(file.path, csv_format().own_endings)) return std::nullopt;
  return Strings();
}

}  // namespace

Format csv_format() {
  return {.name = "csv",
          .compressions = {"gzip"},
          .compressed_ending = ".gz",
          .writes_text = true,
          .own_endings = {".csv", ".csv.gz", ".tsv", ".tsv.gz"},
          .usual_reader = {"reader.iterable=true", "reader.sample_shuffle=off"},
          .encode = encode_csv,
          .read = make_reader<CsvReader>,
          .estimate_size = estimate_csv_size,
          .encoder_version = deflater_version_if_compressed,
          .count = count_csv,
          .recognize = recognize_csv};
}

}  // namespace feedbench
