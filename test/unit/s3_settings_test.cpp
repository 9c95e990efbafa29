// What the environment and the AWS profiles mean. No test here makes a request.

#include <fmt/format.h>

#include <fstream>
#include <map>

#include "s3/credential_process.hpp"
#include "s3/options.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

/// Hides the AWS settings of the user who runs the tests, and restores them at the end.
class AwsEnvironment {
 public:
  AwsEnvironment() {
    for (const char* name : {"AWS_ACCESS_KEY_ID",
                             "AWS_SECRET_ACCESS_KEY",
                             "AWS_SESSION_TOKEN",
                             "AWS_REGION",
                             "AWS_DEFAULT_REGION",
                             "AWS_ENDPOINT_URL",
                             "AWS_ENDPOINT_URL_S3",
                             "AWS_PROFILE",
                             "AWS_CA_BUNDLE",
                             "AWS_MAX_ATTEMPTS",
                             "AWS_CONFIG_FILE",
                             "AWS_SHARED_CREDENTIALS_FILE",
                             "AWS_DEFAULT_PROFILE",
                             "AWS_SECURITY_TOKEN",
                             "AWS_CREDENTIAL_EXPIRATION",
                             "AWS_WEB_IDENTITY_TOKEN_FILE",
                             "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                             "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                             "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                             "AWS_USE_FIPS_ENDPOINT",
                             "AWS_USE_DUALSTACK_ENDPOINT",
                             "S3_ENDPOINT_URIS",
                             "S3_ENDPOINT_TEMPLATE",
                             "S3_ENDPOINT_FILE",
                             "S3_ENDPOINT"}) {
      saved_[name] = environment(name);
      unsetenv(name);
    }
    write_profiles("", "");
  }
  AwsEnvironment(const AwsEnvironment&) = delete;
  AwsEnvironment& operator=(const AwsEnvironment&) = delete;
  ~AwsEnvironment() {
    for (const auto& [name, value] : saved_) {
      unsetenv(name.c_str());
      if (!value.empty()) setenv(name.c_str(), value.c_str(), 1);
    }
  }

  /// Gives the two profile files these texts.
  void write_profiles(const std::string& config, const std::string& credentials) const {
    const std::string config_path = folder_.path + "/config";
    const std::string credentials_path = folder_.path + "/credentials";
    std::ofstream(config_path) << config;
    std::ofstream(credentials_path) << credentials;
    setenv("AWS_CONFIG_FILE", config_path.c_str(), 1);
    setenv("AWS_SHARED_CREDENTIALS_FILE", credentials_path.c_str(), 1);
  }

 private:
  TemporaryFolder folder_;
  std::map<std::string, std::string> saved_;
};

Strings endpoints_in_lab() { return complete_s3_options({.region = "lab"}).endpoints; }

S3Credentials credentials_printed_as(const std::string& output) {
  return run_credential_process(shell_line({"printf", "%s", output}));
}

}  // namespace

TEST_CASE("an endpoint is only a scheme, a host and a port, and keeps its spelling") {
  const AwsEnvironment aws;
  CHECK(complete_s3_options({.endpoints = {"http://a:9000/"}}).endpoints == Strings{"http://a:9000"});
  const Strings sound{"https://A.b:443", "http://a_b:09000", "http://127.1", "http://[::1]:9000"};
  CHECK(complete_s3_options({.endpoints = sound}).endpoints == sound);
  for (const char* wrong :
       {"a:9000", "ftp://a", "http://", "http:/a", "http:///a", "http://a/bucket", "http://a?", "http://a#",
        "http://a:99999", "http://user:hunter2@a", "user:hunter2@a", "http://user:hunter2"}) {
    CAPTURE(wrong);
    const std::string message = error_of([&] { complete_s3_options({.endpoints = {wrong}}); });
    CHECK(contains(message, "more than a host and a port"));
    CHECK(!contains(message, "hunter2"));
  }
}

