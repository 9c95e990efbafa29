// Reads NPZ files, whose layout is in npz.hpp. There are two readers, since real loaders have two I/O
// patterns: NumPy seeks within the file, and other loaders fetch the whole file from start to end.

#include <algorithm>
#include <optional>

#include "base/advice.hpp"
#include "compression.hpp"
#include "formats.hpp"
#include "formats/crc.hpp"
#include "npy.hpp"
#include "npz.hpp"
#include "readers.hpp"
#include "zip.hpp"

namespace feedbench {
namespace {

/// Bytes at the start of a file or a member in which its headers are looked for.
constexpr uint64_t kHeadSize = 4 * kKiB;
/// Bytes at the end of a file in which the directory is looked for first.
constexpr uint64_t kFirstTailSize = 512;
/// Bytes at the end of a file that a reader in one pass keeps for the directory.
constexpr uint64_t kKeptTailSize = 4 * kKiB;
/// The most bytes that are read for a directory.
constexpr uint64_t kLargestDirectory = kMiB;

/// Takes the data of one member piece by piece, inflates it if need be, and then checks it against its entry.
class MemberChecker {
 public:
  /// `request` must outlive this object.
  MemberChecker(bool deflated, const ReadRequest& request) : request_(request) {
    if (deflated) inflater_.emplace(Wrapping::kNone);
  }

  /// Takes the next bytes of the member's data, as they are stored. Bytes after the end of a deflate stream
  /// are ignored.
  void add(Bytes stored) {
    if (!inflater_) {
      add_plain(stored);
      return;
    }
    if (inflater_->finished()) return;
    const bool sound = inflater_->add(stored, [this](Bytes plain) { add_plain(plain); });
    if (!sound) throw damaged(request_, "an array does not inflate");
  }

  /// After the last piece: throws unless the data has the size and the CRC of its entry.
  void check_against(const ZipEntry& entry) const {
    if (plain_size_ != entry.size)
      throw damaged(request_, entry.name + " does not have the length that the ZIP directory gives");
    if (request_.checksums && crc_ != entry.crc)
      throw damaged(request_, entry.name + " does not match its checksum");
  }

  /// After the last piece: throws unless the data matches its entry, and is an array of the expected samples.
  void check_as_samples(const ZipEntry& entry) const {
    check_against(entry);
    if (!entry.name.ends_with(".npy")) throw unsupported(request_, "its largest member is no NumPy array");
    check_npy(array_header(), plain_size_, request_);
  }

  /// The header of the array, if the data so far has a whole one.
  [[nodiscard]] std::optional<NpyHeader> array_header() const { return parse_npy_header(npy_header_); }

 private:
  void add_plain(Bytes bytes) {
    keep_npy_header(npy_header_, bytes);
    plain_size_ += bytes.size();
    if (request_.checksums) crc_ = crc32(crc_, bytes);
  }

  const ReadRequest& request_;
  std::optional<Inflater> inflater_;
  std::string npy_header_;
  uint64_t plain_size_ = 0;  ///< Bytes so far, after inflating.
  uint32_t crc_ = 0;
};

/// The member that holds the samples. There must be at least one entry.
const ZipEntry& choose_samples_member(const std::vector<ZipEntry>& entries, const ReadRequest& request) {
  const auto named = std::ranges::find(entries, kSamplesMember, &ZipEntry::name);
  if (named != entries.end()) return *named;
  if (is_generated(request)) throw damaged(request, "it holds no x.npy");
  // Both sizes count, so that damage to one of them cannot hide the member.
  const auto size_of = [](const ZipEntry& entry) { return std::max(entry.size, entry.stored_size); };
  return *std::ranges::max_element(entries, {}, size_of);
}

/// Checks a member that is in memory. `bytes` begins with its local header.
void check_member(Bytes bytes, const ZipEntry& entry, const ReadRequest& request) {
  const uint64_t header_length = check_zip_local_header(bytes, entry, request.path);
  MemberChecker checker(entry.is_deflated(), request);
  checker.add(without_first(bytes, header_length).substr(0, entry.stored_size));
  checker.check_against(entry);
}

/// Returns the file from an offset to its end.
using TailReader = std::function<std::string(uint64_t offset)>;

/// Reads the directory of a file of `size` bytes, and returns the entries of the members that a job reads.
/// The first holds the samples. A job reads the other arrays of the user's own file too, such as an image's
/// mask.
std::vector<ZipEntry> find_members_to_read(uint64_t size, const TailReader& read_tail,
                                           const ReadRequest& request) {
  if (size == 0) throw damaged(request, "it is empty");
  // The first tail is a guess. If the directory starts before it, the end record says where.
  ZipDirectory directory{.offset = size - std::min(kFirstTailSize, size)};
  std::string tail;
  uint64_t tail_offset = 0;
  while (directory.entries.empty()) {
    tail_offset = directory.offset;
    if (size - tail_offset > kLargestDirectory)
      throw unsupported(request, "its ZIP directory is above 1 MiB");
    tail = read_tail(tail_offset);
    directory = parse_zip_directory(tail, tail_offset, request.path);
  }
  if (std::ranges::count(directory.entries, ZipMethod::kOther, &ZipEntry::method) > 0)
    throw unsupported(request, "it is compressed with another method than deflate");

  const ZipEntry& samples = choose_samples_member(directory.entries, request);
  std::vector<ZipEntry> to_read{samples};
  for (const ZipEntry& entry : directory.entries) {
    if (&entry == &samples) continue;
    if (entry.offset >= tail_offset) {
      check_member(Bytes(tail).substr(entry.offset - tail_offset), entry, request);
    } else if (request.is_own) {
      to_read.push_back(entry);
    }
  }
  return to_read;
}

/// Reads as NumPy does: the first 4 KiB, the directory at the end, and then each wanted member from its
/// start. That order decides the kernel's read-ahead.
class SeekingNpzReader final : public SampleReader {
 public:
  SeekingNpzReader(Input& input, ReadRequest request) : input_(input), request_(std::move(request)) {
    const uint64_t size = input_.size();
    const std::string head = read_head(0);
    const auto read_tail = [&](uint64_t offset) { return read_range(input_, offset, size - offset); };
    members_ = find_members_to_read(size, read_tail, request_);
    begin_member(member().offset == 0 ? head : read_head(member().offset));
  }

