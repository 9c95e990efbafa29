#include <fmt/format.h>

#include "s3/options.hpp"
#include "s3/retries.hpp"
#include "s3/signature.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

/// The waits between the tries of a request that always fails in the same way, without their random part.
std::vector<double> waits_of(RetrySchedule schedule, const RetrySchedule::Failure& failure) {
  std::vector<double> waits;
  while (const auto wait = schedule.wait_after(failure, 0)) waits.push_back(*wait);
  return waits;
}

}  // namespace

// The four examples of Amazon's page on signing requests with the Authorization header.
TEST_CASE("signatures are those of AWS's published examples") {
  const auto check = [](const char* method, const std::string& path, const Fields& query, Fields headers,
                        const std::string& signature) {
    headers.insert(
        {{"host", "examplebucket.s3.amazonaws.com"},
         {"x-amz-date", "20130524T000000Z"},
         {"x-amz-content-sha256", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}});
    const std::string header = authorization(
        {.key_id = "AKIAIOSFODNN7EXAMPLE", .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}, "us-east-1",
        method, canonical_path(path), canonical_query(query), headers);
    CHECK(header.starts_with(
        "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"));
    CHECK(header.substr(header.rfind('=') + 1) == signature);
  };
  check("GET", "/test.txt", {}, {{"range", "bytes=0-9"}},
        "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  check("PUT", "/test$file.text", {},
        {{"date", "Fri, 24 May 2013 00:00:00 GMT"},
         {"x-amz-storage-class", "REDUCED_REDUNDANCY"},
         {"x-amz-content-sha256", "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072"}},
        "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
  check("GET", "/", {{"lifecycle", ""}}, {},
        "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
  check("GET", "/", {{"prefix", "J"}, {"max-keys", "2"}}, {},
        "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

TEST_CASE("every byte of a path or a query is encoded as SigV4 asks") {
  const std::string unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
  for (int value = 0; value < 256; ++value) {
    const std::string byte(1, static_cast<char>(value));
    const std::string encoded = contains(unreserved, byte) ? byte : fmt::format("%{:02X}", value);
    CHECK(canonical_query({{"name", byte}}) == "name=" + encoded);
    CHECK(canonical_path(byte) == (byte == "/" ? byte : encoded));
  }
  CHECK(canonical_path("/a b//../%2F/") == "/a%20b//../%252F/");
}

TEST_CASE("throttling backs off from 1 s, until the stall timeout or the tries that the user has set") {
  using Waits = std::vector<double>;
  CHECK(waits_of({0, 120}, {.is_throttled = true}) == Waits{1, 2, 4, 8, 16, 16, 16, 16, 16, 13});
  CHECK(waits_of({0, 10}, {.is_throttled = true, .silent_seconds = 1}) == Waits{1, 2, 3});
  CHECK(waits_of({3, 120}, {.is_throttled = true}) == Waits{1, 2});
  CHECK(waits_of({0, 120}, {}) == Waits{0.05, 0.1, 0.2, 0.4});
  CHECK(waits_of({0, 0}, {}).size() == 4);
}

TEST_CASE("the tries of a request that is never answered fit within the stall timeout") {
  const double stall = GENERATE(4.0, 120.0, 3600.0);
  RetrySchedule schedule(100, stall);
  const double first = schedule.silence_limit_seconds();
  const double wait = schedule.wait_after({.timed_out = true, .silent_seconds = first}, 0).value_or(stall);
  const double second = schedule.silence_limit_seconds();
  CHECK(first == stall / 4);
  CHECK(first + wait + second == Approx(0.9 * stall));
  CHECK(!schedule.wait_after({.timed_out = true, .silent_seconds = second}, 0));
}

TEST_CASE("an only try has all the time, and without a stall timeout no try has a limit") {
  CHECK(RetrySchedule(1, 100).silence_limit_seconds() == Approx(90));
  CHECK(RetrySchedule(1, 0).silence_limit_seconds() == 0);
}

TEST_CASE("the default parts of a checkpoint's file fit in half of a rank's memory, and are at least four") {
  const auto parts_in = [](uint64_t memory) {
    return PartOptions{.memory_bytes = memory}.in_flight_for(true);
  };
  CHECK(parts_in(272 * kMiB) == 16);
  CHECK(parts_in(128 * kMiB) == 7);
  CHECK(parts_in(kMiB) == 4);
  CHECK(PartOptions{.memory_bytes = 128 * kMiB}.is_short_of_memory());
  CHECK(!PartOptions{.in_flight = 16, .memory_bytes = kMiB}.is_short_of_memory());
}

TEST_CASE("the ranges of a load keep nearly all connections busy in every round") {
  const PartOptions parts;
  for (uint64_t length = 4 * kMiB; length < 4 * kGiB; length += (length / 7) + 1) {
    CAPTURE(length);
    const uint64_t range = parts.range_bytes(length);
    CHECK(range <= parts.bytes);
    CHECK(divide_up(length, range) % 16 == 0);
  }
  CHECK(parts.range_bytes(0) == 256 * kKiB);
  CHECK(parts.upload_part_bytes(1000 * kGiB) == divide_up(1000 * kGiB, 10000));
}
