#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "npz.hpp"
#include "zip.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kHeadSize = 4 * kKiB;
constexpr uint64_t kTailSize = 512;
constexpr uint64_t kLargestDirectory = kMiB;
constexpr uint64_t kPieceSize = 256 * kKiB;
constexpr uint64_t kNpyHeaderSize = 256;

/// Follows the bytes of one member: inflates them if need be, and checks their length and CRC.
class MemberCheck {
 public:
  MemberCheck(ZipEntry entry, const ReadRequest& request) : entry_(std::move(entry)), request_(request) {
    if (!entry_.deflated) return;
    inflater_ = std::make_unique<Inflater>();
    isal_inflate_init(&inflater_->state);
  }

  void add(Bytes stored) {
    if (!inflater_) return add_plain(stored);
    inflate_state& state = inflater_->state;
    state.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(stored.data()));
    state.avail_in = static_cast<uint32_t>(stored.size());
    do {
      state.next_out = reinterpret_cast<uint8_t*>(inflater_->out.data());
      state.avail_out = static_cast<uint32_t>(inflater_->out.size());
      if (isal_inflate(&state) != ISAL_DECOMP_OK || size_ > entry_.size) throw fault("does not inflate");
      add_plain({inflater_->out.data(), inflater_->out.size() - state.avail_out});
    } while (state.block_state != ISAL_BLOCK_FINISH && (state.avail_in > 0 || state.avail_out == 0));
  }

  /// Returns the member's first bytes.
  [[nodiscard]] const std::string& finish() const {
    if (size_ != entry_.size) throw fault("does not have the length that the ZIP directory gives");
    if (request_.checksums && crc_ != entry_.crc) throw fault("does not match its checksum");
    return start_;
  }

 private:
  struct Inflater {
    inflate_state state;
    std::array<char, 64 * kKiB> out;
  };

  void add_plain(Bytes bytes) {
    start_ += bytes.substr(0, kNpyHeaderSize - start_.size());
    size_ += bytes.size();
    if (request_.checksums) crc_ = crc32(crc_, bytes);
  }

  [[nodiscard]] Error fault(const char* what) const {
    return damaged(request_.path, entry_.name + " " + what);
  }

  ZipEntry entry_;
  const ReadRequest& request_;
  std::unique_ptr<Inflater> inflater_;
  std::string start_;
  uint64_t size_ = 0;
  uint32_t crc_ = 0;
};

/// Reads as NumPy does: the first 4 KiB, the directory at the end, then the array from its start. That order
/// decides the kernel's read-ahead. Any sample costs the whole array.
class Reader final : public SampleReader {
 public:
  Reader(Input& input, ReadRequest request) : input_(input), request_(std::move(request)) {
    if (input_.size() == 0) throw damaged(request_.path, "it is empty");
    const std::string head = read_range(input_, 0, std::min(kHeadSize, input_.size()));
    const ZipEntry array = find_array();
    header_left_ = parse_zip_local_header(
        array.offset == 0
            ? head
            : read_range(input_, array.offset, std::min(kHeadSize, input_.size() - array.offset)),
        array, request_.path);
    left_ = header_left_ + array.stored_size;
    if (left_ > input_.size() - array.offset) throw damaged(request_.path, "x.npy runs past its end");
    input_.select(array.offset, left_, kPieceSize);
    check_ = std::make_unique<MemberCheck>(array, request_);
  }

  uint64_t advance() override {
    const Bytes bytes = input_.next().bytes;
    const uint64_t skipped = std::min<uint64_t>(header_left_, bytes.size());
    header_left_ -= skipped;
    left_ -= bytes.size();
    check_->add(bytes.substr(skipped));
    if (left_ > 0) return 0;
    check_shape(check_->finish());
    return request_.count;
  }

 private:
  ZipEntry find_array() {
    std::vector<ZipEntry> entries;
    std::string tail;
    uint64_t from = 0;
    for (uint64_t wanted = input_.size() - std::min(kTailSize, input_.size()); entries.empty();) {
      if (input_.size() - wanted > kLargestDirectory)
        throw damaged(request_.path, "its ZIP directory is too large");
      from = wanted;
      tail = read_range(input_, from, input_.size() - from);
      entries = parse_zip_directory(tail, from, request_.path, wanted);
    }
    for (const ZipEntry& entry : entries) {
      // The labels are never read for their own sake, but they often come along with the directory.
      if (entry.offset >= from && entry.name != "x.npy")
        check_member(Bytes(tail).substr(entry.offset - from), entry);
    }
    const auto array = std::ranges::find(entries, "x.npy", &ZipEntry::name);
    if (array == entries.end()) throw damaged(request_.path, "it holds no x.npy");
    return *array;
  }

  void check_member(Bytes bytes, const ZipEntry& entry) const {
    const uint64_t header =
        std::min<uint64_t>(parse_zip_local_header(bytes, entry, request_.path), bytes.size());
    MemberCheck check(entry, request_);
    check.add(bytes.substr(header, entry.stored_size));
    static_cast<void>(check.finish());
  }

  void check_shape(Bytes header) const {
    const size_t open = header.find('(');
    const size_t close = header.find(')', open);
    if (!header.starts_with(kNpyMagic) || close == Bytes::npos)
      throw damaged(request_.path, "x.npy is no NumPy array");
    const Strings shape = split(header.substr(open + 1, close - open - 1), ", ");
    const uint64_t samples = shape.size() < 3 ? 1 : parse_digits(shape.back()).value_or(0);
    if (samples != request_.samples_in_file) throw wrong_sample_count(request_, samples);
  }

  Input& input_;
  ReadRequest request_;
  std::unique_ptr<MemberCheck> check_;
  uint64_t header_left_ = 0;
  uint64_t left_ = 0;
};

std::unique_ptr<SampleReader> read(Input& input, const ReadRequest& request) {
  return std::make_unique<Reader>(input, request);
}

}  // namespace

const Format kNpz{"npz", encode_npz, read};

}  // namespace feedbench
