#include "config/value_types.hpp"
#include "toy.hpp"

namespace toy {
namespace {

using namespace feedbench;

constexpr const char* kUsualLabel = "toy";

struct LabelSettings {
  std::string label;

  Keys keys() { return {{"dataset.label", kUsualLabel, "The first line of each file", text(label)}}; }
};

FormatChoices choose_label(const Values& values, const Encoding& /*encoding*/, double /*record_length*/) {
  const std::string label = values.get<LabelSettings>().label;
  return label == kUsualLabel ? FormatChoices() : FormatChoices{.options = {{"label", label}}};
}

std::string header_of(const Encoding& encoding) {
  return encoding.option<std::string>("label", kUsualLabel) + "\n";
}

/// Reads the whole file at once, and checks the label where a manifest has told it.
class LabelledReader final : public SampleReader {
 public:
  LabelledReader(Input& input, ReadRequest request) : input_(input), request_(std::move(request)) {}

  uint64_t advance() override {
    const std::string bytes = read_range(input_, 0, input_.size());
    if (request_.encoding != nullptr && !bytes.starts_with(header_of(*request_.encoding)))
      throw failure(ErrorCode::kDamaged, request_.path + " has the wrong label");
    return request_.count;
  }

 private:
  Input& input_;
  ReadRequest request_;
};

}  // namespace

feedbench::Format labelled_format() {
  return {.name = "labelled",
          .keys = keys_of<LabelSettings>(),
          .encode =
              [](const FileContent& content) { return payload_image(content, header_of(content.encoding)); },
          .read = [](Input& input, const ReadRequest& request) -> std::unique_ptr<SampleReader> {
            return std::make_unique<LabelledReader>(input, request);
          },
          .choose = choose_label};
}

}  // namespace toy
