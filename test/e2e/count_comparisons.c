// A library for LD_PRELOAD. It counts a process's comparisons of strings, and writes their number to
// comparisons.PID when the process exits. A search through a list of names makes one for each name of the
// same length.

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_ulong comparisons;

int memcmp(const void* first, const void* second, size_t length) {
  const unsigned char* left = first;
  const unsigned char* right = second;
  ++comparisons;
  for (size_t i = 0; i < length; ++i) {
    if (left[i] != right[i]) return left[i] - right[i];
  }
  return 0;
}

// Clang calls this where only equality matters.
int bcmp(const void* first, const void* second, size_t length) { return memcmp(first, second, length); }

__attribute__((destructor)) static void write_count(void) {
  char name[32];
  snprintf(name, sizeof name, "comparisons.%d", getpid());
  FILE* file = fopen(name, "w");
  if (file == NULL) return;
  fprintf(file, "%lu\n", (unsigned long)comparisons);
  fclose(file);
}
