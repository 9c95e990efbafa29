/* Loaded with LD_PRELOAD, it replaces libaio's io_submit with one that logs the offsets of each call as a line.
 *
 * The lines are appended to the file that SUBMIT_LOG names, each by one write.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The digits of the largest offset, and a space. */
enum { kOffsetBytes = 20 };

static int log_file;

__attribute__((constructor)) static void open_log(void) {
  const char *path = getenv("SUBMIT_LOG");
  log_file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
  if (log_file < 0) {
    fputs("SUBMIT_LOG must name a file that can be written\n", stderr);
    exit(1);
  }
}

/* As in libaio, a failure is a negative error number. */
int io_submit(aio_context_t context, long count, struct iocb **requests) {
  long submitted = syscall(SYS_io_submit, context, count, requests);
  if (submitted < 0) return -errno;
  if (submitted == 0) return 0;

  char line[submitted * kOffsetBytes + 1];
  int length = 0;
  for (long i = 0; i < submitted; ++i) length += sprintf(line + length, "%lld ", (long long)requests[i]->aio_offset);
  line[length - 1] = '\n';
  if (write(log_file, line, length) != length) abort();
  return submitted;
}
