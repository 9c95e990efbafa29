/* Reads each file of the working folder in a way of its own, and makes the other calls that a trace has.
 * Each file to read is named after its way. It prints a checksum of what it has read, and errno where that counts.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char buffer[70000];
/* What the compiler cannot know makes a fortified build call the checking variants. */
static volatile int piece = 30000, read_only = O_RDONLY;
static unsigned long checksum;

static long take(long bytes) {
  for (long at = 0; at < bytes; ++at) checksum = checksum * 31 + buffer[at];
  return bytes;
}

static void read_through(int file) {
  while (take(read(file, buffer, piece)) > 0) continue;
  close(file);
}

static void *read_in_thread(void *name) {
  read_through(open(name, read_only));
  return NULL;
}

static void use_descriptors(void) {
  read_through(open("read", read_only));
  read_through(openat(open(".", O_DIRECTORY), "openat", read_only));
  int file = open("pread", read_only);
  for (long at = 0; take(pread(file, buffer, piece, at)) > 0;) at += piece;
  close(file);
  struct iovec parts[] = {{buffer, 100}, {buffer + 100, 9900}};
  file = open("readv", read_only);
  while (take(readv(file, parts, 2)) > 0) continue;
  close(file);
  file = open("preadv", read_only);
  for (long at = 0; take(preadv(file, parts, 2, at)) > 0;) at += 10000;
  close(file);

  file = open("lseek", read_only);
  lseek(file, 50000, SEEK_SET);
  take(read(file, buffer, 50000));
  lseek(file, 0, SEEK_SET);
  take(read(file, buffer, 50000));
  close(file);
  file = open("dup", read_only);
  const int copy = dup(file);
  while (take(read(file, buffer, 1000)) > 0) take(read(copy, buffer, 500));
  close(copy);
  close(file);

  file = open("sendfile", read_only);
  const int target = creat("copied", 0666);
  while (sendfile(target, file, NULL, piece) > 0) continue;
  fdatasync(target);
  close(target);
  close(file);
  file = open("mapped", read_only);
  checksum += *(char *)mmap(NULL, 100000, PROT_READ, MAP_SHARED, file, 0);
  close(file);
}

static void use_streams(void) {
  FILE *stream = fopen("fread", "r");
  while (take(fread(buffer, 1, piece, stream)) > 0) continue;
  fclose(stream);
  stream = fopen("fgets", "r");
  while (fgets(buffer, piece, stream) != NULL) take(1);
  fclose(stream);
  stream = fopen("getc", "r");
  for (int letter = 0; letter != EOF; letter = getc_unlocked(stream)) checksum += letter;
  fclose(stream);
  stream = fopen("getline", "r");
  char *line = NULL;
  for (size_t room = 0; getline(&line, &room, stream) > 0;) checksum += line[0];
  fclose(stream);
  stream = fopen("fscanf", "r");
  while (fscanf(stream, "%100s", buffer) == 1) take(1);
  fclose(stream);
  stream = fdopen(open("fseek", read_only), "r");
  fseek(stream, 50000, SEEK_SET);
  take(fread(buffer, 1, 20000, stream));
  fclose(stream);

  stream = fopen("written.tmp", "w");
  fwrite(buffer, 1, 50000, stream);
  for (int number = 0; number < 1000; ++number) fprintf(stream, "%9d\n", number);
  fclose(stream);
}

static void use_children(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, read_in_thread, "thread");
  pthread_join(thread, NULL);
  /* Parent and child share the offset of this one. */
  int file = open("fork", read_only);
  if (fork() == 0) _exit(read(file, buffer, piece) < 0);
  wait(NULL);
  read_through(file);
  /* This child has its parent's memory, and closes only its own descriptor. */
  file = open("vfork", read_only);
  if (vfork() == 0) _exit(close(file));
  wait(NULL);
  read_through(file);
}

int main(void) {
  use_descriptors();
  use_streams();
  use_children();
  struct stat facts;
  rename("written.tmp", "written");
  stat("written", &facts);
  unlink("copied");
  DIR *folder = opendir(".");
  while (readdir(folder) != NULL) continue;
  closedir(folder);
  if (chdir("below") == 0) read_through(open("chdir", read_only));
  errno = EDOM;
  read_through(open("../errno", read_only));
  const int after_success = errno;
  const int missing = open("missing", read_only);
  printf("%lu %d %d %d\n", checksum, after_success, missing, errno);
}