TEST_CASE("a line ending after the endpoint in a variable is passed over") {
  const AwsEnvironment aws;
  setenv("AWS_ENDPOINT_URL", "http://a:1\r\n", 1);
  CHECK(complete_s3_options({}).endpoints == Strings{"http://a:1"});
}

TEST_CASE("a region alone names Amazon's endpoint, with the bucket in the host name") {
  const AwsEnvironment aws;
  const S3Options amazon = complete_s3_options({.region = "eu-west-1"});
  CHECK(amazon.endpoints == Strings{"https://s3.eu-west-1.amazonaws.com"});
  CHECK(amazon.style == AddressingStyle::kVirtualHost);
  CHECK(complete_s3_options({.endpoints = {"http://a"}}).style == AddressingStyle::kPath);
}

TEST_CASE("an AWS profile may have a long name, a long session token and indented settings") {
  const AwsEnvironment aws;
  const std::string name(80, 'n');
  const std::string token = std::string(2000, 't') + "==";
  aws.write_profiles(
      "[default]\nregion = other\n[profile " + name + "]\nregion = lab\ns3 =\n  endpoint_url = http://a:1\n",
      "[" + name +
          "]\n  aws_access_key_id = id\n  aws_secret_access_key = a ;b\naws_session_token = " + token);
  setenv("AWS_PROFILE", name.c_str(), 1);
  const S3Options options = complete_s3_options({});
  CHECK(options.region == "lab");
  CHECK(options.endpoints == Strings{"http://a:1"});
  CHECK(options.credentials.key_id == "id");
  CHECK(options.credentials.secret == "a ;b");
  CHECK(options.credentials.token == token);
}

TEST_CASE("the chosen AWS profile must exist, and may be empty") {
  const AwsEnvironment aws;
  aws.write_profiles("[profile empty]\n", "");
  setenv("AWS_PROFILE", "empty", 1);
  CHECK(complete_s3_options({.region = "lab"}).credentials.key_id.empty());
  setenv("AWS_PROFILE", "missing", 1);
  check_error([] { complete_s3_options({.region = "lab"}); }, "which no profile file has");
}

TEST_CASE("a credential that would break out of its HTTP header is refused, and not shown") {
  const AwsEnvironment aws;
  const std::string broken = GENERATE(as<std::string>(), "hunter2\n", "hunter2\r",
                                      "hunter2\r\nrange: bytes=0-1", std::string("hunter2\0a", 9));
  const auto error_for = [](const S3Credentials& credentials) {
    return error_of([&] { complete_s3_options({.region = "lab", .credentials = credentials}); });
  };
  const std::string of_key_id = error_for({.key_id = broken, .secret = "secret"});
  const std::string of_token = error_for({.key_id = "id", .secret = "secret", .token = broken});
  CHECK(contains(of_key_id, "access key ID has a line break"));
  CHECK(contains(of_token, "session token has a line break"));
  CHECK(!contains(of_key_id + of_token, "hunter2"));
}

TEST_CASE("each source of endpoints gives way to the one before it, and Amazon comes last") {
  const AwsEnvironment aws;
  const TemporaryFolder folder;
  const std::string file = folder.path + "/endpoints";
  std::ofstream(file) << "\xEF\xBB\xBFhttp://f1\r\n\r\n  # http://no\r\n http://f2 # rack 2\r\n";

  setenv("S3_ENDPOINT", "http://last", 1);
  CHECK(endpoints_in_lab() == Strings{"http://last"});
  aws.write_profiles("[default]\nendpoint_url = http://p\n", "");
  CHECK(endpoints_in_lab() == Strings{"http://p"});
  aws.write_profiles(
      "[default]\nendpoint_url = http://p\nservices = mine\n"
      "[services mine]\ns3 =\n  endpoint_url = http://s\ndynamodb =\n  endpoint_url = http://no\n",
      "");
  CHECK(endpoints_in_lab() == Strings{"http://s"});
  setenv("AWS_ENDPOINT_URL", "http://all", 1);
  CHECK(endpoints_in_lab() == Strings{"http://all"});
  setenv("AWS_ENDPOINT_URL_S3", "http://s3", 1);
  CHECK(endpoints_in_lab() == Strings{"http://s3"});
  setenv("S3_ENDPOINT_FILE", file.c_str(), 1);
  CHECK(endpoints_in_lab() == Strings{"http://f1", "http://f2"});
  setenv("S3_ENDPOINT_TEMPLATE", "http://t{9...10}:1", 1);
  CHECK(endpoints_in_lab() == Strings{"http://t9:1", "http://t10:1"});
  setenv("S3_ENDPOINT_URIS", "http://u1, http://[::1]:2,", 1);
  CHECK(endpoints_in_lab() == Strings{"http://u1", "http://[::1]:2"});
  CHECK(complete_s3_options({.region = "lab"}).style == AddressingStyle::kPath);
  CHECK(complete_s3_options({.endpoints = {"http://key"}}).endpoints == Strings{"http://key"});
}