  uint64_t advance() override {
    const Bytes bytes = input_.next().bytes;
    const uint64_t header_bytes = std::min<uint64_t>(header_left_, bytes.size());
    header_left_ -= header_bytes;
    member_left_ -= bytes.size();
    checker_->add(bytes.substr(header_bytes));
    if (member_left_ > 0) return 0;
    if (members_done_ == 0) {
      checker_->check_as_samples(member());
    } else {
      checker_->check_against(member());
    }
    ++members_done_;
    if (members_done_ == members_.size()) return request_.count;
    begin_member(read_head(member().offset));
    return 0;
  }

 private:
  [[nodiscard]] const ZipEntry& member() const { return members_[members_done_]; }

  std::string read_head(uint64_t offset) {
    return read_range(input_, offset, std::min(kHeadSize, input_.size() - offset));
  }

  /// Selects the bytes of `member()`, which begin with `head`.
  void begin_member(Bytes head) {
    header_left_ = check_zip_local_header(head, member(), request_.path);
    member_left_ = header_left_ + member().stored_size;
    if (member_left_ > input_.size() - member().offset)
      throw damaged(request_, member().name + " runs past its end");
    input_.select(member().offset, member_left_, kDefaultReadSize);
    checker_ = std::make_unique<MemberChecker>(member().is_deflated(), request_);
  }

  Input& input_;
  ReadRequest request_;
  std::vector<ZipEntry> members_;  ///< As `find_members_to_read` gives them.
  size_t members_done_ = 0;
  // These are of the member that is being read.
  std::unique_ptr<MemberChecker> checker_;
  uint64_t header_left_ = 0;  ///< Bytes of its local header that are still to be read.
  uint64_t member_left_ = 0;  ///< Bytes of its local header and its data that are still to be read.
};

/// Reads the file once, from start to end. The directory comes last, so this reader checks the first member
/// on the assumption that it holds the samples, and the directory must then confirm that.
class OnePassNpzReader final : public WholeFileReader {
 public:
  using WholeFileReader::WholeFileReader;

 private:
  void consume(Bytes bytes, uint64_t offset) override {
    keep_tail(bytes, offset);
    if (!checker_) begin_first_member(bytes, offset);
    if (checker_) feed_checker(bytes, offset);
  }

  /// Keeps the part of a piece that lies in the file's last `kKeptTailSize` bytes.
  void keep_tail(Bytes bytes, uint64_t offset) {
    const uint64_t tail_offset = size_ - std::min(size_, kKeptTailSize);
    const uint64_t bytes_before_tail = tail_offset - std::min(tail_offset, offset);
    tail_ += without_first(bytes, bytes_before_tail);
  }

