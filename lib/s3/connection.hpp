#pragma once

#include <curl/curl.h>

#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "http.hpp"
#include "s3/signature.hpp"

namespace feedbench {

/// An HTTP response, or as much of one as has arrived.
struct Response {
  int status = http::kNoStatus;
  Fields headers;  ///< Their names are in lower case.
  std::string body;

  /// The value of a header, or the empty string if there is none. `name` must be in lower case.
  [[nodiscard]] std::string header(const std::string& name) const;
};

/// A request as it is sent.
struct Exchange {
  http::Method method = http::Method::kGet;
  std::string url;
  Fields headers;
  Bytes content;  ///< It must last until the transfer has ended.
  /// The transfer breaks off once it has been waited for this long with no byte moving either way. Time in
  /// which nobody waits, as with a slow reader, does not count. 0 is no limit.
  double silence_limit_seconds = 0;
  std::atomic<bool>* has_progressed = nullptr;  ///< If not null, it is set whenever bytes move.
};

/// One HTTP connection that is kept alive, and the transfer (a request and its response) that is under way on
/// it. One thread uses it at a time. Nothing is sent or received unless that thread waits for it, so a slow
/// reader holds back the server and memory stays small. A transfer that fails throws nothing: it ends, and
/// `result` says why. Whenever bytes move, the waiting thread's watched call is told of progress.
class Connection {
 public:
  /// Does not connect yet. `endpoint` is the server's URL, for messages. An empty `ca_file` stands for the
  /// system's certificate authorities.
  Connection(std::string endpoint, const std::string& ca_file);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  [[nodiscard]] const std::string& endpoint() const { return endpoint_; }

  /// Abandons any transfer, and begins another.
  void start(const Exchange& exchange);
  /// Waits until the response's headers are complete, or the transfer has ended.
  void await_headers();
  /// Waits until the response's body has grown, or the transfer has ended.
  void await_body();
  /// Ends any transfer. If its response has not all arrived, the next transfer has to connect again.
  void abandon();

  /// What has arrived in the latest transfer. The caller may clear the part of the body that it has used.
  [[nodiscard]] Response& response() { return response_; }
  [[nodiscard]] const Response& response() const { return response_; }
  /// Whether the transfer is complete, has broken off or was abandoned.
  [[nodiscard]] bool ended() const { return !is_active_; }
  /// `CURLE_OK` unless the transfer has broken off. A response with an error status is not such a case.
  [[nodiscard]] CURLcode result() const { return result_; }
  [[nodiscard]] bool broke_off() const { return result_ != CURLE_OK; }
  /// Whether the transfer broke off at its limit on silence.
  [[nodiscard]] bool timed_out() const { return timed_out_; }
  /// The longest that the transfer has been waited for with no byte moving.
  [[nodiscard]] double longest_silence_seconds() const { return longest_silence_seconds_; }
  /// The words for why the transfer broke off.
  [[nodiscard]] std::string transport_error() const;

 private:
  /// Drives the transfer until `has_enough()` is true, or the transfer ends.
  void run_until(const auto& has_enough);
  /// Lets libcurl do what it can without waiting, which may end the transfer.
  void perform();
  /// The same with the buffer of tls_read_ahead.hpp. Returns whether to go on without waiting for the socket.
  bool perform_with_read_ahead();
  /// Waits a moment for the socket, and ends the transfer if it has been silent for too long.
  void await_network();
  /// The bytes that the kernel has taken from us, and the server has not acknowledged yet.
  [[nodiscard]] int64_t unacknowledged_bytes() const;
  /// Stops receiving until the next `perform`.
  void pause();
  void set_callbacks();
  void track_sockets();
  void set_request_headers(const Fields& headers);
  void on_header_line(std::string_view line);
  void on_body(Bytes bytes);

  std::string endpoint_;
  /// Only libcurl's multi interface returns in the middle of a transfer. Its handle owns the socket.
  CURLM* multi_;
  CURL* easy_;
  curl_slist* request_headers_ = nullptr;
  Bytes unsent_;  ///< The part of the request's content that libcurl has not taken yet.
  Response response_;
  uint64_t body_bytes_ = 0;  ///< All that the response has brought, whatever the caller has cleared.
  bool is_active_ = false;
  bool is_paused_ = false;
  bool has_all_headers_ = false;
  std::vector<curl_socket_t> sockets_;  ///< One, or two while IPv4 and IPv6 are both being tried.
  std::atomic<bool>* has_progressed_ = nullptr;
  double silence_limit_seconds_ = 0;
  double silence_seconds_ = 0;  ///< Since bytes last moved.
  double longest_silence_seconds_ = 0;
  int64_t unacknowledged_bytes_ = 0;  ///< At the last look in this silence, or 0.
  bool timed_out_ = false;
  CURLcode result_ = CURLE_OK;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
};

}  // namespace feedbench
