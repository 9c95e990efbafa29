#include "storage/read_sizes.hpp"

#include <map>
#include <utility>

#include "base/error.hpp"
#include "config/value_types.hpp"
#include "storage/forwarding.hpp"

namespace feedbench {
namespace {

/// What libraries ask of a file that Python has opened for them.
const std::map<std::string, ReadSizes>& read_presets() {
  static const std::map<std::string, ReadSizes> presets{
      {"auto", {}},
      // Pillow tells the format from the first 16 bytes, and gives its decoder the file in blocks of 64 KiB.
      {"pil", {.requests = {16, (64 * kKiB) - 16, 64 * kKiB}, .buffered = true}},
      // A stream of tarfile tells the compression from one header, and then reads records of 20 blocks.
      {"tarfile", {.requests = {512, 10240}, .buffered = true}}};
  return presets;
}

constexpr const char* kBufferedWord = "buffered";
constexpr const char* kRestWord = "rest";

uint64_t request_in(const std::string& word) {
  if (lower(word) == kRestWord) return kRestOfRange;
  if (!word.empty() && std::isalpha(static_cast<unsigned char>(word.front())) != 0)
    throw usage_error("is no known pattern",
                      "give auto, pil, tarfile, one size, or a list such as [4KiB,64KiB]");
  std::vector<uint64_t> request;
  sizes(request).store("[" + word + "]");
  if (request.size() != 1 || request[0] == 0 || request[0] > kRestOfRange)
    throw usage_error("has a size that is out of range", "give sizes from 1 byte to 1GiB");
  return request[0];
}

/// The words of a text that is one word, or a list of them.
Strings words_in_sizes(std::string_view typed) {
  Strings all;
  words(all).store(typed);
  return all;
}

class SizedInput final : public ForwardingInput {
 public:
  SizedInput(std::unique_ptr<Input> inner, const ReadSizes& sizes)
      : ForwardingInput(std::move(inner)), sequence_(sizes, ForwardingInput::block_size()) {}

  void select(uint64_t offset, uint64_t length, uint64_t /*piece_size*/) override {
    position_ = offset;
    end_ = offset + length;
    selected_size_ = 0;
  }

  Piece next() override {
    if (position_ >= end_) return {};
    const uint64_t size = sequence_.next();
    // Selecting again would give up the reads that a queue has in flight.
    if (size != selected_size_) ForwardingInput::select(position_, end_ - position_, size);
    selected_size_ = size;
    const Piece piece = ForwardingInput::next();
    position_ += piece.size();
    return piece;
  }

 private:
  ReadSequence sequence_;
  uint64_t position_ = 0;
  uint64_t end_ = 0;
  uint64_t selected_size_ = 0;  ///< The piece size of the inner Input, or 0 before it has this range.
};

}  // namespace

ReadSizes read_sizes_in(const Strings& words) {
  constexpr size_t kMostSizes = 100;
  if (words.size() == 1 && read_presets().contains(lower(words[0])))
    return read_presets().at(lower(words[0]));
  if (words.size() > kMostSizes) throw usage_error("has more than 100 sizes", "the last one repeats");
  ReadSizes sizes{.buffered = words.size() > 1 && lower(words[0]) == kBufferedWord};
  for (const std::string& word : std::span(words).subspan(sizes.buffered ? 1 : 0))
    sizes.requests.push_back(request_in(word));
  return sizes;
}

Strings words_of(const ReadSizes& sizes) {
  for (const auto& [name, preset] : read_presets()) {
    if (sizes == preset) return {name};
  }
  Strings words;
  if (sizes.buffered) words.emplace_back(kBufferedWord);
  for (const uint64_t bytes : sizes.requests)
    words.push_back(bytes == kRestOfRange ? kRestWord : std::to_string(bytes));
  return words;
}

ValueType read_sizes(ReadSizes& field) {
  const auto spell = [](std::string_view typed) {
    const Strings words = words_of(read_sizes_in(words_in_sizes(typed)));
    if (read_presets().contains(words[0])) return CanonicalValue{.text = words[0]};
    return CanonicalValue{
        .type = CanonicalValue::Type::kList, .text = "[" + join(words, ", ") + "]", .items = words};
  };
  const auto store = [&field](std::string_view typed) { field = read_sizes_in(words_in_sizes(typed)); };
  return {.spell = spell, .store = store};
}

uint64_t ReadSequence::next() {
  if (!sizes_.buffered) return next_request();
  // Python serves a request from its buffer as far as it can, and reads the whole blocks of the rest
  // directly. For a last part of a block it fills the buffer.
  while (missing_ == 0) {
    const uint64_t request = next_request();
    // A request that repeats is served many times at once, since it may be a byte of a block of megabytes.
    if (turn_ + 1 == sizes_.requests.size() && request == sizes_.requests.back()) in_buffer_ %= request;
    const uint64_t served = std::min(request, in_buffer_);
    in_buffer_ -= served;
    missing_ = request - served;
  }
  const uint64_t whole_blocks = missing_ / block_size_ * block_size_;
  if (whole_blocks > 0) {
    missing_ -= whole_blocks;
    return whole_blocks;
  }
  in_buffer_ = block_size_ - missing_;
  missing_ = 0;
  return block_size_;
}

uint64_t ReadSequence::next_request() {
  const uint64_t request = sizes_.requests[turn_];
  if (turn_ + 1 < sizes_.requests.size()) ++turn_;
  return request;
}

std::unique_ptr<Input> with_read_sizes(std::unique_ptr<Input> input, const ReadSizes& sizes) {
  if (!sizes.is_set()) return input;
  return std::make_unique<SizedInput>(std::move(input), sizes);
}

}  // namespace feedbench
