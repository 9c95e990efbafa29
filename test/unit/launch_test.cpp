#include "launch/launcher.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

std::string placed(const Hosts& hosts, uint64_t ranks) {
  Strings entries;
  for (const Host& host : place_ranks(merge_hosts(hosts, {"me"}), ranks))
    entries.push_back(host.name + ":" + std::to_string(host.ranks));
  return join(entries, " ");
}

}  // namespace

TEST_CASE("ranks are dealt to hosts in rounds of their slots") {
  CHECK(placed(parse_hosts({"a,b"}), 9) == "a:5 b:4");
  CHECK(placed(parse_hosts({"a", "b"}), 1) == "a:1");
  CHECK(placed(parse_hosts({"a:2 b:1"}), 9) == "a:6 b:3");
  CHECK(placed(parse_hosts({"a,b,A"}), 3) == "a:2 b:1");
  CHECK(placed(parse_hosts({"me,localhost,127.0.0.1"}), 4) == "me:4");
  for (const char* bad : {"a:0", "a:x", "-oProxyCommand", "a;b", ":2"})
    check_error([&] { parse_hosts({bad}); }, "is not a host");
}

TEST_CASE("a host file may come from any editor, and its faults name their line") {
  const TemporaryFolder folder;
  const std::string path = folder.path + "/hosts";
  publish_file(path, "\xEF\xBB\xBF# clients\r\na slots=2 max_slots=8\r\n\r\n  b:3 # new\r\nc");
  CHECK(placed(read_hostfile(path), 6) == "a:2 b:3 c:1");
  publish_file(path, "a\r\n\r\nb 4\r\n");
  check_error([&] { read_hostfile(path); }, "hosts:3: the number 4");
}

TEST_CASE("the user's launcher arguments win over ours") {
  const Hosts hosts = place_ranks(parse_hosts({"a,b"}), 2);
  const Command ours = Launcher{true, "mpirun"}.command(hosts, {"x"});
  CHECK(has(ours.words, "none"));
  CHECK(ours.variables.at("OMPI_MCA_pml") == "ob1");
  const Command theirs =
      Launcher{true, "mpirun", {"--bind-to", "socket", "--mca", "pml", "ucx"}}.command(hosts, {"x"});
  CHECK(!has(theirs.words, "none"));
  CHECK(!theirs.variables.contains("OMPI_MCA_pml"));
}

TEST_CASE("slots belong to a host on their own line") {
  const TemporaryFolder folder;
  for (const char* text : {"max_slots=4 slots=2\n", "a\nmax_slots=4 slots=2\n"}) {
    publish_file(folder.path + "/hosts", text);
    check_error([&] { read_hostfile(folder.path + "/hosts"); }, "'slots=2' is not a host");
  }
}
