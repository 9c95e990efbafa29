#include "record.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/files.hpp"
#include "base/json.hpp"
#include "report/limits.hpp"
#include "results/json_input.hpp"

namespace feedbench {
namespace {

constexpr int kSuiteFormatVersion = 1;
/// MLPerf Storage asks the same of a dataset and the clients' memory.
constexpr double kWorkingSetsInTheCaches = 5;

// The stored spellings, in the order of the enumerators.
constexpr std::array kPartStatusNames{"complete", "failed", "skipped"};
constexpr std::array kCertaintyNames{"confirmed", "probed", "estimated", "upper_bound"};
constexpr std::array kSizeLimitNames{"none", "budget", "free_space", "max_size", "workload"};

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

void add_load(Json& json, const CarriedLoad& load) {
  json.update({{"maximum", load.maximum},
               {"load", load.noun},
               {"target", load.target},
               {"certainty", name_of(load.certainty)},
               {"capacity", load.capacity},
               {"highest_passed", load.passed},
               {"lowest_failed", or_null(load.failed)},
               {"may_be_higher", load.may_be_higher}});
}

Json part_json(const PartRecord& part) {
  Json json{{"name", part.name},
            {"workload", part.workload},
            {"kind", part.kind},
            {"status", name_of(part.status)},
            {"reason", part.reason},
            {"maximum", nullptr},
            {"throughput_MB_per_second", nullptr},
            {"folder", part.folder},
            {"seconds", part.seconds},
            {"settings", part.settings}};
  if (!part.is_complete()) return json;

  json["throughput_MB_per_second"] = part.rates.front().mean();
  for (const RateSeries& rate : part.rates) {
    json["rates"].push_back({{"key", rate.key},
                             {"label", rate.label},
                             {"MB_per_second", rate.values},
                             {"limited_by", rate.bottleneck},
                             {"cause", rate.cause}});
  }
  json["ramp"] = Json::array();
  for (const auto& [boost, rate] : part.rate_by_boost)
    json["ramp"].push_back({{"in_flight_factor", boost}, {"MB_per_second", rate}});
  if (part.load) add_load(json, *part.load);
  if (part.transfer) json["transfer"] = {{"what", part.transfer->what}, {"bytes", part.transfer->bytes}};
  json.update({{"ranks", part.ranks},
               {"run_seconds", part.run_seconds},
               {"throughput_may_be_higher", part.is_unfilled},
               {"limited_by", part.bottleneck},
               {"cause", part.cause},
               {"working_set_bytes", part.working_set_bytes},
               {"size_limited_by", kSizeLimitNames.at(static_cast<size_t>(part.size_limit))},
               {"served_from_client_cache", part.is_served_by_clients},
               {"shortcut", part.shortcut},
               {"warnings", part.warnings}});
  return json;
}

// The readers below throw a `Json::exception` for a member that is missing or of another type, and an Error
// for a value that cannot be true.

double checked_amount(const Json& number) {
  constexpr double kMostOfAnyAmount = 1e18;
  const auto amount = number.get<double>();
  if (amount < 0 || amount > kMostOfAnyAmount) throw failure("it has the number " + number.dump());
  return amount;
}

uint64_t checked_count(const Json& number) { return static_cast<uint64_t>(checked_amount(number)); }

std::optional<double> optional_amount(const Json& number) {
  return number.is_null() ? std::nullopt : std::optional(checked_amount(number));
}

template <class Enum>
Enum checked_choice(const Json& word, const auto& names) {
  const auto found = std::ranges::find(names, word.get<std::string>());
  if (found == names.end()) throw failure(fmt::format("it has the unknown word {:.100}", word.dump()));
  return static_cast<Enum>(found - names.begin());
}

CarriedLoad read_load(const Json& json) {
  const Json& failed = json.at("lowest_failed");
  return {.noun = json.at("load"),
          .target = json.at("target"),
          .maximum = checked_count(json.at("maximum")),
          .certainty = checked_choice<CarriedLoad::Certainty>(json.at("certainty"), kCertaintyNames),
          .capacity = checked_amount(json.at("capacity")),
          .passed = checked_count(json.at("highest_passed")),
          .failed = failed.is_null() ? std::nullopt : std::optional(checked_count(failed)),
          .may_be_higher = json.at("may_be_higher")};
}

RateSeries read_rate(const Json& json) {
  RateSeries rate{.key = json.at("key"),
                  .label = json.at("label"),
                  .bottleneck = json.at("limited_by"),
                  .cause = json.at("cause")};
  for (const Json& value : json.at("MB_per_second")) rate.values.push_back(checked_amount(value));
  if (rate.values.empty() || rate.mean() == 0) throw failure("a complete part has no throughput");
  return rate;
}

PartRecord read_part(const Json& json) {
  PartRecord part{.name = json.at("name"),
                  .workload = json.at("workload"),
                  .kind = json.at("kind"),
                  .settings = json.at("settings").get<Facts>(),
                  .folder = json.at("folder"),
                  .status = checked_choice<PartRecord::Status>(json.at("status"), kPartStatusNames),
                  .reason = json.at("reason"),
                  .seconds = checked_amount(json.at("seconds"))};
  if (!part.is_complete()) return part;

  for (const Json& rate : json.at("rates")) part.rates.push_back(read_rate(rate));
  if (part.rates.empty() || !is_nearly(json.at("throughput_MB_per_second"), part.rates.front().mean()))
    throw failure("a part's throughput is not the mean of its runs");
  for (const Json& step : json.at("ramp"))
    part.rate_by_boost[checked_count(step.at("in_flight_factor"))] = checked_amount(step.at("MB_per_second"));
  part.is_unfilled = json.at("throughput_may_be_higher");
  if (!json.at("maximum").is_null()) part.load = read_load(json);
  if (json.contains("transfer")) {
    const Json& transfer = json.at("transfer");
    part.transfer = RealTransfer{.what = transfer.at("what"), .bytes = checked_amount(transfer.at("bytes"))};
  }
  part.ranks = checked_count(json.at("ranks"));
  part.run_seconds = checked_amount(json.at("run_seconds"));
  part.bottleneck = json.at("limited_by");
  part.cause = json.at("cause");
  part.working_set_bytes = checked_amount(json.at("working_set_bytes"));
  part.size_limit = checked_choice<SizeLimit>(json.at("size_limited_by"), kSizeLimitNames);
  part.is_served_by_clients = json.at("served_from_client_cache");
  part.shortcut = json.at("shortcut");
  part.warnings = json.at("warnings").get<Strings>();
  if (part.working_set_bytes == 0) throw failure("a complete part has no working set");
  return part;
}

SuiteRecord read_members(const Json& json) {
  SuiteRecord suite{.name = json.at("name"),
                    .id = json.at("id"),
                    .plan = json.at("plan"),
                    .version = json.at("feedbench").at("version"),
                    .command = json.at("command"),
                    .labels = json.at("labels").get<Labels>(),
                    .start = json.at("start"),
                    .seconds = checked_amount(json.at("seconds")),
                    .budget_seconds = checked_amount(json.at("budget_seconds")),
                    .folder = json.at("folder"),
                    .storage = json.at("storage"),
                    .folders_made = checked_count(json.at("folders_made")),
                    .has_data_on_storage = json.at("has_data_on_storage"),
                    .hosts = json.at("hosts").get<Strings>(),
                    .client_memory_bytes = checked_amount(json.at("client_memory_bytes")),
                    .storage_cache_bytes = optional_amount(json.at("storage_cache_bytes")),
                    .free_bytes = optional_amount(json.at("free_bytes"))};
  // The id becomes part of a path in which files are removed.
  if (suite.id.empty() || suite.id.find_first_not_of("0123456789abcdef") != std::string::npos)
    throw failure("its id is not hexadecimal");
  for (const Json& part : json.at("parts")) suite.parts.push_back(read_part(part));
  if (suite.parts.empty()) throw failure("it has no part");
  return suite;
}

}  // namespace

double RateSeries::mean() const {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

bool RateSeries::is_set_by_clients() const { return owner_of_limit(bottleneck) == LimitOwner::kClients; }

std::string SuiteRecord::working_folder() const { return join_path(folder, "feedbench-suite-" + id); }

bool SuiteRecord::is_complete() const { return std::ranges::all_of(parts, &PartRecord::is_complete); }

double SuiteRecord::wanted_bytes() const {
  return kWorkingSetsInTheCaches * (client_memory_bytes + storage_cache_bytes.value_or(0));
}

std::string_view name_of(PartRecord::Status status) {
  return kPartStatusNames.at(static_cast<size_t>(status));
}

std::string_view name_of(CarriedLoad::Certainty certainty) {
  return kCertaintyNames.at(static_cast<size_t>(certainty));
}

std::string suite_json(const SuiteRecord& suite) {
  Json json{{"format_version", kSuiteFormatVersion},
            {"name", suite.name},
            {"complete", suite.is_complete()},
            {"parts", Json::array()},
            {"folder", suite.folder},
            {"storage", suite.storage},
            {"hosts", suite.hosts},
            {"client_memory_bytes", suite.client_memory_bytes},
            {"storage_cache_bytes", or_null(suite.storage_cache_bytes)},
            {"free_bytes", or_null(suite.free_bytes)},
            {"labels", suite.labels},
            {"command", suite.command},
            {"start", suite.start},
            {"seconds", suite.seconds},
            {"budget_seconds", suite.budget_seconds},
            {"id", suite.id},
            {"plan", suite.plan},
            {"folders_made", suite.folders_made},
            {"has_data_on_storage", suite.has_data_on_storage},
            {"feedbench", {{"version", suite.version}}}};
  for (const PartRecord& part : suite.parts) json["parts"].push_back(part_json(part));
  return text_of(json);
}

SuiteRecord read_suite(const std::string& results_folder) {
  const std::string path = join_path(results_folder, kSuiteRecordFile);
  const Json json = read_json(path);
  if (member_number(json, "format_version") > kSuiteFormatVersion)
    throw failure(ErrorCode::kUnsupported, path + " is from a newer feedbench", "use the one that wrote it");
  const auto damaged = [&](std::string_view fault) {
    return failure(ErrorCode::kDamaged, fmt::format("{} is no sound record of a suite: {}", path, fault),
                   "restore it as it was written");
  };
  if (member_number(json, "format_version") != kSuiteFormatVersion) throw damaged("it has no format_version");
  try {
    return read_members(json);
  } catch (const Json::exception& error) {
    throw damaged(error.what());
  } catch (const Error& error) {
    throw damaged(error.cause);
  }
}

}  // namespace feedbench
