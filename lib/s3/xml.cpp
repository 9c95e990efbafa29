#include "xml.hpp"

#include <pugixml.hpp>
#include <sstream>

namespace feedbench {
namespace {

/// A text that is not XML has no elements.
pugi::xml_node root_of(pugi::xml_document& document, std::string_view xml, const char* name) {
  return document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_ws_pcdata_single,
                              pugi::encoding_utf8)
             ? document.child(name)
             : pugi::xml_node();
}

}  // namespace

ServerError parse_error(std::string_view xml) {
  pugi::xml_document document;
  const pugi::xml_node error = root_of(document, xml, "Error");
  return {error.child_value("Code"), error.child_value("Message")};
}

ListingPage parse_listing(std::string_view xml) {
  pugi::xml_document document;
  const pugi::xml_node root = root_of(document, xml, "ListBucketResult");
  ListingPage page;
  for (const auto& object : root.children("Contents"))
    page.objects.emplace_back(object.child_value("Key"), object.child("Size").text().as_ullong());
  for (const auto& prefix : root.children("CommonPrefixes"))
    page.prefixes.emplace_back(prefix.child_value("Prefix"));
  const bool more = root.child("IsTruncated").text().as_bool();
  if (more) page.next = root.child_value("NextContinuationToken");
  page.understood = !root.empty() && more != page.next.empty();
  return page;
}

std::string parse_upload_id(std::string_view xml) {
  pugi::xml_document document;
  return root_of(document, xml, "InitiateMultipartUploadResult").child_value("UploadId");
}

std::string completion_xml(const Strings& tags) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("CompleteMultipartUpload");
  for (size_t i = 0; i < tags.size(); ++i) {
    pugi::xml_node part = root.append_child("Part");
    part.append_child("PartNumber").text() = static_cast<unsigned>(i + 1);
    part.append_child("ETag").text() = tags[i].c_str();
  }
  std::ostringstream out;
  document.save(out, "", pugi::format_raw);
  return std::move(out).str();
}

}  // namespace feedbench
