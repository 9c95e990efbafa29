#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <span>

#include "cluster/mpi.hpp"
#include "launch/probe.hpp"
#include "start.hpp"

namespace feedbench {

namespace {

/// The arguments, which then no longer show a secret in the process list.
Strings take_arguments(int argc, char** argv) {
  Strings words(argv + 1, argv + argc);
  for (char* word : std::span(argv, argc)) {
    const size_t mark = lower(word).find("access_key");
    char* value = mark == std::string::npos ? nullptr : std::strpbrk(word + mark, "=:");
    if (value != nullptr) std::memset(value + 1, '*', std::strlen(value + 1));
  }
  return words;
}

}  // namespace

int run_program(int argc, char** argv, Tables tables, Program program) {
  // Both come back as errors of the write, which name the file.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const bool json =
      std::ranges::any_of(std::span(argv, argc), [](std::string_view word) { return word == "--json"; });
  try {
    const Registry registry(std::move(tables));
    const std::string_view only_word = argc == 2 ? argv[1] : "";
    if (only_word == "rank") return serve_as_rank(registry);
    if (only_word == "probe") return std::fputs(probe_answer().c_str(), stdout) < 0 ? kExitFailed : 0;
    const int status = program(registry, take_arguments(argc, argv));
    if (std::fflush(stdout) != 0) throw system_failure("write", "standard output");
    if (std::ferror(stdout) == 0) return status;
    const Error lost = failure("cannot write standard output, so what was printed there is incomplete",
                               "check where it goes, and the space there");
    std::fputs((lost.text() + "\n").c_str(), stderr);
    return status_of(status) == Status::kComplete ? kExitFailed : status;
  } catch (...) {
    const Error error = current_error();
    // Under a launcher every rank has met the same fault. One says so, while the others keep the job alive
    // for it.
    if (launched_by().value_or(Launched()).rank == 0) {
      std::fputs((error.text() + "\n").c_str(), stderr);
      if (json) std::fputs(error_document(error).c_str(), stdout);
    } else {
      sleep(1);
    }
    return error.status;
  }
}

}  // namespace feedbench
