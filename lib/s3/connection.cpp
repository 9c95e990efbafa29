#include "connection.hpp"

#include "base/error.hpp"
#include "base/files.hpp"

namespace feedbench {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kBufferSize = 256 * kKiB;

CURLM* new_multi() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw failure("libcurl cannot start");
  return curl_multi_init();
}

/// A libcurl that was built on Debian does not know where RHEL keeps its authorities.
std::string system_authorities() {
  constexpr const char* kOfRhel = "/etc/pki/tls/certs/ca-bundle.crt";
  static const bool on_rhel = path_exists(kOfRhel);
  return on_rhel ? kOfRhel : "";
}

}  // namespace

Connection::Connection(std::string endpoint, const std::string& ca_file)
    : endpoint_(std::move(endpoint)), multi_(new_multi()), easy_(curl_easy_init()) {
  if (multi_ == nullptr || easy_ == nullptr) throw system_failure("prepare a connection to", endpoint_);
  const curl_write_callback on_body = [](char* bytes, size_t, size_t size, void* self) {
    static_cast<Connection*>(self)->take_body({bytes, size});
    return size;
  };
  const curl_write_callback on_header = [](char* bytes, size_t, size_t size, void* self) {
    static_cast<Connection*>(self)->take_header({bytes, size});
    return size;
  };
  const curl_read_callback on_send = [](char* out, size_t unit, size_t count, void* self) {
    Bytes& unsent = static_cast<Connection*>(self)->unsent_;
    const size_t size = unsent.copy(out, unit * count);
    unsent.remove_prefix(size);
    return size;
  };
  curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(easy_, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(easy_, CURLOPT_READFUNCTION, on_send);
  for (const CURLoption data : {CURLOPT_WRITEDATA, CURLOPT_HEADERDATA, CURLOPT_READDATA})
    curl_easy_setopt(easy_, data, this);
  curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, message_.data());
  curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy_, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(easy_, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy_, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(easy_, CURLOPT_BUFFERSIZE, kBufferSize);
  curl_easy_setopt(easy_, CURLOPT_UPLOAD_BUFFERSIZE, kBufferSize);
  curl_easy_setopt(easy_, CURLOPT_USERAGENT, "feedbench");
  curl_easy_setopt(easy_, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  // A proxy from the environment would be measured in place of the storage.
  curl_easy_setopt(easy_, CURLOPT_PROXY, "");
  if (const std::string file = ca_file.empty() ? system_authorities() : ca_file; !file.empty())
    curl_easy_setopt(easy_, CURLOPT_CAINFO, file.c_str());
}

Connection::~Connection() {
  abandon();
  curl_easy_cleanup(easy_);
  curl_multi_cleanup(multi_);
  curl_slist_free_all(request_headers_);
}

void Connection::send(const std::string& method, const std::string& url, const Fields& request_headers,
                      Bytes content) {
  abandon();
  curl_slist_free_all(request_headers_);
  request_headers_ = curl_slist_append(nullptr, "Expect:");
  for (const auto& [name, value] : request_headers)
    request_headers_ =
        curl_slist_append(request_headers_, std::string(name).append(": ").append(value).c_str());
  curl_easy_setopt(easy_, CURLOPT_URL, url.c_str());
  curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, request_headers_);
  curl_easy_setopt(easy_, CURLOPT_HTTPGET, 1L);
  if (method == "HEAD") curl_easy_setopt(easy_, CURLOPT_NOBODY, 1L);
  if (method == "PUT" || method == "POST") curl_easy_setopt(easy_, CURLOPT_UPLOAD, 1L);
  curl_easy_setopt(easy_, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(content.size()));
  curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, method.c_str());
  unsent_ = content;
  status = 0;
  headers.clear();
  body.clear();
  headers_complete_ = paused_ = false;
  result_ = CURLE_OK;
  active_ = curl_multi_add_handle(multi_, easy_) == CURLM_OK;
  if (!active_) throw std::bad_alloc();
}

void Connection::take_header(std::string_view line) {
  line = trim(line);
  const size_t colon = line.find(':');
  if (line.starts_with("HTTP/")) {
    status = static_cast<int>(parse_digits(line.substr(line.find(' ') + 1, 3)).value_or(0));
  } else if (colon != std::string_view::npos) {
    headers[lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  headers_complete_ = line.empty() && status >= 200;
}

void Connection::take_body(Bytes bytes) {
  body += bytes;
  // libcurl goes on receiving for as long as the server sends, which would push the body out of the CPU's
  // cache.
  if (body.size() >= kBufferSize / 2 && !std::exchange(paused_, true)) curl_easy_pause(easy_, CURLPAUSE_RECV);
}

void Connection::run_until(const auto& enough) {
  while (active_) {
    if (std::exchange(paused_, false)) curl_easy_pause(easy_, CURLPAUSE_CONT);
    int running = 0;
    if (curl_multi_perform(multi_, &running) != CURLM_OK) throw std::bad_alloc();
    if (running == 0) {
      int queued = 0;
      const CURLMsg* done = curl_multi_info_read(multi_, &queued);
      result_ = done == nullptr ? CURLE_RECV_ERROR : done->data.result;
      abandon();
    }
    if (!active_ || enough()) return;
    if (!paused_) curl_multi_poll(multi_, nullptr, 0, 1000, nullptr);
  }
}

void Connection::await_headers() {
  run_until([&] { return headers_complete_; });
}

void Connection::await_body() {
  run_until([&, before = body.size()] { return body.size() > before; });
}

void Connection::abandon() {
  if (std::exchange(active_, false)) curl_multi_remove_handle(multi_, easy_);
}

std::string Connection::fault() const {
  if (result_ == CURLE_OK) return {};
  return message_[0] != 0 ? message_.c_str() : curl_easy_strerror(result_);
}

}  // namespace feedbench
