#include "launch/hosts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/input_file.hpp"
#include "os/process.hpp"

namespace feedbench {
namespace {

Host parse_host(std::string_view word, std::string_view where) {
  const size_t colon = word.find(':');
  Host host{std::string(word.substr(0, colon))};
  if (colon != std::string_view::npos) host.slots = parse_digits(word.substr(colon + 1)).value_or(0);
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == '@';
  };
  // A leading dash would reach ssh as an option.
  if (host.name.empty() || host.name[0] == '-' || !std::ranges::all_of(host.name, allowed) ||
      host.slots == 0 || host.slots > kMostRanks) {
    throw usage_error(
        fmt::format("{}: '{}' is not a host", where, word.substr(0, 100)),
        fmt::format("write a name or an IPv4 address, with :N after it for N ranks, up to the limit of {}",
                    kMostRanks));
  }
  return host;
}

}  // namespace

Hosts parse_hosts(const Strings& words) {
  Hosts hosts;
  for (const auto& word : split(join(words, ","), ", \t\r\n")) hosts.push_back(parse_host(word, "--hosts"));
  if (hosts.empty())
    throw usage_error("--hosts names no host", "write --hosts a,b or leave it out for this machine");
  return hosts;
}

Hosts read_hostfile(const std::string& path) {
  const std::string text = read_text_input(
      path, {.what = "host file", .limit = 16 * kMiB, .fix = "check the path, and write one host a line"});
  Hosts hosts;
  for_each_line(text, [&](std::string_view line, size_t number) {
    const std::string where = fmt::format("{}:{}", path, number);
    const Strings words = split(line.substr(0, line.find('#')), ", \t");
    const size_t earlier = hosts.size();
    for (const auto& typed : words) {
      const std::string word = lower(typed);
      if (hosts.size() > earlier && word.starts_with("slots=")) {
        hosts.back() = parse_host(hosts.back().name + ":" + word.substr(word.find('=') + 1), where);
      } else if (parse_digits(word)) {
        throw usage_error(fmt::format("{}: the number {} stands alone", where, word),
                          "write HOST slots=N, or HOST:N");
      } else if (!word.starts_with("max_slots=") && !word.starts_with("max-slots=")) {
        hosts.push_back(parse_host(typed, where));
      }
    }
  });
  if (hosts.empty()) throw usage_error(path + " names no host", "write one host a line");
  return hosts;
}

bool in_slurm_allocation() { return !environment("SLURM_JOB_ID").empty(); }

Hosts slurm_hosts() {
  const std::string nodes = environment("SLURM_JOB_NODELIST");
  if (nodes.empty()) return {};
  const Completed listed = run_command({{"scontrol", "show", "hostnames", nodes}}, std::chrono::seconds(20));
  if (listed.status != 0) {
    throw failure(fmt::format("scontrol cannot list the nodes {}: {}", nodes, trim(listed.errors)),
                  "name them with --hosts");
  }
  return parse_hosts({listed.output});
}

Hosts merge_hosts(const Hosts& hosts, const Strings& local_names) {
  Hosts merged;
  std::unordered_map<std::string, size_t> positions;
  for (Host host : hosts) {
    const std::string name = lower(host.name);
    host.local = has(local_names, name) || name == "localhost" || name.starts_with("127.");
    const auto [position, is_new] = positions.emplace(host.local ? "localhost" : name, merged.size());
    if (is_new) {
      merged.push_back(host);
    } else {
      merged[position->second].slots += host.slots;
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
  const uint64_t round = total_slots(hosts);
  if (round == 0) return {};
  uint64_t left = ranks % round;
  for (Host& host : hosts) {
    const uint64_t in_last_round = std::min(host.slots, left);
    host.ranks += (ranks / round * host.slots) + in_last_round;
    left -= in_last_round;
  }
  std::erase_if(hosts, [](const Host& host) { return host.ranks == 0; });
  return hosts;
}

}  // namespace feedbench
