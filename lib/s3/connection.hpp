#pragma once

#include <curl/curl.h>

#include <string>

#include "base/bytes.hpp"
#include "s3/signature.hpp"

namespace feedbench {

/// One HTTP connection that is kept alive, and the exchange that is under way on it. One thread uses it at a
/// time. Nothing is received unless that thread asks, so a slow reader holds back the server and memory stays
/// small.
class Connection {
 public:
  Connection(std::string endpoint, const std::string& ca_file);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }

  /// Abandons any exchange, and begins another. `content` must last until it has ended.
  void send(const std::string& method, const std::string& url, const Fields& headers, Bytes content);
  /// Waits until the response's headers are complete, or the exchange has ended.
  void await_headers();
  /// Waits until `body` has grown, or the exchange has ended.
  void await_body();
  void abandon();

  [[nodiscard]] bool ended() const { return !active_; }
  /// Why the exchange broke off, or nothing.
  [[nodiscard]] std::string fault() const;
  [[nodiscard]] CURLcode result() const { return result_; }

  int status = 0;
  Fields headers;    ///< Of the response, with names in lower case.
  std::string body;  ///< What has arrived. The user removes what it has taken.

 private:
  void run_until(const auto& enough);
  void take_header(std::string_view line);
  void take_body(Bytes bytes);

  std::string endpoint_;
  CURLM* multi_;
  CURL* easy_;
  curl_slist* request_headers_ = nullptr;
  Bytes unsent_;
  bool active_ = false;
  bool paused_ = false;
  bool headers_complete_ = false;
  CURLcode result_ = CURLE_OK;
  std::string message_ = std::string(CURL_ERROR_SIZE, 0);
};

}  // namespace feedbench