  /// Collects the file's head. Once that is complete and begins with a local header, it makes the checker,
  /// and gives it the pieces that came before this one.
  void begin_first_member(Bytes bytes, uint64_t offset) {
    keep_start(head_, bytes, kHeadSize);
    if (head_.size() < std::min(kHeadSize, size_)) return;
    const std::optional<ZipLocalHeader> header = parse_zip_local_header(head_);
    if (!header) return;
    first_member_ = *header;
    if (header->sizes_follow_data && !header->deflated)
      first_member_.stored_size = npy_size_at(header->length);
    checker_ = std::make_unique<MemberChecker>(header->deflated, request_);
    feed_checker(Bytes(head_).substr(0, offset), 0);
  }

  /// The bytes of the NPY file at `offset` according to its own header, or 0 if the file's head does not
  /// tell.
  [[nodiscard]] uint64_t npy_size_at(uint64_t offset) const {
    const auto header = parse_npy_header(without_first(head_, offset));
    if (!header || header->pickled) return 0;
    return static_cast<uint64_t>(std::min(header->file_size, static_cast<double>(size_)));
  }

  /// Gives the checker the part of a piece that is the first member's data.
  void feed_checker(Bytes bytes, uint64_t offset) {
    const uint64_t header_left = first_member_.length - std::min(first_member_.length, offset);
    Bytes data = without_first(bytes, header_left);
    // A deflate stream marks its own end.
    if (!first_member_.deflated) data = data.substr(0, first_member_.stored_size - bytes_fed_);
    bytes_fed_ += data.size();
    checker_->add(data);
  }

  /// Throws for a file that one pass cannot check. Reading it again as NumPy does tells whether it is
  /// damaged, or sound and only unsupported.
  [[noreturn]] void refuse_one_pass(std::string_view reason) const {
    SeekingNpzReader reader(input_, request_);
    uint64_t samples_done = 0;
    while (samples_done == 0) samples_done = reader.advance();
    throw unsupported(
        request_, reason,
        "pass " + as_overrides({"reader.loader_version=v2.0"}) + ", which reads it as NumPy does");
  }

  void finish() override {
    const auto kept_tail = [&](uint64_t offset) {
      const uint64_t length = size_ - offset;
      if (length <= tail_.size()) return std::string(last_bytes(tail_, length));
      if (!request_.is_own) refuse_one_pass("its ZIP directory is above 4 KiB");
      return read_range(input_, offset, length);
    };
    const ZipEntry member = find_members_to_read(size_, kept_tail, request_).front();
    // The user's own file has been read whole, which is the load. `verify` checks it as NumPy reads it.
    if (request_.is_own && (member.offset != 0 || bytes_fed_ == 0)) return;
    if (!checker_ || member.offset != 0) refuse_one_pass(member.name + " is not its first member");
    check_zip_local_header(head_, member, request_.path);
    if (bytes_fed_ == 0) refuse_one_pass("its start does not give the length of " + member.name);
    checker_->check_as_samples(member);
  }

  std::string head_;                        ///< The file's first `kHeadSize` bytes.
  std::string tail_;                        ///< The file's last `kKeptTailSize` bytes.
  std::unique_ptr<MemberChecker> checker_;  ///< Null until the first member's local header has been parsed.
  ZipLocalHeader first_member_;             ///< Valid once there is a checker.
  uint64_t bytes_fed_ = 0;                  ///< Bytes that the checker has been given.
};

std::unique_ptr<SampleReader> read_npz(Input& input, const ReadRequest& request) {
  if (request.whole_piece > 0) return make_reader<OnePassNpzReader>(input, request);
  return make_reader<SeekingNpzReader>(input, request);
}

Census count_npz(const ReadRequest& request, uint64_t size) {
  const auto input = open_to_count(request);
  const auto read_tail = [&](uint64_t offset) { return read_range(*input, offset, input->size() - offset); };
  const ZipEntry member = find_members_to_read(input->size(), read_tail, request).front();
  const std::string start =
      read_range(*input, member.offset, std::min(kCountedNpyStart, input->size() - member.offset));
  MemberChecker checker(member.is_deflated(), request);
  checker.add(without_first(start, check_zip_local_header(start, member, request.path)));
  return count_rows(checker.array_header(), size, request);
}

std::optional<Strings> recognize_npz(const UnknownFile& file) {
  const std::optional<ZipLocalHeader> header = parse_zip_local_header(file.start);
  if (!header || !contains(Bytes(file.start).substr(0, header->length), ".npy")) return std::nullopt;
  return header->deflated ? Strings{"dataset.compression=zip"} : Strings();
}

}  // namespace

Format npz_format() {
  return {.name = "npz",
          .compressions = {"zip"},
          .rows_may_be_samples = true,
          .own_endings = {".npz"},
          .encode = encode_npz,
          .read = read_npz,
          .count = count_npz,
          .recognize = recognize_npz};
}

}  // namespace feedbench
