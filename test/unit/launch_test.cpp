#include <fmt/format.h>

#include "launch/launcher.hpp"
#include "launch/launcher_output.hpp"
#include "support.hpp"

using namespace feedbench;

namespace {

/// Where `ranks` ranks go, as "a:5 b:4", when this machine is called "me".
std::string placement_of(const Hosts& hosts, uint64_t ranks) {
  Strings entries;
  for (const Host& host : place_ranks(merge_hosts(hosts, {"me"}), ranks))
    entries.push_back(host.name + ":" + std::to_string(host.ranks));
  return join(entries, " ");
}

/// Reads a file called "hosts" that holds `text`.
Hosts hosts_in_file(const std::string& text) {
  const TemporaryFolder folder;
  const std::string path = folder.path + "/hosts";
  publish_file(path, text);
  return read_hostfile(path);
}

}  // namespace

TEST_CASE("ranks are dealt to hosts in rounds of their slots") {
  CHECK(placement_of(parse_hosts({"a,b"}), 9) == "a:5 b:4");
  CHECK(placement_of(parse_hosts({"a", "b"}), 1) == "a:1");
  CHECK(placement_of(parse_hosts({"a:2 b:1"}), 9) == "a:6 b:3");
}

TEST_CASE("a host that is named twice gets the slots of both entries") {
  CHECK(placement_of(parse_hosts({"a,b,A"}), 3) == "a:2 b:1");
  CHECK(placement_of(parse_hosts({"me,localhost,127.0.0.1"}), 4) == "me:4");
}

TEST_CASE("a word that is not a host is refused") {
  for (const char* word : {"a:0", "a:x", "-oProxyCommand", "a;b", ":2", "me@", "@a", "me@-x"})
    check_error([&] { parse_hosts({word}); }, "is not a host");
}

TEST_CASE("a host file may come from any editor, and its faults name their line") {
  const Hosts hosts = hosts_in_file("\xEF\xBB\xBF# clients\r\na slots=2 max_slots=8\r\n\r\n  b:3 # new\r\nc");
  CHECK(placement_of(hosts, 6) == "a:2 b:3 c:1");
  check_error([] { hosts_in_file("a\r\n\r\nb 4\r\n"); }, "hosts:3: the number 4");
}

TEST_CASE("slots belong to a host on their own line") {
  for (const char* text : {"max_slots=4 slots=2\n", "a\nmax_slots=4 slots=2\n"})
    check_error([&] { hosts_in_file(text); }, "'slots=2' is not a host");
}

TEST_CASE("the user's launcher arguments win over ours") {
  const Hosts hosts = place_ranks(parse_hosts({"a,b"}), 2);
  Launcher launcher{.type = LauncherType::kOpenMpi4, .program = "mpirun"};
  const Command by_default = launcher.command(hosts, {"x"});
  CHECK(has(by_default.words, "none"));
  CHECK(by_default.variables.at("OMPI_MCA_pml") == "ob1");

  launcher.add_user_arguments({"--bind-to", "socket", "--mca", "pml", "ucx"});
  const Command overridden = launcher.command(hosts, {"x"});
  CHECK(!has(overridden.words, "none"));
  CHECK(!overridden.variables.contains("OMPI_MCA_pml"));
}

TEST_CASE("the value of a secret variable leaves the launcher's arguments") {
  Launcher open_mpi{.type = LauncherType::kOpenMpi4};
  open_mpi.add_user_arguments({"-x", "A=1", "-x", "AWS_SECRET_ACCESS_KEY=hidden", "-x", "B"});
  CHECK(join(open_mpi.user_arguments, " ") == "-x A=1 -x AWS_SECRET_ACCESS_KEY -x B");
  CHECK(open_mpi.secret_variables.at("AWS_SECRET_ACCESS_KEY") == "hidden");

  Launcher hydra{.type = LauncherType::kHydra};
  hydra.add_user_arguments({"-genv", "AWS_SECRET_ACCESS_KEY", "hidden", "-genv", "A", "1"});
  CHECK(join(hydra.user_arguments, " ") == "-genv A 1");
  CHECK(hydra.secret_variables.at("AWS_SECRET_ACCESS_KEY") == "hidden");
}

