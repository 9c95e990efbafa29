/* Makes many calls of one sort on cached files, and prints the nanoseconds that each took.
 *
 *   many_calls pread|read|fread|stat|open FOLDER CALLS
 *
 * FOLDER has the files 0 to 999, of 4 KiB or more. `open` counts an open, a read and a close as three calls.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { kFiles = 1000, kBytes = 4096 };

static char names[kFiles][256];
static char buffer[kBytes];

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static void check(int has_worked) {
  if (has_worked) return;
  perror("many_calls");
  exit(1);
}

static void make_calls(const char *sort, long calls) {
  const int file = open(names[0], O_RDONLY);
  FILE *stream = fopen(names[0], "r");
  check(file >= 0 && stream != NULL);
  struct stat facts;
  if (strcmp(sort, "pread") == 0) {
    for (long call = 0; call < calls; ++call) check(pread(file, buffer, 16, call * 48 % (kBytes - 16)) == 16);
  } else if (strcmp(sort, "read") == 0) {
    for (long call = 0; call < calls; ++call) check(read(file, buffer, 1) == 1 || lseek(file, 0, SEEK_SET) == 0);
  } else if (strcmp(sort, "fread") == 0) {
    for (long call = 0; call < calls; ++call) check(fread(buffer, 16, 1, stream) == 1 || fseek(stream, 0, SEEK_SET) == 0);
  } else if (strcmp(sort, "stat") == 0) {
    for (long call = 0; call < calls; ++call) check(stat(names[call % kFiles], &facts) == 0);
  } else {
    for (long call = 0; call < calls / 3; ++call) {
      const int sample = open(names[call % kFiles], O_RDONLY);
      check(read(sample, buffer, kBytes) == kBytes && close(sample) == 0);
    }
  }
}

int main(int count, char **words) {
  if (count != 4) return 2;
  for (int file = 0; file < kFiles; ++file) snprintf(names[file], sizeof names[file], "%s/%d", words[2], file);
  const long calls = atol(words[3]);
  const double start = nanoseconds();
  make_calls(words[1], calls);
  printf("%.1f\n", (nanoseconds() - start) / calls);
}