TEST_CASE("a template of endpoints may have several ranges, keeps its zeros, and has a limit") {
  const AwsEnvironment aws;
  setenv("S3_ENDPOINT_TEMPLATE", "http://n{09...10}:{1...2}", 1);
  CHECK(endpoints_in_lab() == Strings{"http://n09:1", "http://n09:2", "http://n10:1", "http://n10:2"});
  setenv("S3_ENDPOINT_TEMPLATE", "http://n{1...1024}", 1);
  CHECK(endpoints_in_lab().size() == 1024);
  for (const char* large :
       {"http://n{0...1024}", "http://n{0...18446744073709551615}", "http://{1...99}.{1...99}"}) {
    setenv("S3_ENDPOINT_TEMPLATE", large, 1);
    check_error(endpoints_in_lab, "over 1024 endpoints");
  }
  for (const char* wrong : {"http://n{1..8}", "http://n{8...1}", "http://n{}", "http://n{1...}"}) {
    setenv("S3_ENDPOINT_TEMPLATE", wrong, 1);
    check_error(endpoints_in_lab, "without a rising range");
  }
}

TEST_CASE("a source of endpoints that cannot be used is an error, and never means Amazon") {
  const AwsEnvironment aws;
  aws.write_profiles("[default]\nservices = typo\n", "");
  check_error(endpoints_in_lab, "names the services typo");
  setenv("S3_ENDPOINT_FILE", "/dev/null", 1);
  check_error(endpoints_in_lab, "S3_ENDPOINT_FILE names no endpoint");
  setenv("S3_ENDPOINT_FILE", "/no/such/endpoints", 1);
  check_error(endpoints_in_lab, "/no/such/endpoints");
  setenv("S3_ENDPOINT_URIS", "http://a,b:1", 1);
  check_error(endpoints_in_lab, "in S3_ENDPOINT_URIS");
}

TEST_CASE("secure gives a scheme to an endpoint that has none, and changes no other") {
  const AwsEnvironment aws;
  const Strings written{"a:9000", "http://b", "https://c"};
  CHECK(complete_s3_options({.endpoints = written, .secure = false}).endpoints ==
        Strings{"http://a:9000", "http://b", "https://c"});
  CHECK(complete_s3_options({.endpoints = written, .secure = true}).endpoints ==
        Strings{"https://a:9000", "http://b", "https://c"});
  CHECK(complete_s3_options({.secure = false, .region = "lab"}).endpoints.front().starts_with("https://"));
}

TEST_CASE("S3_ENDPOINT needs no scheme, and a note says whether it is used") {
  const AwsEnvironment aws;
  setenv("S3_ENDPOINT", "a:9000", 1);
  CHECK(endpoints_in_lab() == Strings{"https://a:9000"});
  CHECK(complete_s3_options({.secure = false}).endpoints == Strings{"http://a:9000"});
  CHECK(complete_s3_options({}).notes == Strings{"the endpoint is that of S3_ENDPOINT"});
  setenv("AWS_ENDPOINT_URL", "http://b", 1);
  CHECK(contains(complete_s3_options({}).notes.at(0), "S3_ENDPOINT is not used"));
}

