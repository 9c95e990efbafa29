#include "formats/calls.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/format.hpp"

namespace feedbench {
namespace {

struct CallSyntax {
  Call::Kind kind;
  std::string name;
  Strings members;
};

const std::vector<CallSyntax>& call_syntaxes() {
  using enum Call::Kind;
  static const std::vector<CallSyntax> syntaxes{
      {.kind = kHeader, .name = "header", .members = split("at bytes sizes")},
      {.kind = kRead, .name = "read", .members = split("at times bytes share from to places sizes")},
      {.kind = kSideFile, .name = "side_file", .members = split("number times sizes")},
      {.kind = kReopen, .name = "reopen", .members = split("at times bytes sizes")},
      {.kind = kStat, .name = "stat", .members = split("times")}};
  return syntaxes;
}

const CallSyntax& syntax_of(const Record& record) {
  const auto named = std::ranges::find(record, "call", &Record::value_type::first);
  const auto& syntaxes = call_syntaxes();
  const auto found =
      std::ranges::find(syntaxes, named == record.end() ? "" : named->second, &CallSyntax::name);
  if (found != syntaxes.end()) return *found;
  throw usage_error(
      "has an entry that names no known call",
      "begin each with call: header, read, side_file, reopen or stat, as in {call: read, bytes: 4KiB}");
}

void set_call_member(Call& call, const std::string& key, const std::string& value) {
  constexpr double kMostTimes = 1e5;
  constexpr double kLargest = 1e15;
  if (key == "times") call.times = parse_number(value, Unit::kNone, 1 / kLargest, kMostTimes);
  if (key == "at") call.at = parse_whole(value, Unit::kBytes, -kLargest, kLargest);
  if (key == "bytes") call.bytes = parse_whole(value, Unit::kBytes, 1, kLargest);
  if (key == "share") call.share = parse_number(value, Unit::kNone, 1 / kLargest, kLargest);
  if (key == "from") call.from = parse_number(value, Unit::kNone, 0, 1);
  if (key == "to") call.to = parse_number(value, Unit::kNone, 0, 1);
  if (key == "places") call.places = parse_whole(value, Unit::kNone, 1, kLargest);
  if (key == "number") call.number = parse_whole(value, Unit::kNone, 1, kMostSideFiles);
  if (key == "sizes") call.sizes = read_sizes_in(split(value));
}

Call call_in(const Record& record) {
  const CallSyntax& syntax = syntax_of(record);
  Call call{.kind = syntax.kind};
  for (const auto& [key, value] : record) {
    if (key == "call") continue;
    if (!has(syntax.members, key)) {
      throw usage_error(fmt::format("has a {} with the member {:.100}", syntax.name, key),
                        fmt::format("a {} takes {}", syntax.name, listed(syntax.members, "and")));
    }
    try {
      set_call_member(call, key, value);
    } catch (const Error& error) {
      throw usage_error(fmt::format("has {}: {:.100}, which {}", key, value, error.cause), error.fix);
    }
  }
  if (call.kind == Call::Kind::kHeader && call.bytes == 0)
    throw usage_error("has a header without bytes", "add them");
  if (call.kind == Call::Kind::kSideFile && call.number == 0)
    throw usage_error("has a side_file without a number", "add it");
  if (call.from > call.to) throw usage_error("has a read whose from is above its to", "swap them");
  return call;
}

}  // namespace

Calls calls_in(const Records& records) {
  if (records.size() > kMostCalls)
    throw usage_error(fmt::format("has more than {} calls", kMostCalls), "use times for those that repeat");
  Calls calls;
  for (const Record& record : records) calls.push_back(call_in(record));
  return calls;
}

Record record_of(const Call& call) {
  const Call usual;
  Record record{{"call", std::ranges::find(call_syntaxes(), call.kind, &CallSyntax::kind)->name}};
  const auto add_unless = [&](const char* key, auto value, auto left_out) {
    if (value != left_out) record.emplace_back(key, fmt::to_string(value));
  };
  add_unless("number", call.number, usual.number);
  if (call.kind == Call::Kind::kHeader || call.at != 0) record.emplace_back("at", fmt::to_string(call.at));
  add_unless("times", call.times, usual.times);
  add_unless("bytes", call.bytes, usual.bytes);
  add_unless("share", call.share, usual.share);
  add_unless("from", call.from, usual.from);
  add_unless("to", call.to, usual.to);
  add_unless("places", call.places, usual.places);
  if (call.sizes.is_set()) record.emplace_back("sizes", join(words_of(call.sizes), " "));
  return record;
}

}  // namespace feedbench
