#include "diagnosis.hpp"

#include <fmt/format.h>

#include <map>

#include "base/redactor.hpp"
#include "xml.hpp"

namespace feedbench {
namespace {

// In this file `s3_code` is the server's name for an error, such as "NoSuchKey". It may be empty.

bool is_certificate_failure(CURLcode result) {
  return result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
}

bool is_retryable(const Connection& connection, const std::string& s3_code) {
  if (connection.broke_off()) return !is_certificate_failure(connection.result());
  const int status = connection.response().status;
  // A failure with such a status had an error in its body, or less of a body than was asked for.
  if (status < http::kMultipleChoices) return true;
  if (s3_code == "RequestTimeout" || s3_code == "ConditionalRequestConflict") return true;
  if (status >= http::kInternalServerError) return status != http::kNotImplemented;
  return status == http::kTemporaryRedirect || status == http::kRequestTimeout ||
         status == http::kTooManyRequests;
}

bool is_throttled(const Connection& connection, const std::string& s3_code) {
  if (connection.broke_off()) return false;
  const int status = connection.response().status;
  // SlowDown may also come in the body of a copy or a completion whose status is 200.
  return status == http::kServiceUnavailable || status == http::kTooManyRequests || s3_code == "SlowDown";
}

bool is_refused_as_expired(const Connection& connection, const std::string& s3_code,
                           const S3Credentials& credentials) {
  if (s3_code == "ExpiredToken" || s3_code == "TokenRefreshRequired") return true;
  // MinIO forgets expired credentials, and the response to a HEAD has no code at all.
  const int status = connection.response().status;
  const bool is_refused =
      !connection.broke_off() && (status == http::kBadRequest || status == http::kForbidden);
  const bool may_mean_expired =
      s3_code.empty() || s3_code == "InvalidAccessKeyId" || contains(s3_code, "Token");
  return is_refused && may_mean_expired && credentials.has_expired();
}

ErrorCode error_code_for(const Connection& connection, const std::string& s3_code) {
  if (is_certificate_failure(connection.result())) return ErrorCode::kOther;
  if (connection.broke_off()) return ErrorCode::kIo;
  const int status = connection.response().status;
  // Ceph reports a full quota with status 403, and Amazon a bad token with 400.
  if (status == http::kInsufficientStorage || s3_code == "QuotaExceeded" || s3_code == "EntityTooLarge")
    return ErrorCode::kNoSpace;
  if (status == http::kUnauthorized || status == http::kForbidden || s3_code == "ExpiredToken" ||
      s3_code == "InvalidToken")
    return ErrorCode::kDenied;
  if (status == http::kNotFound) return ErrorCode::kNotFound;
  if (status == http::kMethodNotAllowed || status == http::kNotImplemented) return ErrorCode::kUnsupported;
  // The object was replaced between two requests of one read.
  if (status == http::kPreconditionFailed) return ErrorCode::kDamaged;
  return is_retryable(connection, s3_code) ? ErrorCode::kIo : ErrorCode::kOther;
}

/// Advice for a transfer that broke off. Empty where libcurl's code says nothing in particular.
std::string fix_for_transport(CURLcode result) {
  if (is_certificate_failure(result))
    return "name its authority's certificate, on every host, with storage.storage_options.ca_file or "
           "AWS_CA_BUNDLE";
  if (result == CURLE_COULDNT_RESOLVE_HOST) return "check the endpoint's host name, and this host's DNS";
  if (result == CURLE_COULDNT_RESOLVE_PROXY)
    return "check http_proxy and https_proxy, or add the endpoint to no_proxy";
  if (result == CURLE_COULDNT_CONNECT)
    return "check the endpoint's host and port, and that the server is running";
  if (result == CURLE_SSL_CONNECT_ERROR)
    return "check that the endpoint's port speaks HTTPS, or write it with http://";
  return {};
}

/// Advice for an error that the server has named. Empty for a name that is not known here.
std::string fix_for_code(const std::string& s3_code) {
  constexpr const char* kRenewCredentials =
      "renew the temporary credentials, and set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and "
      "AWS_SESSION_TOKEN or the profile again; a profile's credential_process renews them during a job";
  constexpr const char* kCorrectToken =
      "set AWS_SESSION_TOKEN to the token that belongs to these credentials, or unset it";
  constexpr const char* kCorrectRegion =
      "name the bucket's own region or endpoint: feedbench contacts no other than those that it is given";
  constexpr const char* kFreeQuota =
      "free some space in the bucket or have its quota raised, then repeat the command";
  constexpr const char* kSimplerName = "choose a shorter and plainer folder or file prefix";
  constexpr const char* kKeepUploads =
      "check that nothing else aborts this bucket's uploads, such as a lifecycle rule, then repeat the "
      "command";
  static const std::map<std::string, const char*> kFixes{
      {"NoSuchBucket", "check the bucket's name, or create it"},
      {"InvalidBucketName",
       "correct the bucket's name, which follows s3:// and has 3 to 63 lower-case letters, digits, dots and "
       "hyphens"},
      {"NoSuchKey", "restore it, or repeat the command that wrote it"},
      {"InvalidObjectState", "restore the object from its archive storage class"},
      {"KeyTooLongError", kSimplerName},
      {"XMinioInvalidObjectName", kSimplerName},
      {"RequestTimeTooSkewed", "set this host's clock"},
      {"ExpiredToken", kRenewCredentials},
      {"TokenRefreshRequired", kRenewCredentials},
      {"InvalidToken", kCorrectToken},
      {"InvalidTokenId", kCorrectToken},
      {"InvalidAccessKeyId",
       "check the credentials, also for quotes and blanks: this endpoint does not know that access key ID"},
      {"SignatureDoesNotMatch",
       "check the credentials, also for quotes and blanks: the secret access key is not the one of that "
       "access key ID"},
      {"AuthorizationHeaderMalformed", kCorrectRegion},
      {"IllegalLocationConstraintException", kCorrectRegion},
      {"InvalidRegion", kCorrectRegion},
      {"PermanentRedirect", kCorrectRegion},
      {"QuotaExceeded", kFreeQuota},
      {"XMinioAdminBucketQuotaExceeded", kFreeQuota},
      {"EntityTooLarge", "make the files smaller, or have the server's limit on an object's size raised"},
      {"NoSuchUpload", kKeepUploads},
      {"InvalidPart", kKeepUploads}};
  const auto found = kFixes.find(s3_code);
  return found == kFixes.end() ? "" : found->second;
}

/// Advice for any other error response. Empty where the status says nothing in particular.
std::string fix_for_status(int status, bool has_credentials) {
  if (http::is_redirect(status)) return fix_for_code("PermanentRedirect");
  if (status == http::kUnauthorized || status == http::kForbidden) {
    return has_credentials ? "check the credentials, and what they may do in this bucket; without "
                             "s3:ListBucket, a missing object is refused too"
                           : "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
  }
  if (status == http::kNotFound)
    return "check the bucket and the path, and that the endpoint is the server's S3 port";
  if (status == http::kMethodNotAllowed || status == http::kNotImplemented)
    return "check that the endpoint is an S3 server, and that it offers this operation";
  if (status == http::kPreconditionFailed) return "stop whatever is changing the object";
  if (status == http::kContentTooLarge)
    return "have the limit on a request's size raised, on the server or the proxy before it";
  if (status == http::kInsufficientStorage) return "free some space on the server, then repeat the command";
  if (status == http::kTooManyRequests || status == http::kServiceUnavailable)
    return "the server is overloaded or not ready: use fewer ranks or threads, or raise the stall timeout "
           "and any "
           "storage.storage_options.s3_max_attempts that you have set";
  if (http::is_client_error(status) && status != http::kRequestTimeout)
    return "the server refuses this request as it is: check the bucket, the path, and the endpoint's scheme "
           "and port";
  return {};
}

/// The most specific advice that there is.
std::string fix_for(const Connection& connection, const std::string& s3_code,
                    const S3Credentials& credentials) {
  if (connection.timed_out())
    return "check the server and the network between; if it is only slow, raise the stall timeout";
  if (is_refused_as_expired(connection, s3_code, credentials)) return fix_for_code("ExpiredToken");
  if (s3_code == "InvalidAccessKeyId" && !credentials.token.empty())
    return "the temporary credentials have expired, or are not this endpoint's: " +
           fix_for_code("ExpiredToken");
  const bool has_credentials = !credentials.key_id.empty();
  std::string fix;
  if (connection.broke_off()) {
    fix = fix_for_transport(connection.result());
  } else if (s3_code != "RequestTimeout") {
    // Amazon sends RequestTimeout with status 400, whose advice would blame the request.
    fix = fix_for_code(s3_code);
    if (fix.empty()) fix = fix_for_status(connection.response().status, has_credentials);
  }
  if (!fix.empty()) return fix;
  return "check the endpoint, the server and the network between; storage.storage_options.s3_max_attempts "
         "sets the tries";
}

std::string cause_of_failure(const Connection& connection, const ServerError& error,
                             const S3Credentials& credentials) {
  constexpr size_t kMostQuotedBytes = 300;
  // A server may repeat what it was sent.
  Redactor redact;
  redact.add(credentials.key_id);
  redact.add(credentials.secret);
  redact.add(credentials.token);
  const Response& response = connection.response();
  std::string cause;
  if (connection.broke_off()) {
    cause = connection.transport_error();
  } else {
    const std::string message = redact(error.message).substr(0, kMostQuotedBytes);
    cause = trim(fmt::format("HTTP {} {} {}", response.status, error.code, message));
  }
  if (http::is_redirect(response.status) && response.headers.contains("location"))
    cause += ", to " + redact(response.header("location"));
  if (is_refused_as_expired(connection, error.code, credentials))
    cause += " (the temporary credentials have expired)";
  return cause;
}

}  // namespace

RequestDiagnosis diagnose_request(const Connection& connection, const S3Credentials& credentials) {
  const ServerError error = connection.broke_off() ? ServerError() : parse_error(connection.response().body);
  const bool has_expired = is_refused_as_expired(connection, error.code, credentials);
  return {.is_retryable = is_retryable(connection, error.code),
          .is_throttled = is_throttled(connection, error.code),
          .has_expired = has_expired,
          .s3_code = error.code,
          .code = has_expired ? ErrorCode::kDenied : error_code_for(connection, error.code),
          .cause = cause_of_failure(connection, error, credentials),
          .fix = fix_for(connection, error.code, credentials)};
}

}  // namespace feedbench
