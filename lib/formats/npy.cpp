#include "npy.hpp"

#include <fmt/ranges.h>

#include "base/elements.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr Bytes kMagic = "\x93NUMPY";
constexpr uint64_t kFixedSize = 10;

/// The text between `open` and `close` that follows `key`.
Bytes value_of(Bytes header, Bytes key, char open, char close) {
  const size_t at = header.find(key);
  const size_t from = at == Bytes::npos ? at : header.find(open, at + key.size());
  const size_t to = from == Bytes::npos ? from : header.find(close, from + 1);
  return to == Bytes::npos ? "" : header.substr(from + 1, to - from - 1);
}

class Reader final : public WholeFileReader {
 public:
  using WholeFileReader::WholeFileReader;

 private:
  void consume(Bytes bytes, uint64_t /*offset*/) override { keep_start(start_, bytes, kLongestNpyHeader); }
  void finish() override { check_npy(start_, size_, request_); }

  std::string start_;
};

}  // namespace

std::string npy_header(std::string_view type, const Dims& shape) {
  constexpr uint64_t kAlign = 64;
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", type,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  text.resize((divide_up(kFixedSize + text.size() + 1, kAlign) * kAlign) - kFixedSize - 1, ' ');
  std::string header(kMagic);
  append<uint16_t>(header, 1);
  append(header, static_cast<uint16_t>(text.size() + 1));
  return header + text + "\n";
}

std::string npy_header(const FileContent& content) {
  const ElementType type = element_type(content.encoding.element_type);
  Dims shape = content.dims();
  shape.push_back(content.samples);
  return npy_header(fmt::format("{}{}{}", type.bytes == 1 ? '|' : '<', type.kind, type.bytes), shape);
}

void check_npy(Bytes start, uint64_t size, const ReadRequest& request) {
  if (size == 0) throw damaged(request.path, "it is empty");
  const Bytes type = value_of(start, "'descr'", '\'', '\'');
  const Strings shape = split(value_of(start, "'shape'", '(', ')'), ", ");
  if (start.size() < kFixedSize + 2 || !start.starts_with(kMagic) || type.size() < 3 || shape.empty()) {
    throw damaged(request.path, "its array is cut short, or has no NumPy header");
  }
  const double header = start[kMagic.size()] == 1 ? kFixedSize + load<uint16_t>(start, 8)
                                                  : kFixedSize + 2 + load<uint32_t>(start, 8);
  auto bytes = static_cast<double>(parse_digits(type.substr(2)).value_or(0));
  for (const auto& length : shape) bytes *= static_cast<double>(parse_digits(length).value_or(0));
  if (header + bytes != static_cast<double>(size)) {
    throw damaged(
        request.path,
        fmt::format("it is cut short, or its header is wrong: the array has {} bytes, and should have {:.0f}",
                    size, header + bytes));
  }
  const uint64_t last = parse_digits(shape.back()).value_or(0);
  const uint64_t samples = shape.size() < 3 && last != request.samples_in_file ? 1 : last;
  if (samples != request.samples_in_file) throw wrong_sample_count(request, samples);
}

Format npy_format() {
  return {.name = "npy",
          .encode = [](const FileContent& content) { return payload_image(content, npy_header(content)); },
          .read = make_reader<Reader>};
}

}  // namespace feedbench
