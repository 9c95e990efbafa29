#pragma once

// What limited a storage, in words for a reader who does not know the verdict's terms.

#include <string>

namespace feedbench {

/// Whose limit a measurement has met.
enum class LimitOwner : uint8_t {
  kStorage,
  kClients,  ///< The storage may give more to other clients.
  kOther,    ///< The test itself, or the measurements do not say.
};

/// `bottleneck` is that of a `Verdict`, or the `limited_by` of a search.
LimitOwner owner_of_limit(const std::string& bottleneck);

/// Completes "Limited by …": "the storage's bandwidth". `cause` is that of the `Verdict`, and may be empty.
std::string describe_limit(const std::string& bottleneck, const std::string& cause);

}  // namespace feedbench
