#pragma once

// summary.json. docs/results.md describes every key.

#include "base/json_fwd.hpp"
#include "bench/summary.hpp"

namespace feedbench {

/// The whole document, with the summary's `details` merged in.
Json summary_to_json(Summary summary);
/// What the document holds of a Summary, whichever program wrote it. Throws when a newer feedbench did, or
/// when a figure is no number.
Summary summary_from_json(const Json& document);

/// These as they stand in a summary.
Json requests_to_json(RequestSummary requests);
Json checks_to_json(RuleChecks checks);
/// The members `value`, `unit` and `origin`.
Json figure_to_json(Figure figure);

}  // namespace feedbench
