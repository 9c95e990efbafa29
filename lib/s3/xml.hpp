#pragma once

// The XML of S3's answers.
#pragma once

#include <string>
#include <vector>

#include "base/text.hpp"

namespace feedbench {

struct ServerError {
  std::string code;  ///< Empty when the text is no error document.
  std::string message;
};
ServerError parse_error(std::string_view xml);

struct ListingPage {
  bool understood = false;
  std::vector<std::pair<std::string, uint64_t>> objects;  ///< Keys and sizes.
  Strings prefixes;
  std::string next;  ///< The token of the following page, if there is one.
};
ListingPage parse_listing(std::string_view xml);

std::string parse_upload_id(std::string_view xml);
/// The body that completes an upload, from the tags of its parts in order.
std::string completion_xml(const Strings& tags);

}  // namespace feedbench
