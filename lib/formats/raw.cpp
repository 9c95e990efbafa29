// Any file as one sample, with nothing to check.

#include "formats.hpp"

namespace feedbench {
namespace {

class Reader final : public WholeFileReader {
 public:
  using WholeFileReader::WholeFileReader;

 private:
  void consume(Bytes /*bytes*/, uint64_t /*offset*/) override {}
  void finish() override {}
};

}  // namespace

const Format kRaw{"raw", [](const FileContent& content) { return payload_image(content); },
                  make_reader<Reader>};

}  // namespace feedbench
