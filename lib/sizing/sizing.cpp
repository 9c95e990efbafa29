#include "sizing/sizing.hpp"

#include "base/json.hpp"
#include "multiples.hpp"

namespace feedbench {

Printed size_storage(const Registry& registry, const SizingRequest& request) {
  SizingRemarks remarks;
  const SizedJob sized = job_to_size(registry, request, remarks);
  const StorageNeeds needs = needs_of(sized);
  remark_on_needs(request, sized, needs, remarks);
  std::string text = needs_text(sized, needs);
  Json json = needs_json(sized, needs);

  json["measured"] = nullptr;
  if (!request.measured.empty()) {
    const MeasuredSystem system = read_measured(registry, request.measured, sized, remarks.warnings);
    const Multiples multiples = multiples_of(system, sized, needs, remarks);
    text += "\n" + multiples_text(multiples);
    json["measured"] = multiples_json(multiples);
  }

  text += "\nAssumptions, with what changes them:\n";
  for (const std::string& assumption : remarks.assumptions) text += "- " + assumption + "\n";
  json["assumptions"] = remarks.assumptions;
  json["warnings"] = remarks.warnings;
  for (std::string& warning : remarks.warnings) warning = printable(warning);
  return {.text = printable(text), .json = text_of(json), .warnings = remarks.warnings};
}

}  // namespace feedbench
