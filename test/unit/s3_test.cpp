#include "s3/signature.hpp"
#include "support.hpp"

using namespace feedbench;

// The four examples of Amazon's page on signing requests with the Authorization header.
TEST_CASE("signatures are those of AWS's published examples") {
  const auto check = [](const char* method, const std::string& path, const Fields& query, Fields headers,
                        const std::string& signature) {
    headers.insert(
        {{"host", "examplebucket.s3.amazonaws.com"},
         {"x-amz-date", "20130524T000000Z"},
         {"x-amz-content-sha256", "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}});
    const std::string header =
        authorization({"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}, "us-east-1",
                      method, uri_encode(path, true), canonical_query(query), headers);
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

TEST_CASE("a region alone names Amazon's endpoint, and an endpoint is only a host") {
  CHECK(complete_s3_options({.endpoints = {"http://a:9000/"}, .style = "auto"}).endpoints ==
        Strings{"http://a:9000"});
  for (const char* wrong : {"a:9000", "ftp://a", "http://user:word@a", "http://a/bucket"}) {
    check_error([&] { complete_s3_options({.endpoints = {wrong}}); }, "a scheme, a host and a port");
  }
  for (const char* name : {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_PROFILE"}) unsetenv(name);
  setenv("AWS_CONFIG_FILE", "/dev/null", 1);
  const S3Options amazon = complete_s3_options({.region = "eu-west-1", .style = "auto"});
  CHECK(amazon.endpoints == Strings{"https://s3.eu-west-1.amazonaws.com"});
  CHECK(amazon.style == "false");
}
