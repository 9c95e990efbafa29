// Token files. FILE.bin is a bare array of tokens. A sample is a window of the sequence length and one more
// token, the last target, which is also the first token of the next window.
//
// Megatron keeps an index beside the array, FILE.idx, whose integers are little-endian:
//
//      bytes  field
//          9  "MMIDIDX" and two zero bytes
//          8  the version, 1
//          1  the type of a token
//          8  S, the number of sequences
//          8  D, the number of documents and one more
//      4 × S  each sequence's length in tokens
//      8 × S  each sequence's offset in bytes
//      8 × D  the sequence at which each document starts, and then S
//
// Windows run across documents, so the index only gives the type, and shows whether the array is whole. A
// generated file has one document for each window.

#include <fmt/format.h>

#include <array>

#include "base/advice.hpp"
#include "base/elements.hpp"
#include "config/value_types.hpp"
#include "file_images.hpp"
#include "formats.hpp"
#include "readers.hpp"

namespace feedbench {
namespace {

constexpr Bytes kTokenIndexMagic{"MMIDIDX\0\0", 9};
constexpr uint64_t kIndexVersionAt = 9;
constexpr uint64_t kTokenTypeAt = 17;
constexpr uint64_t kSequencesAt = 18;
constexpr uint64_t kDocumentsAt = 26;
constexpr uint64_t kTokenIndexHeaderSize = 34;

/// NumPy's names for the types of an index, by their code. An empty one is no type of tokens.
constexpr std::array<std::string_view, 9> kTokenTypeByCode{"",      "uint8", "int8", "int16", "int32",
                                                           "int64", "",      "",     "uint16"};

// The names in the options, and so in manifests.
constexpr const char* kSequenceOption = "sequence_length";
constexpr const char* kTokenTypeOption = "token_type";
constexpr uint64_t kUsualSequenceLength = 2048;
constexpr const char* kUsualTokenType = "uint16";

struct TokenSettings {
  uint64_t sequence_length = kUsualSequenceLength;
  std::string type = kUsualTokenType;

  // clang-format off
  Keys keys() {
    return {
      {"dataset.sequence_length", "2048", "tokens: a sample is this many tokens, and one more", whole(sequence_length, 1, 1e8)},
      {"dataset.token_type", kUsualTokenType, "tokens: the NumPy type of a token, uint8, int8, uint16, int16, uint32, int32 or int64",
       choice(type, {"uint8", "int8", "uint16", "int16", "uint32", "int32", "int64"})},
    };
  }
  // clang-format on

  static TokenSettings of(const FormatOptions& options) {
    return {
        .sequence_length = std::max<uint64_t>(option_or(options, kSequenceOption, kUsualSequenceLength), 1),
        .type = option_or<std::string>(options, kTokenTypeOption, kUsualTokenType)};
  }
  static TokenSettings of(const ReadRequest& request) {
    return request.options == nullptr ? TokenSettings() : of(*request.options);
  }

