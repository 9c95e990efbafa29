#include "launch/hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/input_file.hpp"
#include "os/process.hpp"

namespace feedbench {
namespace {

constexpr uint64_t kHostfileLimit = 16 * kMiB;
/// How much of a bad word an error repeats.
constexpr size_t kMaxQuotedWordBytes = 100;
constexpr std::chrono::seconds kScontrolTimeout(20);

bool is_host_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == '@';
  };
  // A name with a leading dash would reach ssh as an option.
  const bool has_machine = !name.empty() && !name.ends_with('@') && !contains(name, "@-");
  return has_machine && !name.starts_with('-') && !name.starts_with('@') &&
         std::ranges::all_of(name, is_allowed);
}

/// Parses "NAME" or "NAME:SLOTS". `where` is the flag, or the file and line, that an error names.
Host parse_host(std::string_view word, std::string_view where) {
  const size_t colon = word.find(':');
  Host host{.name = std::string(word.substr(0, colon))};
  if (colon != std::string_view::npos) host.slots = parse_digits(word.substr(colon + 1)).value_or(0);
  if (!is_host_name(host.name) || host.slots == 0 || host.slots > kMostRanks) {
    throw usage_error(
        fmt::format("{}: '{}' is not a host", where, word.substr(0, kMaxQuotedWordBytes)),
        fmt::format("write a name or an IPv4 address, with :N after it for N ranks, up to the limit of {}",
                    kMostRanks));
  }
  return host;
}

/// The hosts on one line of a host file. "slots=N" belongs to the host before it.
Hosts parse_hostfile_line(std::string_view line, std::string_view where) {
  constexpr std::string_view kSlotsPrefix = "slots=";
  const std::string_view before_comment = line.substr(0, line.find('#'));
  Hosts hosts;
  for (const auto& word : split(before_comment, ", \t")) {
    const std::string lower_word = lower(word);
    if (lower_word.starts_with("max_slots=") || lower_word.starts_with("max-slots=")) continue;
    if (parse_digits(word)) {
      throw usage_error(fmt::format("{}: the number {} stands alone", where, word),
                        "write HOST slots=N, or HOST:N");
    }
    if (lower_word.starts_with(kSlotsPrefix) && !hosts.empty()) {
      const std::string slots = lower_word.substr(kSlotsPrefix.size());
      hosts.back() = parse_host(hosts.back().name + ":" + slots, where);
    } else {
      hosts.push_back(parse_host(word, where));
    }
  }
  return hosts;
}

}  // namespace

std::string Host::user() const { return contains(name, "@") ? name.substr(0, name.rfind('@')) : ""; }

std::string Host::machine() const { return contains(name, "@") ? name.substr(name.rfind('@') + 1) : name; }

Hosts parse_hosts(const Strings& words) {
  Hosts hosts;
  for (const auto& word : split(join(words, ","), ", \t\r\n")) hosts.push_back(parse_host(word, "--hosts"));
  if (hosts.empty())
    throw usage_error("--hosts names no host", "write --hosts a,b or leave it out for this machine");
  return hosts;
}

Hosts read_hostfile(const std::string& path) {
  const std::string text = read_text_input(
      path,
      {.what = "host file", .limit = kHostfileLimit, .fix = "check the path, and write one host a line"});
  Hosts hosts;
  for_each_line(text, [&](std::string_view line, size_t number) {
    const Hosts on_line = parse_hostfile_line(line, fmt::format("{}:{}", path, number));
    hosts.insert(hosts.end(), on_line.begin(), on_line.end());
  });
  if (hosts.empty()) throw usage_error(path + " names no host", "write one host a line");
  return hosts;
}

bool in_slurm_allocation() { return !environment("SLURM_JOB_ID").empty(); }

Hosts slurm_hosts() {
  const std::string nodes = environment("SLURM_JOB_NODELIST");
  if (nodes.empty()) return {};
  if (!contains(nodes, "[")) return parse_hosts({nodes});
  // Slurm has compressed the list, as in "node[01-04]". A container may lack the program that expands it.
  const Completed scontrol =
      run_command({.words = {"scontrol", "show", "hostnames", nodes}}, kScontrolTimeout);
  if (scontrol.status != 0) {
    throw failure(fmt::format("scontrol cannot list the nodes {}: {}", nodes, trim(scontrol.errors)),
                  "name them with --hosts");
  }
  return parse_hosts({scontrol.output});
}

Hosts merge_hosts(const Hosts& hosts, const Strings& local_names) {
  Hosts merged;
  std::unordered_map<std::string, size_t> index_by_name;
  for (Host host : hosts) {
    const std::string name = lower(host.name);
    host.is_local = has(local_names, name) || name == "localhost" || name.starts_with("127.");
    const auto [entry, is_new] = index_by_name.emplace(host.is_local ? "localhost" : name, merged.size());
    if (is_new) {
      merged.push_back(host);
    } else {
      merged[entry->second].slots += host.slots;
    }
  }
  return merged;
}

uint64_t total_slots(const Hosts& hosts) {
  uint64_t slots = 0;
  for (const Host& host : hosts) slots += host.slots;
  return slots;
}

Hosts place_ranks(Hosts hosts, uint64_t ranks) {
  const uint64_t ranks_per_round = total_slots(hosts);
  if (ranks_per_round == 0) return {};
  const uint64_t full_rounds = ranks / ranks_per_round;
  uint64_t left_for_last_round = ranks % ranks_per_round;
  for (Host& host : hosts) {
    const uint64_t in_last_round = std::min(host.slots, left_for_last_round);
    host.ranks += (full_rounds * host.slots) + in_last_round;
    left_for_last_round -= in_last_round;
  }
  std::erase_if(hosts, [](const Host& host) { return host.ranks == 0; });
  return hosts;
}

bool are_all_local(const Hosts& hosts) { return std::ranges::all_of(hosts, &Host::is_local); }

}  // namespace feedbench
