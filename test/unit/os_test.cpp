#include <csignal>

#include "os/process.hpp"
#include "support.hpp"

using namespace feedbench;

TEST_CASE("a child gets its variables, and gives back its two streams and its status") {
  const Command command{.words = {"sh", "-c", "echo $WORD; echo other >&2; exit 7"},
                        .variables = {{"WORD", "one"}}};
  const Completed done = run_command(command, std::nullopt);
  CHECK(done.status == 7);
  CHECK(done.output == "one\n");
  CHECK(done.errors == "other\n");
}

TEST_CASE("a child that a signal ends has the status that a shell would give") {
  const Completed done = run_command({.words = {"sh", "-c", "kill -KILL $$"}}, std::nullopt);
  CHECK(done.status == kExitSignal + SIGKILL);
}
