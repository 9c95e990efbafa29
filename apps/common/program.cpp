#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "app.hpp"
#include "cluster/mpi.hpp"
#include "job/probe.hpp"

namespace feedbench {

int run_program(int argc, char** argv, int (*program)(int, char**)) {
  // Both come back as errors of the write, which name the file.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const std::string_view only_word = argc == 2 ? argv[1] : "";
    if (only_word == "rank") return serve_as_rank();
    if (only_word == "probe") return std::fputs(probe_answer().c_str(), stdout) < 0 ? kExitFailed : 0;
    const int status = program(argc, argv);
    if (std::fflush(stdout) != 0) throw system_failure("write", "standard output");
    return status;
  } catch (...) {
    const Error error = current_error();
    // Under a launcher every rank has met the same fault. One says so, while the others keep the job alive
    // for it.
    if (launched_by().value_or(Launched()).rank == 0) {
      std::fputs((error.text() + "\n").c_str(), stderr);
    } else {
      sleep(1);
    }
    return error.status;
  }
}

}  // namespace feedbench
