// A library for LD_PRELOAD that makes io_uring act as before Linux 5.6: rings can be set up, but the kernel
// does not know IORING_OP_READ. Each such request gets an operation that no kernel knows.

#define _GNU_SOURCE

#include <dlfcn.h>
#include <liburing.h>

int io_uring_submit(struct io_uring* ring) {
  for (unsigned i = ring->sq.sqe_head; i != ring->sq.sqe_tail; ++i) {
    struct io_uring_sqe* request = &ring->sq.sqes[i & *ring->sq.kring_mask];
    if (request->opcode == IORING_OP_READ) request->opcode = 255;
  }
  int (*submit)(struct io_uring*) = dlsym(RTLD_NEXT, "io_uring_submit");
  return submit(ring);
}
