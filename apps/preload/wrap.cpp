#include "wrap.hpp"

#include <span>

namespace feedbench::preload {

// The linker marks the two ends of the section.
[[gnu::visibility("hidden")]] extern NextFunction* first_listed __asm__("__start_feedbench_next");
[[gnu::visibility("hidden")]] extern NextFunction* end_of_listed __asm__("__stop_feedbench_next");

void look_up_next_functions() {
  for (NextFunction* function : std::span(&first_listed, &end_of_listed)) function->address();
  // A function that is missing has left an error, which is not the job's.
  dlerror();
}

}  // namespace feedbench::preload