  [[nodiscard]] uint64_t token_bytes() const { return element_type(type).bytes; }
  /// The bytes from the start of one window to that of the next.
  [[nodiscard]] uint64_t stride() const { return sequence_length * token_bytes(); }
  [[nodiscard]] uint64_t window_bytes() const { return stride() + token_bytes(); }
  /// The whole windows in a file of that many bytes.
  [[nodiscard]] uint64_t windows_in(uint64_t size) const {
    return size < token_bytes() ? 0 : (size - token_bytes()) / stride();
  }
};

FormatChoices choose_token_options(const Values& values, const Encoding& /*encoding*/,
                                   double /*record_length*/) {
  const auto settings = values.get<TokenSettings>();
  const FormatOptions options{{kSequenceOption, settings.sequence_length}, {kTokenTypeOption, settings.type}};
  return {.options = options, .read_options = options, .record_length = settings.window_bytes()};
}

Strings keys_of_tokens(const TokenSettings& settings) {
  return {fmt::format("dataset.sequence_length={}", settings.sequence_length),
          "dataset.token_type=" + settings.type};
}

FileImage encode_tokens(const FileContent& content) {
  const TokenSettings settings = TokenSettings::of(content.encoding.options);
  return plain_image(content, (content.samples * settings.stride()) + settings.token_bytes());
}

FileImage encode_token_index(const FileContent& content) {
  const TokenSettings settings = TokenSettings::of(content.encoding.options);
  const uint64_t sequences = content.samples;
  // Megatron has no code for uint32, whose tokens it reads as int32.
  const std::string type = settings.type == "uint32" ? "int32" : settings.type;
  std::string header(kTokenIndexMagic);
  append<uint64_t>(header, 1);
  append<uint8_t>(header, std::ranges::find(kTokenTypeByCode, type) - kTokenTypeByCode.begin());
  append<uint64_t>(header, sequences);
  append<uint64_t>(header, sequences + 1);
  const uint64_t offsets_start = header.size() + (sequences * sizeof(int32_t));
  const uint64_t size = offsets_start + (((2 * sequences) + 1) * sizeof(int64_t));
  return image_in_parts(size, [=, stride = settings.stride()](uint64_t offset, Buffer out) {
    if (offset < header.size()) return copy_from(header, offset, out);
    std::string entry;
    if (offset < offsets_start) {
      const bool is_last = offset >= offsets_start - sizeof(int32_t);
      append<uint32_t>(entry, settings.sequence_length + (is_last ? 1 : 0));
      return copy_from(entry, (offset - header.size()) % sizeof(int32_t), out);
    }
    const uint64_t number = (offset - offsets_start) / sizeof(int64_t);
    append<uint64_t>(entry, number < sequences ? number * stride : number - sequences);
    return copy_from(entry, (offset - offsets_start) % sizeof(int64_t), out);
  });
}

Companion token_index() { return {.suffix = ".idx", .encode = encode_token_index, .replaces_ending = true}; }

/// Checks the index beside an array of `size` bytes, and returns the type that it gives. Nothing for a bare
/// array.
std::optional<std::string> type_in_index(const ReadRequest& array, uint64_t size) {
  ReadRequest request = array;
  request.path = token_index().path_beside(array.path);
  if (request.path == array.path || !request.storage->size(request.path)) return std::nullopt;
  const auto index = open_to_count(request);
  const std::string header = read_range(*index, 0, std::min(index->size(), kTokenIndexHeaderSize));
  // Other programs keep indexes of their own under that name.
  if (!header.starts_with(kTokenIndexMagic)) return std::nullopt;
  if (header.size() < kTokenIndexHeaderSize)
    throw damaged(request, fmt::format("it is cut short at byte {}, inside its header", header.size()));
  const auto code = load<uint8_t>(header, kTokenTypeAt);
  if (load<uint64_t>(header, kIndexVersionAt) != 1) throw unsupported(request, "its version is not 1");
  if (code >= kTokenTypeByCode.size() || kTokenTypeByCode.at(code).empty())
    throw unsupported(request,
                      fmt::format("its type, {} at byte {}, is none of whole numbers", code, kTokenTypeAt));
  std::string type(kTokenTypeByCode.at(code));

  const auto sequences = load<uint64_t>(header, kSequencesAt);
  const auto documents = load<uint64_t>(header, kDocumentsAt);
  const uint64_t offsets_start = kTokenIndexHeaderSize + (sequences * sizeof(int32_t));
  const uint64_t offsets_end = offsets_start + (sequences * sizeof(int64_t));
  if (std::max(sequences, documents) > index->size() / sizeof(int64_t) ||
      offsets_end + (documents * sizeof(int64_t)) > index->size()) {
    throw damaged(request, fmt::format("it is cut short at byte {}, or its counts at byte {} are wrong",
                                       index->size(), kSequencesAt));
  }
  if (sequences == 0) return type;
  const uint64_t last_length =
      load<uint32_t>(read_range(*index, offsets_start - sizeof(int32_t), sizeof(int32_t)));
  const auto last_offset = load<uint64_t>(read_range(*index, offsets_end - sizeof(int64_t), sizeof(int64_t)));
  if (last_offset > size || last_length * element_type(type).bytes > size - last_offset) {
    throw damaged(array,
                  fmt::format("it is cut short at byte {}: its index has a sequence of {} tokens at byte {}",
                              size, last_length, last_offset));
  }
  return type;
}

Census count_windows(const ReadRequest& request, uint64_t size) {
  const TokenSettings settings = TokenSettings::of(request);
  const std::string type = type_in_index(request, size).value_or(settings.type);
  if (element_type(type).bytes != settings.token_bytes()) {
    throw usage_error(fmt::format("the index of {} says that its tokens are {}, but this run says {}",
                                  request.path, type, settings.type),
                      "pass " + as_overrides({"dataset.token_type=" + type}));
  }
  if (size % settings.token_bytes() != 0)
    throw damaged(request,
                  fmt::format("it ends at byte {}, inside a token of the type {}", size, settings.type));
  const uint64_t windows = settings.windows_in(size);
  return Census::of(windows, windows * settings.window_bytes());
}

/// Reads each window by itself.
class WindowReader final : public SampleReader {
 public:
  WindowReader(Input& input, const ReadRequest& request) : input_(input) {
    const TokenSettings settings = TokenSettings::of(request);
    const uint64_t windows = settings.windows_in(input.size());
    if (windows != request.samples_in_file) throw wrong_sample_count(request, windows, Truncation::kPossible);
    stride_ = settings.stride();
    window_bytes_ = settings.window_bytes();
    start_ = request.first * stride_;
  }

