#include "program.hpp"

#include <stdio_ext.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <span>

#include "base/redactor.hpp"
#include "cluster/mpi.hpp"
#include "launch/host_query.hpp"
#include "os/command_watch.hpp"
#include "rank/main.hpp"

namespace feedbench {

namespace {

/// What SIGHUP did when the program was started: end it, or nothing as under nohup. Many builds of MPI load
/// the library UCX, which takes that signal for its debugging as it is loaded.
struct sigaction inherited_hangup_action;

void note_hangup_action() { sigaction(SIGHUP, nullptr, &inherited_hangup_action); }
void restore_hangup_action() { sigaction(SIGHUP, &inherited_hangup_action, nullptr); }

/// The loader calls the functions in this section before it initializes any library.
[[gnu::used, gnu::section(".preinit_array")]] void (*const kBeforeLibraries)() = note_hangup_action;

/// Returns the arguments. It adds the secrets in them to `redactor`, and overwrites those in `argv`, which
/// the process list shows.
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

/// Under a user's own launcher every rank has the same error, and only rank 0 prints it. The others wait a
/// moment, since the first exit would make the launcher kill rank 0.
void print_error(const Error& error, bool json) {
  if (launched_by().value_or(Launched()).rank != 0) {
    sleep(1);
    return;
  }
  std::fputs((error.text() + "\n").c_str(), stderr);
  // --json promises one document. Standard output gets its buffer when it is first written to.
  const bool has_printed_document = __fbufsize(stdout) != 0;
  if (json && !has_printed_document) std::fputs(error_document(error).c_str(), stdout);
  std::fflush(stdout);
}

/// Returns the exit status of a program that has returned `status`, and has printed all that it will.
int finish_output(int status) {
  if (std::fflush(stdout) != 0) throw system_failure("write", "standard output");
  if (std::ferror(stdout) == 0) return status;
  const Error lost = failure("cannot write standard output, so what was printed there is incomplete",
                             "check where it goes, and the space there");
  std::fputs((lost.text() + "\n").c_str(), stderr);
  return status_of(status) == Status::kComplete ? kExitFailed : status;
}

}  // namespace

int run_program(int argc, char** argv, Tables tables, Program program) {
  occupy_standard_streams();
  restore_hangup_action();
  // A closed pipe or a file that is too large then fails the write, whose error names the file.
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
    if (only_word == kHostQueryCommand) {
      std::fputs(host_query_reply().c_str(), stdout);
      return finish_output(0);
    }
    return finish_output(program(registry, words));
  } catch (...) {
    const Error error = current_error();
    report(error);
    return error.status;
  }
}

}  // namespace feedbench