TEST_CASE("ignore_configured_endpoint_urls does not lead to Amazon") {
  const AwsEnvironment aws;
  aws.write_profiles("[default]\nendpoint_url = http://a\nignore_configured_endpoint_urls = True\n", "");
  CHECK(endpoints_in_lab() == Strings{"http://a"});
  CHECK(contains(complete_s3_options({}).notes.at(0), "has no effect"));
}

TEST_CASE("a profile's settings mean what they mean to botocore") {
  const AwsEnvironment aws;
  const auto options_of = [&](const std::string& config) {
    aws.write_profiles(config, "");
    return complete_s3_options({});
  };
  CHECK(options_of("[profile default]\nregion: r1\n# region = no\n").region == "r1");
  CHECK(options_of("[DEFAULT]\nregion = r1\n[default]\n").region == "r1");
  const std::string in_r1 = "[default]\nregion = r1\n";
  const Strings amazon{"https://s3.r1.amazonaws.com"};
  CHECK(options_of(in_r1 + "dynamodb =\n  endpoint_url = http://no\n").endpoints == amazon);
  CHECK(options_of(in_r1 + "use_fips_endpoint = true\ns3 =\n  use_dualstack_endpoint = true\n").endpoints ==
        Strings{"https://s3-fips.dualstack.r1.amazonaws.com"});
  CHECK(options_of(in_r1 + "s3 =\n  addressing_style = path\n").style == AddressingStyle::kPath);
  CHECK(options_of(in_r1 + "s3 =\n\taddressing_style = virtual\nendpoint_url = http://a.b\n").style ==
        AddressingStyle::kVirtualHost);
  CHECK(complete_s3_options({.style = AddressingStyle::kPath}).style == AddressingStyle::kPath);
  check_error([&] { options_of(in_r1 + "s3 =\n  addressing_style = dns\n"); }, "addressing_style dns");
  setenv("AWS_DEFAULT_PROFILE", "my lab", 1);
  CHECK(options_of(in_r1 + "[profile \"my lab\"]\nregion = r2\n").region == "r2");
}

TEST_CASE("credentials come whole from the first source that has any") {
  const AwsEnvironment aws;
  const auto chosen = [] { return complete_s3_options({.region = "lab"}); };
  const std::string keys =
      "[default]\naws_access_key_id = config\naws_secret_access_key = s\naws_security_token = t\n";
  aws.write_profiles(keys, "");
  CHECK(chosen().credentials == S3Credentials{.key_id = "config", .secret = "s", .token = "t"});
  aws.write_profiles(keys + "credential_process = sign in\n", "");
  CHECK(chosen().credential_process == "sign in");
  CHECK(chosen().credentials == S3Credentials());
  aws.write_profiles(keys + "credential_process = sign in\n",
                     "[default]\naws_access_key_id = file\naws_secret_access_key = s\n");
  CHECK(chosen().credential_process.empty());
  CHECK(chosen().credentials == S3Credentials{.key_id = "file", .secret = "s"});
  setenv("AWS_ACCESS_KEY_ID", "variable", 1);
  setenv("AWS_SECRET_ACCESS_KEY", "s", 1);
  CHECK(chosen().credentials.key_id == "variable");
}

