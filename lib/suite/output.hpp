#pragma once

// One suite on the terminal and as a page.

#include "plan.hpp"

namespace feedbench {

/// A part that has yet to run.
struct PlannedPart {
  const PartRecord* record = nullptr;
  PartPlan plan;
};

/// A table of each part's time, and of its working set beside the caches.
std::string plan_text(const SuiteRecord& suite, const std::vector<PlannedPart>& parts);

std::string suite_text(const SuiteRecord& suite);
std::string suite_page(const SuiteRecord& suite);

/// A list for a page. Empty if there are no texts.
std::string list_html(const Strings& texts);
/// A paragraph that explains the terms of a table of parts.
std::string terms_html();
/// Words of a table's cell, with a capital letter.
std::string as_cell(std::string words);

}  // namespace feedbench
