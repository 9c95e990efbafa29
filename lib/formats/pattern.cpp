// The keys and the files of the format `pattern`, and its entry in the table of formats.

#include "pattern.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "base/random.hpp"
#include "config/value_types.hpp"
#include "file_images.hpp"
#include "formats.hpp"
#include "formats/calls.hpp"
#include "sample_layout.hpp"

namespace feedbench {
namespace {

constexpr const char* kSideFilesOption = "side_files";

SizeDistribution side_file_in(const Record& record) {
  constexpr const char* kExample = "write each as in {bytes: 2KiB} or {bytes: 2KiB, stdev: 500}";
  SizeDistribution sizes;
  for (const auto& [key, value] : record) {
    if (key != "bytes" && key != "stdev") throw usage_error("has an entry with an unknown member", kExample);
    const double bytes = parse_number(value, Unit::kBytes, 0, kLargestSample);
    if (key == "bytes") sizes.mean = bytes;
    if (key == "stdev") sizes.stdev = bytes;
  }
  if (sizes.mean < 1) throw usage_error("has an entry without bytes", kExample);
  return sizes;
}

Records complete_side_files(const Records& records) {
  if (records.size() > kMostSideFiles)
    throw usage_error(fmt::format("has more than {} entries", kMostSideFiles), "list fewer");
  Records complete;
  for (const Record& record : records) {
    const SizeDistribution sizes = side_file_in(record);
    complete.push_back({{"bytes", fmt::to_string(sizes.mean)}, {"stdev", fmt::to_string(sizes.stdev)}});
  }
  return complete;
}

Records complete_calls(const Records& records) {
  Records complete;
  for (const Call& call : calls_in(records)) complete.push_back(record_of(call));
  return complete;
}

struct PatternSettings {
  Records side_files;
  Records calls;

  // clang-format off
  Keys keys() {
    return {
      {"dataset.side_files", "[]", "pattern: [files beside each file](patterns.md#side-files), such as its label, each with its mean bytes and their stdev", records(side_files, complete_side_files)},
      {"reader.calls", "[]", "pattern: [the calls that a sample makes](patterns.md#calls); none reads each sample's own bytes", records(calls, complete_calls)},
    };
  }
  // clang-format on
};

/// The mean bytes that a sample's calls read, without those that are made once for each open.
double bytes_of_calls(const Calls& calls, const Records& side_files, double record_length) {
  double sum = 0;
  for (const Call& call : calls) {
    if (call.kind == Call::Kind::kSideFile) {
      sum += call.times * side_file_in(side_files[call.number - 1]).mean;
    } else if (call.kind == Call::Kind::kRead && call.bytes == 0) {
      sum += call.share * (call.to - call.from) * record_length;
    } else if (call.kind == Call::Kind::kRead || call.kind == Call::Kind::kReopen) {
      sum += call.times * (call.bytes > 0 ? static_cast<double>(call.bytes) : record_length);
    }
  }
  return sum;
}

/// The reader has no index, so it divides a file among its samples by such weights.
Dims draw_sample_weights(const Values& values) {
  constexpr uint64_t kWeights = 128;
  SizeDistribution sizes;
  quantiles(sizes.table, kLargestSample, Unit::kBytes).store(values.text("dataset.record_length_quantiles"));
  Dims weights;
  for (uint64_t index = 0; sizes.is_set() && index < kWeights; ++index)
    weights.push_back(sizes.draw_evenly(index, kLargestSample));
  return weights;
}

FormatChoices choose_pattern_options(const Values& values, const Encoding& /*encoding*/,
                                     double record_length) {
  const auto settings = values.get<PatternSettings>();
  const Calls calls = calls_in(settings.calls);
  const auto is_read = [](const Call& call) { return call.kind == Call::Kind::kRead; };
  if (!calls.empty() && std::ranges::none_of(calls, is_read))
    throw usage_error("reader.calls has no read, so a sample would cost nothing", "add {call: read}");
  for (const Call& call : calls) {
    if (call.number <= settings.side_files.size()) continue;
    throw usage_error(fmt::format("reader.calls reads side file {}, and dataset.side_files has {}",
                                  call.number, settings.side_files.size()),
                      "add an entry such as {bytes: 2KiB} there");
  }
  const double read_length =
      std::min<double>(bytes_of_calls(calls, settings.side_files, record_length), kLargestSample);
  FormatChoices choices{.read_options = {{kCallsOption, text_of_records(settings.calls)},
                                         {kSampleWeightsOption, draw_sample_weights(values)}},
                        .read_length = static_cast<uint64_t>(std::ceil(read_length))};
  if (!settings.side_files.empty()) choices.options[kSideFilesOption] = text_of_records(settings.side_files);
  return choices;
}

FileImage encode_pattern(const FileContent& content) {
  // A file of one sample has had its size drawn as a file's is.
  if (content.samples == 1) return plain_image(content, content.sample_bytes());
  return plain_image(content, SampleLayout(content, std::identity()).end());
}

std::vector<Companion> side_files_of(const Encoding& encoding) {
  std::vector<Companion> side_files;
  for (const Record& record : records_in_text(encoding.option<std::string>(kSideFilesOption, "[]"))) {
    const std::string suffix = side_file_suffix(side_files.size() + 1);
    const auto encode = [suffix, sizes = side_file_in(record)](FileContent content) {
      content.payload_name += suffix;
      return plain_image(content, sizes.draw(seed_of_text(content.payload_name), kLargestSample));
    };
    side_files.push_back({.suffix = suffix, .encode = encode});
  }
  return side_files;
}

}  // namespace

std::string side_file_suffix(uint64_t number) { return fmt::format(".side{}", number); }

Format pattern_format() {
  return {.name = "pattern",
          .keys = keys_of<PatternSettings>(),
          .cost = Format::Cost::kRanges,
          .has_exact_samples = true,
          .companions_for = side_files_of,
          .encode = encode_pattern,
          .read = read_by_calls,
          .choose = choose_pattern_options,
          .keys_for = [](const Encoding& encoding) -> Strings {
            return {"dataset.side_files=" + encoding.option<std::string>(kSideFilesOption, "[]")};
          }};
}

}  // namespace feedbench
