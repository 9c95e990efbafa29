#include "notes.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "open_files.hpp"
#include "paths.hpp"
#include "trace/ring.hpp"
#include "vfork.hpp"
#include "wrap.hpp"

namespace feedbench::preload {
namespace {

trace::Ring* ring = nullptr;
uint32_t own_process = 0;
uint64_t own_rank = 0;
thread_local uint32_t own_thread = 0;  ///< 0 until the thread's first event.

/// Null where the recording and all its processes have gone.
trace::Ring* attach_ring(const char* address) {
  char* colon = nullptr;
  const auto segment = static_cast<int>(std::strtol(address, &colon, 10));
  shmid_ds facts{};
  if (*colon != ':' || shmctl(segment, IPC_STAT, &facts) != 0 || facts.shm_segsz != sizeof(trace::Ring))
    return nullptr;
  void* const attached = shmat(segment, nullptr, 0);
  if (attached == MAP_FAILED) return nullptr;
  auto* const found = static_cast<trace::Ring*>(attached);
  if (found->token == std::strtoull(colon + 1, nullptr, 10)) return found;
  shmdt(attached);
  return nullptr;
}

uint64_t rank_from_launcher() {
  // torchrun's comes first, since another launcher may have started torchrun.
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* value = std::getenv(name)) return std::strtoull(value, nullptr, 10);
  }
  return 0;
}

void note_process_start() {
  own_process = getpid();
  own_thread = 0;
  const trace::ProcessStart start{.parent = static_cast<uint64_t>(getppid()), .rank = own_rank};
  note_now(EventKind::kProcess, values_of(start), Path::of_link("/proc/self/exe").view());
}

void after_fork() {
  const KeptErrno kept;
  forget_open_files();
  note_process_start();
}

/// Each Python does this for itself, since a job's scripts often set or test PYTHONPATH. The hook undoes it.
void add_python_hook() {
  const char* const hook = std::getenv(trace::kPythonHookVariable);
  const char* const before = std::getenv("PYTHONPATH");
  if (hook == nullptr || dlsym(RTLD_DEFAULT, "Py_Initialize") == nullptr) return;
  // An empty entry would stand for the working folder.
  if (before == nullptr || *before == '\0') {
    setenv("PYTHONPATH", hook, 1);
    return;
  }
  if (std::string_view(before).starts_with(hook)) return;
  char* both = nullptr;
  if (asprintf(&both, "%s:%s", hook, before) < 0) return;
  setenv("PYTHONPATH", both, 1);
  std::free(both);
}

[[gnu::constructor]] void join_recording() {
  const KeptErrno kept;
  const char* const address = std::getenv(trace::kRingVariable);
  if (address != nullptr) ring = attach_ring(address);
  if (is_recording()) add_python_hook();
  look_up_next_functions();
  if (!is_recording()) return;
  own_rank = rank_from_launcher();
  note_process_start();
  pthread_atfork(share_open_files, nullptr, after_fork);
}

}  // namespace

bool is_recording() { return ring != nullptr && !ring->is_closed.load(std::memory_order_relaxed); }

uint64_t now() {
  constexpr uint64_t kNanosecondsPerSecond = 1'000'000'000;
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (time.tv_sec * kNanosecondsPerSecond) + time.tv_nsec;
}

void note(EventKind kind, uint64_t start, uint64_t end, const trace::EventValues& values,
          std::string_view text) {
  if (!is_recording()) return;
  if (own_thread == 0) own_thread = syscall(SYS_gettid);
  ring->add({.kind = kind,
             .process = own_process,
             .thread = own_thread,
             .start = start,
             .duration = end - start,
             .values = values,
             .text = text});
}

void note_now(EventKind kind, const trace::EventValues& values, std::string_view text) {
  const uint64_t time = now();
  note(kind, time, time, values, text);
}

uint64_t new_handle() { return ring->handles_given.fetch_add(1, std::memory_order_relaxed) + 1; }

bool is_in_borrowed_memory() {
  if (!has_vfork_mark()) return false;
  const bool is_child = static_cast<uint32_t>(getpid()) != own_process;
  if (!is_child) clear_vfork_mark();
  return is_child;
}

/// For the Python hook: adds an event of a loader, which has lasted from `start` on the monotonic clock until
/// now. `text` may be null.
extern "C" [[gnu::visibility("default")]] void feedbench_note(int kind, uint64_t start, uint64_t first,
                                                              uint64_t second, uint64_t third,
                                                              uint64_t fourth, const char* text) {
  note(static_cast<EventKind>(kind), start, now(), {first, second, third, fourth},
       text == nullptr ? "" : text);
}

}  // namespace feedbench::preload
