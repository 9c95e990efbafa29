#pragma once

// Flags by their type, and those that several commands have. Each writes to a target that must outlive it.

#include "command.hpp"
#include "options.hpp"

namespace feedbench {

Flags operator+(Flags first, const Flags& second);

Flag text_flag(const char* names, const char* value, const char* help, std::string& target);
Flag path_flag(const char* names, const char* value, const char* help, std::string& target);
/// A folder or URL on the storage under test.
Flag location_flag(const char* names, const std::string& help, std::string& target);
Flag list_flag(const char* names, const char* value, const char* help, Strings& target);
Flag switch_flag(const char* names, const char* help, bool& target);
/// From 1 to the limit on ranks.
Flag count_flag(const char* names, const char* help, uint64_t& target);
Flag seconds_flag(const char* names, const char* help, double& target);
Flag required(Flag flag);

Flag json_flag(bool& json);
Flag params_flag(Strings& params);
Flag edition_flag(std::string& edition);
Flag memory_flag(double& gib);
Flag results_flag(std::string& folder);
Flag stall_timeout_flag(std::optional<double>& seconds);
Flag before_epoch_flag(std::string& hook);

enum class Presence : uint8_t { kOptional, kRequired };
/// -w, -g and -p.
Flags workload_flags(WorkloadOptions& workload, Presence name);
/// The hosts and the launcher.
Flags host_flags(HostOptions& hosts);
/// Those, --expect-mount and the timeouts.
Flags launch_flags(LaunchOptions& launch);
/// Those, and --dry-run.
Flags job_flags(LaunchOptions& launch);
/// --rules and --category.
Flags rule_flags(RuleOptions& rules);

}  // namespace feedbench
