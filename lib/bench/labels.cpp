#include "bench/labels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace feedbench {
namespace {

constexpr size_t kMostLabels = 32;
constexpr size_t kLongestLabelBytes = 256;

/// Writing JSON replaces bytes that are not UTF-8, so two such labels could become the same.
bool is_one_line_of_utf8(const std::string& text) {
  const auto is_control = [](unsigned char c) { return std::iscntrl(c) != 0; };
  return std::ranges::none_of(text, is_control) && Json::parse(text_of(text)) == text;
}

}  // namespace

void add_label(Labels& labels, const std::string& typed) {
  const size_t equals = typed.find('=');
  const std::string name(trim(typed.substr(0, equals)));
  if (equals == std::string::npos || name.empty())
    throw usage_error("is not NAME=VALUE", "write it as in --label firmware=4.2");
  const std::string value(trim(typed.substr(equals + 1)));
  if (value.empty()) throw usage_error("has no value", "give one; is a variable of the shell unset?");
  if (typed.size() > kLongestLabelBytes)
    throw usage_error(fmt::format("is longer than the limit of {} bytes", kLongestLabelBytes), "shorten it");
  if (!is_one_line_of_utf8(name + value))
    throw usage_error("is not one line of UTF-8", "leave out line breaks and other control characters");
  if (labels.contains(name)) throw usage_error("repeats the name of another label", "keep one of the two");
  if (labels.size() == kMostLabels)
    throw usage_error(fmt::format("is one more than the limit of {} labels", kMostLabels), "give fewer");
  labels[name] = value;
}

std::string describe_labels(const Labels& labels) {
  Strings pairs;
  for (const auto& [name, value] : labels) pairs.push_back(fmt::format("{}={}", name, value));
  return join(pairs, ", ");
}

}  // namespace feedbench
