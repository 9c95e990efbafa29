/* A training job that stands in for PyTorch: forked workers make batches in turn, two ahead of the trainer.
 *
 *   stand_in_job HOW FOLDER FILES SAMPLES_A_FILE WORKERS BATCH STEP_MS [notes] [saves]
 *
 * The files are FOLDER/secret-N.dat. HOW is
 *   whole      a sample is a file, read with stdio
 *   labelled   the same, and then FOLDER/secret-N.tag
 *   rows       a sample opens its file, and reads a header and its row
 *   stream     a worker reads its own files through, 64 KiB at a time
 * With `notes` it tells feedbench of its steps as the Python hook does. With `saves` it saves after every 5 steps.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kPass = 20, kStep, kFetching, kFetched };
enum { kLoader = 7, kAhead = 2, kMostWorkers = 8, kHeaderBytes = 512, kStreamRead = 65536, kSaveBytes = 300000 };

static const char *how, *folder;
static long files, samples_a_file, workers, batch;
static void (*noter)(int, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, const char *);
static char buffer[1 << 20];

static void check(int has_worked) {
  if (has_worked) return;
  perror("stand_in_job");
  exit(1);
}

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static void note(int kind, uint64_t start, uint64_t first, uint64_t second, const char *text) {
  if (noter != NULL) noter(kind, start, first, second, 0, 0, text);
}

static const char *path_of(long file, const char *ending) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/secret-%ld.%s", folder, file, ending);
  return path;
}

static long size_of(int file) {
  struct stat facts;
  check(fstat(file, &facts) == 0);
  return facts.st_size;
}

static void read_whole(const char *path) {
  FILE *stream = fopen(path, "rb");
  check(stream != NULL);
  while (fread(buffer, 1, 1000, stream) > 0) continue;
  fclose(stream);
}

static void read_row(long sample) {
  const int file = open(path_of(sample / samples_a_file, "dat"), O_RDONLY);
  const long row = (size_of(file) - kHeaderBytes) / samples_a_file;
  check(pread(file, buffer, kHeaderBytes, 0) == kHeaderBytes);
  check(pread(file, buffer, row, kHeaderBytes + sample % samples_a_file * row) == row);
  close(file);
}

/* Reads on until the worker's sample of that number is in memory. */
static void stream_to(long worker, long sample) {
  static int file;
  static long position;
  if (sample % samples_a_file == 0) {
    file = open(path_of(sample / samples_a_file * workers + worker, "dat"), O_RDONLY);
    position = 0;
  }
  const long end = size_of(file) / samples_a_file * (sample % samples_a_file + 1);
  while (position < end) position += read(file, buffer, kStreamRead);
  if (sample % samples_a_file == samples_a_file - 1) close(file);
}

/* Steps of a prime go through all samples, in no order. */
static long shuffled(long position) { return position * 7919 % (files * samples_a_file); }

static void make_batch(long step) {
  const uint64_t start = now();
  note(kFetching, start, kLoader, strcmp(how, "stream") == 0 ? 0 : shuffled(step * batch), NULL);
  for (long at = 0; at < batch; ++at) {
    const long sample = shuffled(step * batch + at);
    if (strcmp(how, "stream") == 0) {
      stream_to(step % workers, step / workers * batch + at);
    } else if (strcmp(how, "rows") == 0) {
      read_row(sample);
    } else {
      read_whole(path_of(sample, "dat"));
      if (strcmp(how, "labelled") == 0) read_whole(path_of(sample, "tag"));
    }
  }
  const int is_last = step + workers >= files * samples_a_file / batch;
  note(kFetched, start, batch, is_last && strcmp(how, "stream") == 0, NULL);
}

static void save(void) {
  const int file = open("secret-model.tmp", O_WRONLY | O_CREAT | O_EXCL, 0666);
  check(write(file, buffer, kSaveBytes) == kSaveBytes && fsync(file) == 0 && close(file) == 0);
  check(rename("secret-model.tmp", "secret-model.pt") == 0);
}

static int has_word(char **words, const char *word) {
  return *words != NULL && (strcmp(*words, word) == 0 || has_word(words + 1, word));
}

int main(int count, char **words) {
  check(count >= 8);
  how = words[1];
  folder = words[2];
  files = atol(words[3]);
  samples_a_file = atol(words[4]);
  workers = atol(words[5]);
  batch = atol(words[6]);
  if (has_word(words + 8, "notes")) noter = dlsym(RTLD_DEFAULT, "feedbench_note");
  const long steps = files * samples_a_file / batch;
  const int is_stream = strcmp(how, "stream") == 0;

  char settings[200];
  snprintf(settings, sizeof settings,
           "{\"framework\": \"pytorch\", \"workers\": %ld, \"prefetch\": %ld, \"iterable\": %s, \"samples\": %ld}", workers,
           kAhead * workers, is_stream ? "true" : "false", is_stream ? 0 : files * samples_a_file);
  note(kPass, now(), kLoader, 0, settings);

  int orders[kMostWorkers][2], results[kMostWorkers][2];
  char byte = 0;
  for (long worker = 0; worker < workers; ++worker) {
    check(pipe(orders[worker]) == 0 && pipe(results[worker]) == 0);
    for (int ahead = 0; ahead < kAhead; ++ahead) check(write(orders[worker][1], &byte, 1) == 1);
    if (fork() != 0) continue;
    close(orders[worker][1]);
    for (long step = worker; step < steps; step += workers) {
      check(read(orders[worker][0], &byte, 1) == 1);
      make_batch(step);
      check(write(results[worker][1], &byte, 1) == 1);
    }
    _exit(0);
  }
  for (long step = 0; step < steps; ++step) {
    const uint64_t start = now();
    check(read(results[step % workers][0], &byte, 1) == 1 && write(orders[step % workers][1], &byte, 1) == 1);
    note(kStep, start, kLoader, batch, NULL);
    usleep(1000 * atol(words[7]));
    if (has_word(words + 8, "saves") && step % 5 == 4) save();
  }
  note(kStep, now(), kLoader, 0, NULL);
  while (wait(NULL) > 0) continue;
}
