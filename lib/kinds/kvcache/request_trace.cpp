#include "request_trace.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/input_file.hpp"
#include "base/json.hpp"

namespace feedbench::kvcache {
namespace {

constexpr double kLongestTraceSeconds = 1e8;
constexpr double kLongestPromptTokens = 1e8;
constexpr const char* kFormOfLine =
    R"({"timestamp": MILLISECONDS, "input_length": TOKENS, "hash_ids": [ID, ...]})";

/// Turns the lines of one file into requests.
class TraceParser {
 public:
  TraceParser(const std::string& path, uint64_t block_tokens) : path_(path), block_tokens_(block_tokens) {}

  void add_line(std::string_view line, size_t number) {
    if (trim(line).empty()) return;
    line_ = number;
    const Json object = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!object.is_object()) throw fault("is no whole JSON object");
    const double tokens = number_in(object, "input_length");
    if (tokens < 0 || tokens > kLongestPromptTokens)
      throw fault("has an input_length outside 0 to 100000000");
    TracedRequest request{.seconds = seconds_of(number_in(object, "timestamp")),
                          .tokens = static_cast<uint64_t>(tokens),
                          .ids = ids_in(object)};
    const bool ids_fit = request.ids.size() == divide_up(request.tokens, block_tokens_) ||
                         request.ids.size() == request.tokens / block_tokens_;
    if (!ids_fit) unfit_ids_.note(number);
    trace_.requests.push_back(std::move(request));
  }

  RequestTrace finish() && {
    if (trace_.requests.empty())
      throw usage_error(path_ + " has no request",
                        fmt::format("give a file with lines such as {}", kFormOfLine));
    warn_of(early_times_, "an earlier timestamp than the request before; the order of the lines holds");
    warn_of(unfit_ids_, fmt::format("another number of ids than its input_length takes in blocks of {}; "
                                    "set kvcache.trace_block_tokens if the trace has other blocks",
                                    counted(block_tokens_, "token")));
    return std::move(trace_);
  }

 private:
  /// The lines that are odd in one way.
  struct OddLines {
    size_t first = 0;
    uint64_t count = 0;

    void note(size_t line) {
      if (count == 0) first = line;
      ++count;
    }
  };

  [[nodiscard]] Error fault(std::string_view what) const {
    return usage_error(
        fmt::format("line {} of {} {}", line_, path_, what),
        fmt::format("each line must be {}: convert a file of another form, or remove a line that is damaged",
                    kFormOfLine));
  }

  [[nodiscard]] double number_in(const Json& object, const char* key) const {
    const auto member = object.find(key);
    if (member == object.end() || !member->is_number()) throw fault(fmt::format("has no number for {}", key));
    return member->get<double>();
  }

  [[nodiscard]] uint64_t id_of(const Json& id) const {
    if (id.is_number_integer()) return id.get<uint64_t>();
    // Some programs write every number with a point. Beyond this size, different ids could look the same.
    constexpr double kLargestExact = 0x1p53;
    const double number = id.is_number() ? id.get<double>() : NAN;
    if (std::trunc(number) != number || std::abs(number) >= kLargestExact)
      throw fault("has an id that is no whole number of 64 bits");
    return static_cast<int64_t>(number);
  }

  [[nodiscard]] std::vector<uint64_t> ids_in(const Json& object) const {
    const auto list = object.find("hash_ids");
    if (list == object.end() || !list->is_array()) throw fault("has no list for hash_ids");
    std::vector<uint64_t> ids;
    for (const Json& id : *list) ids.push_back(id_of(id));
    return ids;
  }

  double seconds_of(double milliseconds) {
    if (trace_.requests.empty()) {
      first_milliseconds_ = milliseconds;
      return 0;
    }
    const double seconds = (milliseconds - first_milliseconds_) / 1000;
    if (seconds > kLongestTraceSeconds) throw fault("has a timestamp that lies years after the first");
    if (seconds < trace_.requests.back().seconds) early_times_.note(line_);
    return std::max(seconds, trace_.requests.back().seconds);
  }

  void warn_of(const OddLines& lines, std::string_view what) {
    if (lines.count == 0) return;
    const std::string more = lines.count > 1 ? fmt::format(", like {} more,", lines.count - 1) : "";
    trace_.warnings.push_back(fmt::format("line {} of {}{} has {}", lines.first, path_, more, what));
  }

  const std::string& path_;
  uint64_t block_tokens_;
  size_t line_ = 0;
  double first_milliseconds_ = 0;
  OddLines early_times_;
  OddLines unfit_ids_;
  RequestTrace trace_;
};

}  // namespace

RequestTrace parse_request_trace(std::string_view text, const std::string& path, uint64_t block_tokens) {
  TraceParser parser(path, block_tokens);
  for_each_line(text, [&](std::string_view line, size_t number) { parser.add_line(line, number); });
  return std::move(parser).finish();
}

RequestTrace read_request_trace(const std::string& path, uint64_t block_tokens) {
  // Each job reads the trace anew, in another process than the command.
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored))
    throw usage_error(fmt::format("the trace {} is a pipe or a device", path), "save it as a file");
  if (has({".gz", ".xz", ".zst", ".bz2", ".zip"}, std::filesystem::path(path).extension().string()))
    throw usage_error(fmt::format("the trace {} is compressed", path), "unpack it first");
  const InputFile input{
      .what = "trace",
      .limit = 256 * kMiB,
      .fix = "give a text file of up to 256 MiB in Mooncake's format, which the first host can read"};
  return parse_request_trace(read_text_input(path, input), path, block_tokens);
}

}  // namespace feedbench::kvcache