  uint64_t advance() override {
    constexpr uint64_t kLargestWindowRead = 4 * kMiB;
    if (in_window_ == 0) input_.select(start_ + (samples_done_ * stride_), window_bytes_, kLargestWindowRead);
    in_window_ += input_.next().size();
    if (in_window_ == window_bytes_) {
      in_window_ = 0;
      ++samples_done_;
    }
    return samples_done_;
  }

 private:
  Input& input_;
  uint64_t stride_ = 0;
  uint64_t window_bytes_ = 0;
  uint64_t start_ = 0;  ///< Of the first requested window.
  uint64_t in_window_ = 0;
  uint64_t samples_done_ = 0;
};

/// A bare array shows nothing, so any FILE.bin passes that could hold two usual windows.
std::optional<Strings> recognize_tokens(const UnknownFile& file) {
  constexpr uint64_t kFewestWindows = 16;
  if (!has_ending(file.path, {".bin"})) return std::nullopt;
  const std::optional<std::string> type =
      type_in_index({.path = file.path, .storage = file.storage, .is_own = true}, file.size);
  TokenSettings settings{.type = type.value_or(kUsualTokenType)};
  if (!type && (settings.windows_in(file.size) < 2 || file.size % settings.token_bytes() != 0))
    return std::nullopt;
  while (settings.sequence_length > 1 && settings.windows_in(file.size) < kFewestWindows)
    settings.sequence_length /= 2;
  return keys_of_tokens(settings);
}

}  // namespace

Format tokens_format() {
  return {.name = "tokens",
          .keys = keys_of<TokenSettings>(),
          .cost = Format::Cost::kRanges,
          .cuts_samples_when_read = true,
          .ending = "bin",
          .own_endings = {".bin"},
          .usual_reader = {"reader.access=mmap", "reader.read_type=memory"},
          .guess =
              "the files are taken for tokens, of the type uint16 unless an index says otherwise; set "
              "dataset.sequence_length and dataset.token_type to your job's, or describe other data with -p "
              "dataset.format=raw",
          .companions = {token_index()},
          .encode = encode_tokens,
          .read = make_reader<WindowReader>,
          .choose = choose_token_options,
          .count = count_windows,
          .recognize = recognize_tokens,
          .keys_for = [](const Encoding& encoding) {
            return keys_of_tokens(TokenSettings::of(encoding.options));
          }};
}

}  // namespace feedbench
