#include <stdio_ext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <span>

#include "base/redactor.hpp"
#include "cluster/mpi.hpp"
#include "launch/probe.hpp"
#include "os/command_watch.hpp"
#include "start.hpp"

namespace feedbench {

namespace {

/// The arguments, which then no longer show a secret in the process list. `redactor` learns those.
Strings take_arguments(int argc, char** argv, Redactor& redactor) {
  Strings words(argv + 1, argv + argc);
  for (char* word : std::span(argv, argc)) {
    redactor.add_from(word);
    const std::string_view typed = word;
    size_t first = typed.size();
    for (const std::string_view secret : find_secrets(typed))
      first = std::min<size_t>(first, secret.data() - word);
    // To the word's end, since a secret may hold blanks.
    std::memset(word + first, '*', typed.size() - first);
  }
  return words;
}

/// Under a launcher every rank has met the same fault. One says so, while the others keep the job alive for
/// it.
void print_error(const Error& error, bool json) {
  if (launched_by().value_or(Launched()).rank != 0) {
    sleep(1);
    return;
  }
  std::fputs((error.text() + "\n").c_str(), stderr);
  // Standard output gets its buffer with its first text, which was then the one document.
  if (json && __fbufsize(stdout) == 0) std::fputs(error_document(error).c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace

int run_program(int argc, char** argv, Tables tables, Program program) {
  occupy_standard_streams();
  // Both come back as errors of the write, which name the file.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const bool json =
      std::ranges::any_of(std::span(argv, argc), [](std::string_view word) { return word == "--json"; });
  Redactor redact;
  const Strings words = take_arguments(argc, argv, redact);
  const auto report = [&](Error error) {
    // A cause may repeat a word that was typed.
    error.cause = redact(error.cause);
    print_error(error, json);
  };
  try {
    const Registry registry(std::move(tables));
    const std::string_view only_word = argc == 2 ? argv[1] : "";
    if (only_word == "rank") return serve_as_rank(registry);
    const CommandWatch watch(report);
    if (only_word == "probe") return std::fputs(probe_answer().c_str(), stdout) < 0 ? kExitFailed : 0;
    const int status = program(registry, words);
    if (std::fflush(stdout) != 0) throw system_failure("write", "standard output");
    if (std::ferror(stdout) == 0) return status;
    const Error lost = failure("cannot write standard output, so what was printed there is incomplete",
                               "check where it goes, and the space there");
    std::fputs((lost.text() + "\n").c_str(), stderr);
    return status_of(status) == Status::kComplete ? kExitFailed : status;
  } catch (...) {
    const Error error = current_error();
    report(error);
    return error.status;
  }
}

}  // namespace feedbench
