// Host files and lists, a launcher's output, file names, shell words, AWS profiles and traces of requests.

#include "../../lib/kinds/kvcache/request_trace.hpp"
#include "dataset/layout.hpp"
#include "fuzz.hpp"
#include "launch/hosts.hpp"
#include "launch/launcher_output.hpp"
#include "s3/options.hpp"

using namespace feedbench;

void fuzz(unsigned choice, Bytes bytes) {
  const std::string text(bytes);
  if (choice % 5 == 0) place_ranks(merge_hosts(read_hostfile(saved("hosts", bytes)), {"here"}), 9);
  if (choice % 5 == 1) read_launcher_report(text);
  if (choice % 5 == 2) {
    parse_file_name(text);
    tolerate([&] { shell_split(text); });
    parse_hosts({text});
  }
  if (choice % 5 == 3) {
    setenv("AWS_CONFIG_FILE", saved("profile", bytes).c_str(), 1);
    setenv("AWS_SHARED_CREDENTIALS_FILE", "profile", 1);
    complete_s3_options({});
  }
  if (choice % 5 == 4) kvcache::parse_request_trace(text, "requests", 512);
}
