#include "visibility.hpp"

#include <fmt/format.h>

#include "base/random.hpp"
#include "objects.hpp"
#include "xml.hpp"

namespace feedbench {
namespace {

/// Other codes of the status 403 say that the credentials themselves are wrong.
bool is_access_denied(const Response& response) {
  return response.status == http::kForbidden && parse_error(response.body).code == "AccessDenied";
}

/// Asks for the first key that begins with `prefix`, in the bucket of `path`.
Request first_key_request(const std::string& path, const std::string& prefix) {
  return {.method = http::Method::kGet,
          .path = std::string(kS3Prefix) + parse_object_name(path).bucket,
          .query = {{"list-type", "2"}, {"max-keys", "1"}, {"prefix", prefix}}};
}

/// The folder that holds an object, which may be the bucket itself.
std::string folder_of_object(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace

std::optional<uint64_t> Visibility::size(const std::string& path) {
  try {
    const Response response = client_.call({.method = http::Method::kHead,
                                            .path = path,
                                            .accepted_statuses = {http::kNotFound, http::kForbidden}});
    if (response.status == http::kNotFound) return std::nullopt;
    if (http::is_success(response.status)) return parse_digits(response.header("content-length"));
  } catch (const RequestError& error) {
    const bool was_refused = error.http_status >= http::kBadRequest && error.http_status <= http::kConflict;
    if (!was_refused) throw;
  }
  // The response to a HEAD has no body in which to say why. A GET either works or gives the reason.
  if (!admits_absence(path) && is_denied(path) && is_missing_if_denied(path)) return std::nullopt;
  return open_object(client_, path, Access::kRanges)->size();
}

bool Visibility::is_missing_if_denied(const std::string& path) {
  return !admits_absence(path) && (hides_objects(path) || !is_listed(path));
}

bool Visibility::is_denied(const std::string& path) {
  Tries tries = client_.no_tries();
  const Request first_byte{.method = http::Method::kGet,
                           .path = path,
                           .headers = {{"range", "bytes=0-0"}},
                           .accepted_statuses = {http::kForbidden, http::kRangeNotSatisfiable}};
  return is_access_denied(client_.start(first_byte, tries)->response());
}

bool Visibility::is_listed(const std::string& path) {
  const std::string key = parse_object_name(path).key;
  // Of all keys that begin with this one, it sorts first.
  const ListingPage page = parse_listing(client_.call(first_key_request(path, key)).body);
  return !page.is_valid || (!page.objects.empty() && page.objects.front().key == key);
}

bool Visibility::admits_absence(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (admits_absence_) return *admits_absence_;
  const std::string absent =
      fmt::format("{}/.feedbench-absent-{:016x}", folder_of_object(path), fresh_seed());
  const Response response = client_.call(
      {.method = http::Method::kHead,
       .path = absent,
       .accepted_statuses = {http::kNotFound, http::kForbidden, http::kBadRequest, http::kUnauthorized}});
  const bool admits = response.status == http::kNotFound;
  admits_absence_ = admits;
  return admits;
}

bool Visibility::can_list(const std::string& folder) {
  const std::lock_guard lock(mutex_);
  if (can_list_) return *can_list_;
  const std::string key = parse_object_name(folder).key;
  Request request = first_key_request(folder, key.empty() ? "" : key + "/");
  request.accepted_statuses = {http::kForbidden};
  const Response response = client_.call(request);
  const bool is_refused = is_access_denied(response);
  if (!is_refused && response.status == http::kForbidden) {
    // This time the client explains the refusal, or renews the credentials.
    request.accepted_statuses.clear();
    client_.call(request);
  }
  can_list_ = !is_refused;
  // A rank has a storage for each folder and each lease.
  static std::atomic<bool> has_warned{false};
  if (is_refused && !has_warned.exchange(true)) {
    log_.write(
        LogLevel::kWarning,
        "{} may not be listed (s3:ListBucket), so files are looked for by name, and one that may not be "
        "read can seem missing",
        folder);
  }
  return !is_refused;
}

bool Visibility::hides_objects(const std::string& path) {
  return !admits_absence(path) && !can_list(folder_of_object(path));
}

bool store_if_absent(Client& client, Request request, Tries& tries) {
  request.headers["if-none-match"] = "*";
  request.accepted_statuses = {http::kPreconditionFailed};
  return client.call(request, tries).status != http::kPreconditionFailed;
}

void store_without_replacing(Client& client, const Request& request, uint64_t size) {
  Tries tries = client.no_tries();
  if (store_if_absent(client, request, tries)) return;
  if (tries.may_have_taken_effect) {
    // An earlier try may have stored it, and only the response been lost.
    const Response head = client.call({.method = http::Method::kHead,
                                       .path = request.path,
                                       .accepted_statuses = {http::kNotFound, http::kForbidden}});
    if (http::is_success(head.status) && parse_digits(head.header("content-length")) == size) return;
  }
  throw failure(ErrorCode::kDenied,
                request.path + " was not written, since an object that feedbench could not see has that name",
                "choose another folder, or have that object's owner move it away");
}

}  // namespace feedbench
