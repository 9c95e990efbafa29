#pragma once

#include <string>

namespace feedbench {

/// This process's command as a shell would need it typed, for results that others will read. It has the
/// program's bare name. Secrets are masked, and hook scripts and the launcher's arguments are left out, since
/// those may hold passwords that nothing marks as such. Call it after `run_program` has begun.
std::string typed_command();

}  // namespace feedbench
