#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/wire.hpp"
#include "formats/format.hpp"
#include "os/process.hpp"
#include "s3/s3.hpp"
#include "storage/posix.hpp"
#include "storage/simulated.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

/// An object store on a loopback port of its own, which answers every request with the same error.
class FailingStore {
 public:
  FailingStore(int status, std::string code)
      : status_(status), code_(std::move(code)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {.s_addr = htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof address;
    REQUIRE(bind(listener_.get(), generic, length) == 0);
    REQUIRE(listen(listener_.get(), 4) == 0);
    REQUIRE(getsockname(listener_.get(), generic, &length) == 0);
    endpoint_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    setenv("no_proxy", "127.0.0.1", 1);
    thread_ = std::jthread([this] { serve(); });
  }
  FailingStore(const FailingStore&) = delete;
  FailingStore& operator=(const FailingStore&) = delete;
  ~FailingStore() { shutdown(listener_.get(), SHUT_RDWR); }

  [[nodiscard]] std::unique_ptr<Storage> storage() const {
    return s3_storage(
        {.endpoints = {endpoint_}, .region = "test", .style = AddressingStyle::kPath, .attempts = 1}, {});
  }

 private:
  void serve() const {
    while (const Descriptor client{accept(listener_.get(), nullptr, nullptr)}) {
      std::string request;
      char byte = 0;
      while (!request.ends_with("\r\n\r\n") && read(client.get(), &byte, 1) == 1) request += byte;
      const std::string body = fmt::format("<Error><Code>{}</Code></Error>", code_);
      const std::string answer =
          fmt::format("HTTP/1.1 {} No\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}", status_,
                      body.size(), request.starts_with("HEAD") ? "" : body);
      send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    }
  }

  int status_;
  std::string code_;
  Descriptor listener_;
  std::string endpoint_;
  std::jthread thread_;
};

}  // namespace

TEST_CASE("an error's code follows from errno") {
  const std::map<int, ErrorCode> codes{{ENOENT, ErrorCode::kNotFound},     {EACCES, ErrorCode::kDenied},
                                       {EROFS, ErrorCode::kDenied},        {ENOSPC, ErrorCode::kNoSpace},
                                       {EDQUOT, ErrorCode::kNoSpace},      {EIO, ErrorCode::kIo},
                                       {ENOTSUP, ErrorCode::kUnsupported}, {EMFILE, ErrorCode::kOther}};
  for (const auto& [number, code] : codes) {
    errno = number;
    const Error error = system_failure("read", "f");
    INFO(error.cause);
    CHECK(error.code == code);
  }
}

TEST_CASE("an error has the code and the status of its kind, and keeps them between ranks") {
  CHECK(failure("x").code == ErrorCode::kOther);
  CHECK(usage_error("x").code == ErrorCode::kUsage);
  CHECK(usage_error("x").status == kExitUsage);
  CHECK(failure(ErrorCode::kIo, "x").status == kExitFailed);
  CHECK(code_of([] { check_size("f", 1, 2); }) == ErrorCode::kDamaged);
  const auto stopped = unpack<Error>(pack(stopped_by(SIGTERM)));
  CHECK(stopped.code == ErrorCode::kStopped);
  CHECK(stopped.status == kExitSignal + SIGTERM);
}

TEST_CASE("every back end gives the same code for a missing file") {
  const TemporaryFolder folder;
  const FailingStore store(404, "NoSuchKey");
  const auto simulated = simulated_storage({.files = [](const std::string&) { return std::nullopt; }});
  CHECK(code_of([&] { posix_storage()->open(folder.path + "/f", Access::kWhole); }) == ErrorCode::kNotFound);
  CHECK(code_of([&] { simulated->open("f", Access::kWhole); }) == ErrorCode::kNotFound);
  CHECK(code_of([&] { store.storage()->open("s3://b/f", Access::kWhole); }) == ErrorCode::kNotFound);
}

TEST_CASE("an object store's errors have the codes of a file system's") {
  const auto code_for = [](int status, const std::string& code) {
    const FailingStore store(status, code);
    return code_of([&] { store.storage()->open("s3://b/f", Access::kWhole); });
  };
  CHECK(code_for(403, "SignatureDoesNotMatch") == ErrorCode::kDenied);
  // This store refuses the listing too, so nothing shows that the object is there.
  CHECK(code_for(403, "AccessDenied") == ErrorCode::kNotFound);
  CHECK(code_for(400, "ExpiredToken") == ErrorCode::kDenied);
  CHECK(code_for(403, "QuotaExceeded") == ErrorCode::kNoSpace);
  CHECK(code_for(507, "InsufficientStorage") == ErrorCode::kNoSpace);
  CHECK(code_for(500, "InternalError") == ErrorCode::kIo);
  CHECK(code_for(501, "NotImplemented") == ErrorCode::kUnsupported);
  CHECK(code_for(400, "InvalidArgument") == ErrorCode::kOther);
}

TEST_CASE("a refused HEAD is repeated as a GET, whose answer says why") {
  const FailingStore refusing(403, "SignatureDoesNotMatch");
  check_error([&] { refusing.storage()->size("s3://b/f"); }, "SignatureDoesNotMatch");
  const FailingStore broken(500, "InternalError");
  check_error([&] { broken.storage()->size("s3://b/f"); }, "HEAD s3://b/f failed");
}

TEST_CASE("an error that quotes its input cannot steer the terminal") {
  const Error error = usage_error("'\033[2Jcafé\r' is not a host\n\tsaid the file", "remove \a");
  CHECK(error.text() == "error: '?[2Jcafé?' is not a host\n\tsaid the file\n  fix: remove ?");
}