TEST_CASE("a source of credentials that is not supported is refused by name, unless there are keys too") {
  const AwsEnvironment aws;
  const auto chosen = [] { return complete_s3_options({.region = "lab"}); };
  for (const char* setting : {"role_arn", "web_identity_token_file", "sso_account_id", "sso_session",
                              "sso_start_url", "login_session"}) {
    aws.write_profiles(fmt::format("[default]\n{} = x\n", setting), "");
    check_error(chosen, fmt::format("{} in the AWS profile default asks for", setting));
  }
  aws.write_profiles("[default]\nrole_arn = x\n",
                     "[default]\naws_access_key_id = id\naws_secret_access_key = s\n");
  CHECK(chosen().credentials.key_id == "id");
  CHECK(contains(chosen().notes.at(0), "role_arn"));
  aws.write_profiles("", "");
  for (const char* variable : {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_WEB_IDENTITY_TOKEN_FILE"}) {
    setenv(variable, "/x", 1);
    CHECK(chosen().credentials == S3Credentials());
    const std::string note = chosen().notes.at(0);
    CHECK(contains(note, variable));
    CHECK(contains(note, "not signed"));
  }
}

TEST_CASE("buckets that need another protocol are refused by name") {
  const S3Options amazon{.endpoints = {"https://s3.lab.amazonaws.com"}};
  const S3Options own{.endpoints = {"http://a"}};
  check_error([&] { check_bucket_is_supported("s3://b--usw2-az1--x-s3/p", amazon); }, "directory bucket");
  check_error([&] { check_bucket_is_supported("s3://abc.mrap", amazon); }, "Multi-Region");
  check_error([&] { check_bucket_is_supported("s3://arn:aws:s3:lab:1:accesspoint/a", own); }, "an ARN");
  CHECK_NOTHROW(check_bucket_is_supported("s3://b--x-s3", own));
  CHECK_NOTHROW(check_bucket_is_supported("s3://point-s3alias/p--x-s3", amazon));
}

TEST_CASE("a credential_process gives credentials and their expiry") {
  const std::string keys = R"({"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "s", )";
  CHECK(credentials_printed_as(keys + R"("SessionToken": null})") ==
        S3Credentials{.key_id = "id", .secret = "s"});
  for (const char* time :
       {"2100-01-01T00:00:00Z", "2100-01-01T09:00:00.000+09:00", "2100-01-01 00:00:00+00:00"})
    CHECK(credentials_printed_as(fmt::format(R"({}"Expiration": "{}"}})", keys, time)).expiry ==
          4102444800.0);
}

TEST_CASE("a credential_process that fails is named, without its arguments or its output") {
  const auto check_failure = [](const auto& call, const char* fault) {
    const std::string message = error_of(call);
    CHECK(contains(message, fault));
    CHECK(!contains(message, "hunter2"));
  };
  const std::string keys = R"({"Version": 1, "AccessKeyId": "id", "SecretAccessKey": "hunter2", )";
  const std::map<std::string, const char*> outputs{
      {"hunter2", "no JSON"},
      {R"({"Version": 2, "SecretAccessKey": "hunter2"})", "Version"},
      {R"({"Version": 1, "SecretAccessKey": "hunter2"})", "AccessKeyId"},
      {keys + R"("SessionToken": 1})", "no string as SessionToken"},
      {keys + R"("SessionToken": "hunter2\n"})", "line break"},
      {keys + R"("Expiration": "hunter2"})", "ISO 8601"},
      {keys + R"("Expiration": "2001-01-01T00:00:00Z"})", "have expired"}};
  for (const auto& entry : outputs) check_failure([&] { credentials_printed_as(entry.first); }, entry.second);
  check_failure([] { run_credential_process("sh -c 'echo hunter2 >&2; exit 3'"); }, "sh ended with status 3");
  check_failure([] { run_credential_process("/no/such/program hunter2"); }, "did not run");
  check_failure([] { run_credential_process("sh 'hunter2"); }, "no command line");
  check_failure([] { run_credential_process("yes hunter2"); }, "over 1 MiB");
  check_failure([] { run_credential_process("sleep 1000", 0.1); }, "has not ended");
}

TEST_CASE("renewals are spread over the minutes before the expiry") {
  CHECK(seconds_until_renewal(3600, 0) == Approx(2700));
  CHECK(seconds_until_renewal(3600, 1) == Approx(3300));
  CHECK(seconds_until_renewal(60, 0) == Approx(30));
  CHECK(seconds_until_renewal(60, 1) == Approx(50));
  CHECK(seconds_until_renewal(0.01, 0) == 1);
}
