// vfork returns twice on one stack, so no function can stand between it and its caller. Its wrapper marks the
// thread and then jumps to it, which only assembly is sure to do.

#include "vfork.hpp"

#include "wrap.hpp"

namespace feedbench::preload {
namespace {

thread_local bool vfork_mark = false;
FEEDBENCH_NEXT(int(), vfork);

}  // namespace

/// Returns the function to jump to.
extern "C" [[gnu::used]] void* feedbench_before_vfork() {
  vfork_mark = true;
  return next_vfork.address();
}

void clear_vfork_mark() { vfork_mark = false; }

#if defined(__x86_64__)
bool has_vfork_mark() { return vfork_mark; }
__asm__(R"(
  .pushsection .text
  .globl vfork
  .type vfork, @function
vfork:
  endbr64
  push %rax
  call feedbench_before_vfork
  pop %rcx
  jmp *%rax
  .popsection
)");
#elif defined(__aarch64__)
bool has_vfork_mark() { return vfork_mark; }
__asm__(R"(
  .pushsection .text
  .balign 4
  .globl vfork
  .type vfork, %function
vfork:
  hint 34
  stp x29, x30, [sp, -16]!
  bl feedbench_before_vfork
  ldp x29, x30, [sp], 16
  mov x16, x0
  br x16
  .popsection
)");
#else
bool has_vfork_mark() { return true; }
#endif

}  // namespace feedbench::preload