TEST_CASE("a killed rank is found in the output of either launcher") {
  const LauncherReport open_mpi =
      read_launcher_report(
          "mpiexec noticed that process rank 1 with PID 0 on node a exited on signal 9 (Killed).")
          .value_or(LauncherReport());
  CHECK(open_mpi.error.cause == "killed by SIGKILL (signal 9)");
  CHECK(open_mpi.error.rank == 1);
  CHECK(open_mpi.error.host == "a");

  const LauncherReport hydra =
      read_launcher_report("=   BAD TERMINATION OF ONE\n=   PID 123 RUNNING AT b\n=   EXIT CODE: 11\n")
          .value_or(LauncherReport());
  CHECK(hydra.error.cause == "killed by SIGSEGV (signal 11)");
  CHECK(hydra.pid == 123);
  CHECK(hydra.error.host == "b");

  CHECK(!read_launcher_report("warning from ssh\n"));
}

TEST_CASE("a killed rank is found where Open MPI 5 breaks the line") {
  const LauncherReport report =
      read_launcher_report(
          "prterun noticed that process rank 3 with PID 77 on node b exited on\nsignal 9 (Killed).\n")
          .value_or(LauncherReport());
  CHECK(report.error.cause == "killed by SIGKILL (signal 9)");
  CHECK(report.error.rank == 3);
  CHECK(report.error.host == "b");
}

// Text in the form of Intel MPI's reports stands in for that MPI.
TEST_CASE("Intel MPI's report names the rank that its launcher has not killed") {
  const auto box = [](int rank, int signal) {
    return fmt::format(
        "=====\n=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES\n=   RANK {} PID 10{} RUNNING AT b\n"
        "=   KILLED BY SIGNAL: {} (Some words)\n=====\n",
        rank, rank, signal);
  };
  const Error crash =
      read_launcher_report(box(4, 9) + box(5, 11) + box(6, 9)).value_or(LauncherReport()).error;
  CHECK(crash.cause == "killed by SIGSEGV (signal 11)");
  CHECK(crash.rank == 5);
  CHECK(crash.host == "b");

  const Error all_killed = read_launcher_report(box(4, 9) + box(5, 9)).value_or(LauncherReport()).error;
  CHECK(all_killed.cause == "killed by SIGKILL (signal 9)");
  CHECK(all_killed.rank == -1);
  CHECK(all_killed.host == "b");
}

TEST_CASE("a site's choice of components is narrowed, and never contradicted") {
  const Hosts hosts = place_ranks(parse_hosts({"a,b"}), 2);
  const auto variables = [&](const McaParameters& in_files) {
    return Launcher{.program = "mpirun", .file_parameters = in_files}.command(hosts, {"x"}).variables;
  };
  CHECK(variables({{"btl", "^uct,openib"}}).at("OMPI_MCA_btl") == "self,vader,tcp");
  CHECK(!variables({{"btl", "^tcp"}}).contains("OMPI_MCA_btl"));
  CHECK(!variables({{"btl", "^tcp"}}).contains("OMPI_MCA_pml"));
  CHECK(!variables({{"pml", "ucx"}}).contains("OMPI_MCA_pml"));
}

TEST_CASE("Open MPI 5 gets its launcher's parameters under their new names") {
  const Launcher launcher{.type = LauncherType::kOpenMpi5,
                          .program = "mpirun",
                          .file_parameters = {{"plm_rsh_args", "-o Port=2222"}},
                          .network = "10.0.0.0/24"};
  const Command command = launcher.command(place_ranks(parse_hosts({"me@a.site,me@b.site"}), 2), {"x"});
  CHECK(has(command.words, "a.site:1,b.site:1"));
  CHECK(command.variables.at("PRTE_MCA_plm_ssh_args") == "-o Port=2222 -l me");
  CHECK(command.variables.at("PRTE_MCA_prte_if_include") == "10.0.0.0/24");
  CHECK(command.variables.at("PRTE_MCA_prte_keep_fqdn_hostnames") == "1");
  CHECK(command.variables.at("OMPI_MCA_btl_tcp_if_include") == "10.0.0.0/24");
}
