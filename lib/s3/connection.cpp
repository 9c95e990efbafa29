#include "connection.hpp"

#include <fmt/format.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "authorities.hpp"
#include "base/activity.hpp"
#include "base/error.hpp"
#include "tls_read_ahead.hpp"
#include "tls_sessions.hpp"

namespace feedbench {
namespace {

constexpr long kConnectSeconds = 10;
/// The size of libcurl's buffers for sending and for receiving.
constexpr long kBufferSize = 256 * kKiB;
/// Receiving pauses once this many bytes of a body wait for the reader.
constexpr size_t kPauseAtBytes = kBufferSize / 2;
/// A connection reads ahead once one body has brought this much, so small objects cost no memory for it.
constexpr uint64_t kReadAheadAfterBytes = 256 * kKiB;
constexpr double kLongestPollSeconds = 0.25;

/// The first call also initializes libcurl.
CURLM* new_multi_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw failure("libcurl cannot start");
  return curl_multi_init();
}

/// The number in a line such as "HTTP/1.1 200 OK".
int parse_status_line(std::string_view line) {
  constexpr size_t kStatusDigits = 3;
  const std::string_view digits = line.substr(line.find(' ') + 1, kStatusDigits);
  return static_cast<int>(parse_digits(digits).value_or(http::kNoStatus));
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

Connection::Connection(std::string endpoint, const std::string& ca_file)
    : endpoint_(std::move(endpoint)), multi_(new_multi_handle()), easy_(curl_easy_init()) {
  if (multi_ == nullptr || easy_ == nullptr) throw system_failure("prepare a connection to", endpoint_);
  set_callbacks();
  track_sockets();
  curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, error_text_.data());
  curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
  // "." and ".." may be parts of an object's key, and the path must be sent as it was signed.
  curl_easy_setopt(easy_, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy_, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy_, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(easy_, CURLOPT_BUFFERSIZE, kBufferSize);
  curl_easy_setopt(easy_, CURLOPT_UPLOAD_BUFFERSIZE, kBufferSize);
  curl_easy_setopt(easy_, CURLOPT_USERAGENT, "feedbench");
  curl_easy_setopt(easy_, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  // A proxy from the environment would be measured in place of the storage.
  curl_easy_setopt(easy_, CURLOPT_PROXY, "");
  if (endpoint_.starts_with("https://")) {
    trust_authorities(easy_, ca_file);
    share_tls_sessions(easy_, endpoint_, ca_file);
  }
}

Connection::~Connection() {
  abandon();
  curl_easy_cleanup(easy_);
  curl_multi_cleanup(multi_);
  curl_slist_free_all(request_headers_);
}

void Connection::set_callbacks() {
  // libcurl always passes 1 as the size of an item that it has received, so the count is in bytes.
  const curl_write_callback receive_body = [](char* bytes, size_t /*item_size*/, size_t count, void* self) {
    static_cast<Connection*>(self)->on_body({bytes, count});
    return count;
  };
  const curl_write_callback receive_header = [](char* bytes, size_t /*item_size*/, size_t count, void* self) {
    static_cast<Connection*>(self)->on_header_line({bytes, count});
    return count;
  };
  const curl_read_callback send_content = [](char* out, size_t item_size, size_t count, void* self) {
    Bytes& unsent = static_cast<Connection*>(self)->unsent_;
    const size_t copied = unsent.copy(out, item_size * count);
    unsent.remove_prefix(copied);
    return copied;
  };
  curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, receive_body);
  curl_easy_setopt(easy_, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(easy_, CURLOPT_HEADERFUNCTION, receive_header);
  curl_easy_setopt(easy_, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(easy_, CURLOPT_READFUNCTION, send_content);
  curl_easy_setopt(easy_, CURLOPT_READDATA, this);
}

// libcurl names a transfer's socket only once the transfer has ended.
void Connection::track_sockets() {
  const curl_sockopt_callback opened = [](void* self, curl_socket_t socket, curlsocktype /*purpose*/) {
    static_cast<Connection*>(self)->sockets_.push_back(socket);
    return CURL_SOCKOPT_OK;
  };
  const curl_closesocket_callback close_socket = [](void* self, curl_socket_t socket) {
    std::erase(static_cast<Connection*>(self)->sockets_, socket);
    return close(socket);
  };
  curl_easy_setopt(easy_, CURLOPT_SOCKOPTFUNCTION, opened);
  curl_easy_setopt(easy_, CURLOPT_SOCKOPTDATA, this);
  curl_easy_setopt(easy_, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
  curl_easy_setopt(easy_, CURLOPT_CLOSESOCKETDATA, this);
}

void Connection::set_request_headers(const Fields& headers) {
  curl_slist_free_all(request_headers_);
  // The empty header stops libcurl from sending "Expect: 100-continue", which costs an upload a round trip.
  request_headers_ = curl_slist_append(nullptr, "Expect:");
  for (const auto& [name, value] : headers) {
    const std::string line = fmt::format("{}: {}", name, value);
    request_headers_ = curl_slist_append(request_headers_, line.c_str());
  }
  curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, request_headers_);
}

void Connection::start(const Exchange& exchange) {
  using enum http::Method;
  const http::Method method = exchange.method;
  abandon();
  curl_easy_setopt(easy_, CURLOPT_URL, exchange.url.c_str());
  set_request_headers(exchange.headers);
  // CURLOPT_HTTPGET undoes the two options below it, which the previous transfer may have set.
  curl_easy_setopt(easy_, CURLOPT_HTTPGET, 1L);
  if (method == kHead) curl_easy_setopt(easy_, CURLOPT_NOBODY, 1L);
  if (method == kPut || method == kPost) curl_easy_setopt(easy_, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(easy_, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(exchange.content.size()));
  curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, http::name_of(method));
  unsent_ = exchange.content;
  has_progressed_ = exchange.has_progressed;
  silence_limit_seconds_ = exchange.silence_limit_seconds;
  silence_seconds_ = 0;
  longest_silence_seconds_ = 0;
  unacknowledged_bytes_ = 0;
  timed_out_ = false;

  // The response is cleared and not replaced, so that the body keeps its memory.
  response_.status = http::kNoStatus;
  response_.headers.clear();
  response_.body.clear();
  body_bytes_ = 0;
  has_all_headers_ = false;
  is_paused_ = false;
  result_ = CURLE_OK;

  const CURLMcode added = curl_multi_add_handle(multi_, easy_);
  if (added != CURLM_OK) throw std::bad_alloc();
  is_active_ = true;
}

void Connection::on_header_line(std::string_view line) {
  line = trim(line);
  const size_t colon = line.find(':');
  if (line.starts_with("HTTP/")) {
    response_.status = parse_status_line(line);
  } else if (colon != std::string_view::npos) {
    response_.headers[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  // An empty line ends the headers. After a status of 1xx, the real response is still to come.
  has_all_headers_ = line.empty() && response_.status >= http::kOk;
}

void Connection::on_body(Bytes bytes) {
  response_.body += bytes;
  body_bytes_ += bytes.size();
  // libcurl goes on receiving for as long as the server sends, which would push the body out of the CPU's
  // cache.
  if (response_.body.size() >= kPauseAtBytes) pause();
}

void Connection::pause() {
  if (is_paused_) return;
  is_paused_ = true;
  curl_easy_pause(easy_, CURLPAUSE_RECV);
}

int64_t Connection::unacknowledged_bytes() const {
  int64_t total = 0;
  for (const curl_socket_t socket : sockets_) {
    int bytes = 0;
    if (ioctl(socket, SIOCOUTQ, &bytes) == 0) total += bytes;
  }
  return total;
}

// libcurl's own limit on a low speed would also count the time in which a reader does not ask for more.
void Connection::await_network() {
  const Instant began = Clock::now();
  int ready_sockets = 0;
  curl_multi_poll(multi_, nullptr, 0, static_cast<int>(kLongestPollSeconds * 1000), &ready_sockets);
  // A poll that took far longer than it was given means that this process was suspended.
  silence_seconds_ += std::min(to_seconds(Clock::now() - began), 2 * kLongestPollSeconds);
  longest_silence_seconds_ = std::max(longest_silence_seconds_, silence_seconds_);

  // The kernel may hold megabytes of an upload, and no socket gets ready while a slow link drains them.
  const int64_t unacknowledged = ready_sockets > 0 ? 0 : unacknowledged_bytes();
  const bool has_moved = ready_sockets > 0 || unacknowledged < unacknowledged_bytes_;
  unacknowledged_bytes_ = unacknowledged;
  if (has_moved) {
    silence_seconds_ = 0;
    Activities::note_progress();
    if (has_progressed_ != nullptr) has_progressed_->store(true, std::memory_order_relaxed);
  } else if (silence_limit_seconds_ > 0 && silence_seconds_ >= silence_limit_seconds_) {
    result_ = CURLE_OPERATION_TIMEDOUT;
    timed_out_ = true;
    abandon();
  }
}

void Connection::perform() {
  if (is_paused_) {
    // The flag is cleared first, because resuming can call `on_body`, which may pause again.
    is_paused_ = false;
    curl_easy_pause(easy_, CURLPAUSE_CONT);
  }
  int running_transfers = 0;
  const CURLMcode performed = curl_multi_perform(multi_, &running_transfers);
  if (performed != CURLM_OK) throw std::bad_alloc();
  if (running_transfers > 0) return;
  int further_messages = 0;
  const CURLMsg* done = curl_multi_info_read(multi_, &further_messages);
  result_ = done == nullptr ? CURLE_RECV_ERROR : done->data.result;
  abandon();
}

bool Connection::perform_with_read_ahead() {
  if (body_bytes_ >= kReadAheadAfterBytes) start_tls_read_ahead(easy_);
  const size_t buffered_before = tls_bytes_read_ahead(easy_);
  const uint64_t body_bytes_before = body_bytes_;
  // When a transfer is resumed, libcurl reads whether or not the socket has anything.
  if (buffered_before > 0) pause();
  perform();
  const size_t buffered = tls_bytes_read_ahead(easy_);
  const bool has_moved = buffered != buffered_before || body_bytes_ != body_bytes_before;
  return buffered > 0 && has_moved;
}

void Connection::run_until(const auto& has_enough) {
  while (is_active_) {
    const bool has_more_buffered = perform_with_read_ahead();
    if (!is_active_) return;
    // A larger piece of the body costs the reader less than several small ones.
    if (has_more_buffered && !is_paused_) continue;
    if (has_enough()) {
      silence_seconds_ = 0;
      return;
    }
    if (!is_paused_) await_network();
  }
}

void Connection::await_headers() {
  run_until([&] { return has_all_headers_; });
}

void Connection::await_body() {
  const size_t size_before = response_.body.size();
  run_until([&] { return response_.body.size() > size_before; });
}

void Connection::abandon() {
  if (!is_active_) return;
  is_active_ = false;
  curl_multi_remove_handle(multi_, easy_);
}

std::string Connection::transport_error() const {
  if (timed_out_) return "the server was silent for " + format_duration(silence_limit_seconds_);
  const bool has_details = error_text_.front() != '\0';
  return has_details ? error_text_.data() : curl_easy_strerror(result_);
}

}  // namespace feedbench
