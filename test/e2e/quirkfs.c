// quirkfs SOURCE POINT [OPTION...] shows the folder SOURCE at POINT, with quirks of real file systems.
//
//   --cache-seconds=N   Remembers for that long what a name was, or that it was missing, unless the name is
//                       changed through this mount. Listings are never cached.
//   --close-to-open     Opening a folder forgets what was remembered of its entries, as on NFS.
//   --objects           What doc/SEMANTICS.md of Mountpoint for Amazon S3 describes: no rename and no links;
//                       writes only to a new file, in order, and not after a sync; no change of size; no
//                       delete of a file that is being written; and a folder goes with its last file.
//   --allow-delete      Without it, --objects deletes nothing.
//   --alignment=N       O_DIRECT needs offsets and lengths that are multiples of N.
//   --free-inodes=N     What statfs says, whatever the folder holds.
//   --free-blocks=N     The same for blocks.
//   --tear=NAME         A write to a file of that name stores half of its bytes, and fails.
//   --tear-after=N      The first N such writes succeed.
//
// It serves one request at a time, and the kernel caches nothing for it.

#define _GNU_SOURCE
#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <libgen.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct quirks {
  int cache_seconds, close_to_open, objects, allow_delete, alignment, free_inodes, free_blocks, tear_after;
  char* tear;
} quirks;

static int source;

/// What is known of a path. Entries are never freed.
struct name {
  struct name* next;
  char* path;
  double cached_until;
  int status;
  struct stat info;
  double written_until;  ///< Before this time, the file counts as being written.
};

struct handle {
  int fd;
  int is_direct;
  int is_writing;
  off_t end;
};

static struct name* names;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static struct name* name_of(const char* path) {
  for (struct name* name = names; name; name = name->next) {
    if (strcmp(name->path, path) == 0) return name;
  }
  struct name* name = calloc(1, sizeof *name);
  name->path = strdup(path);
  name->next = names;
  names = name;
  return name;
}

static void forget(const char* path) { name_of(path)->cached_until = 0; }
static const char* relative(const char* path) { return path[1] ? path + 1 : "."; }
static int status_of(long result) { return result < 0 ? -errno : (int)result; }
static struct handle* handle_of(struct fuse_file_info* file) { return (struct handle*)file->fh; }

static void* on_init(struct fuse_conn_info* connection, struct fuse_config* config) {
  // With this capability, the kernel shortens a direct read at the end of a file.
  connection->want &= ~FUSE_CAP_ASYNC_DIO;
  config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
  config->hard_remove = config->direct_io = 1;
  return NULL;
}

static int on_getattr(const char* path, struct stat* info, struct fuse_file_info* file) {
  if (file) return status_of(fstat(handle_of(file)->fd, info));
  struct name* name = name_of(path);
  if (now() >= name->cached_until) {
    name->status = status_of(fstatat(source, relative(path), &name->info, AT_SYMLINK_NOFOLLOW));
    name->cached_until = now() + quirks.cache_seconds;
  }
  *info = name->info;
  return name->status;
}

static int on_opendir(const char* path, struct fuse_file_info* file) {
  if (!quirks.close_to_open) return 0;
  for (struct name* name = names; name; name = name->next) {
    char* copy = strdup(name->path);
    if (strcmp(dirname(copy), path) == 0) name->cached_until = 0;
    free(copy);
  }
  return 0;
}

static int on_readdir(const char* path, void* buffer, fuse_fill_dir_t fill, off_t offset,
                      struct fuse_file_info* file, enum fuse_readdir_flags flags) {
  const int fd = openat(source, relative(path), O_RDONLY | O_DIRECTORY);
  if (fd < 0) return -errno;
  DIR* folder = fdopendir(fd);
  for (struct dirent* entry = readdir(folder); entry; entry = readdir(folder)) {
    const struct stat info = {.st_mode = DTTOIF(entry->d_type)};
    fill(buffer, entry->d_name, &info, 0, 0);
  }
  return closedir(folder);
}

static int on_mkdir(const char* path, mode_t mode) {
  forget(path);
  return status_of(mkdirat(source, relative(path), mode));
}

static int on_rmdir(const char* path) {
  forget(path);
  const int status = status_of(unlinkat(source, relative(path), AT_REMOVEDIR));
  return quirks.objects && status == -ENOTEMPTY ? -EPERM : status;
}

static int on_unlink(const char* path) {
  if (quirks.objects && (!quirks.allow_delete || now() < name_of(path)->written_until)) return -EPERM;
  forget(path);
  const int status = status_of(unlinkat(source, relative(path), 0));
  if (!quirks.objects) return status;
  char* copy = strdup(path);
  char* folder = dirname(copy);
  while (on_rmdir(folder) == 0) folder = dirname(folder);
  free(copy);
  return status;
}

static int on_rename(const char* from, const char* to, unsigned flags) {
  if (quirks.objects) return -ENOSYS;
  forget(from);
  forget(to);
  return status_of(renameat2(source, relative(from), source, relative(to), flags));
}

static int on_create(const char* path, mode_t mode, struct fuse_file_info* file) {
  forget(path);
  const int fd = openat(source, relative(path), file->flags & ~O_DIRECT, mode);
  if (fd < 0) return -errno;
  struct handle* handle = calloc(1, sizeof *handle);
  handle->fd = fd;
  handle->is_direct = (file->flags & O_DIRECT) != 0;
  handle->is_writing = (file->flags & O_ACCMODE) != O_RDONLY;
  if (handle->is_writing) name_of(path)->written_until = now() + 1e9;
  file->fh = (uint64_t)handle;
  return 0;
}

static int on_open(const char* path, struct fuse_file_info* file) {
  const int writes = (file->flags & O_ACCMODE) != O_RDONLY;
  if (quirks.objects && (writes || now() < name_of(path)->written_until)) return -EPERM;
  return on_create(path, 0, file);
}

static int is_misaligned(const struct handle* handle, size_t size, off_t offset) {
  if (!handle->is_direct || quirks.alignment == 0) return 0;
  return size % quirks.alignment != 0 || offset % quirks.alignment != 0;
}

static int on_read(const char* path, char* buffer, size_t size, off_t offset, struct fuse_file_info* file) {
  if (is_misaligned(handle_of(file), size, offset)) return -EINVAL;
  return status_of(pread(handle_of(file)->fd, buffer, size, offset));
}

static int on_write(const char* path, const char* bytes, size_t size, off_t offset,
                    struct fuse_file_info* file) {
  struct handle* handle = handle_of(file);
  if (is_misaligned(handle, size, offset)) return -EINVAL;
  if (quirks.objects && !handle->is_writing) return -EBADF;
  if (quirks.objects && offset != handle->end) return -EINVAL;
  if (path) forget(path);
  if (path && quirks.tear && strcmp(strrchr(path, '/') + 1, quirks.tear) == 0) {
    --quirks.tear_after;
    if (quirks.tear_after < 0) return pwrite(handle->fd, bytes, size / 2, offset) < 0 ? -errno : -EIO;
  }
  handle->end = offset + size;
  return status_of(pwrite(handle->fd, bytes, size, offset));
}

static int on_truncate(const char* path, off_t size, struct fuse_file_info* file) {
  if (quirks.objects || !file) return -EPERM;
  forget(path);
  return status_of(ftruncate(handle_of(file)->fd, size));
}

static void end_upload(const char* path, struct handle* handle, double seconds) {
  if (path && handle->is_writing) name_of(path)->written_until = now() + seconds;
  handle->is_writing = 0;
}

static int on_fsync(const char* path, int only_data, struct fuse_file_info* file) {
  end_upload(path, handle_of(file), 0);
  return 0;
}

/// The close of an empty file returns before its upload has ended.
static int on_flush(const char* path, struct fuse_file_info* file) {
  end_upload(path, handle_of(file), handle_of(file)->end == 0 ? 1 : 0);
  return 0;
}

static int on_release(const char* path, struct fuse_file_info* file) {
  close(handle_of(file)->fd);
  free(handle_of(file));
  return 0;
}

static int on_statfs(const char* path, struct statvfs* info) {
  if (fstatvfs(source, info) != 0) return -errno;
  if (quirks.free_inodes) info->f_files = info->f_ffree = info->f_favail = quirks.free_inodes;
  if (quirks.free_blocks) info->f_blocks = info->f_bfree = info->f_bavail = quirks.free_blocks;
  return 0;
}

#define OPTION(text, field) {text, offsetof(struct quirks, field), 1}

int main(int argc, char** argv) {
  static const struct fuse_opt options[] = {
      OPTION("--cache-seconds=%d", cache_seconds),
      OPTION("--close-to-open", close_to_open),
      OPTION("--objects", objects),
      OPTION("--allow-delete", allow_delete),
      OPTION("--alignment=%d", alignment),
      OPTION("--free-inodes=%d", free_inodes),
      OPTION("--free-blocks=%d", free_blocks),
      OPTION("--tear=%s", tear),
      OPTION("--tear-after=%d", tear_after),
      FUSE_OPT_END,
  };
  static const struct fuse_operations operations = {
      .init = on_init,
      .getattr = on_getattr,
      .opendir = on_opendir,
      .readdir = on_readdir,
      .mkdir = on_mkdir,
      .rmdir = on_rmdir,
      .unlink = on_unlink,
      .rename = on_rename,
      .create = on_create,
      .open = on_open,
      .read = on_read,
      .write = on_write,
      .truncate = on_truncate,
      .fsync = on_fsync,
      .flush = on_flush,
      .release = on_release,
      .statfs = on_statfs,
  };
  source = argc < 3 ? -1 : open(argv[1], O_RDONLY | O_DIRECTORY);
  if (source < 0) {
    fputs("usage: quirkfs SOURCE POINT [OPTION...], where SOURCE is a folder\n", stderr);
    return 2;
  }
  argv[1] = "-s";
  struct fuse_args arguments = FUSE_ARGS_INIT(argc, argv);
  if (fuse_opt_parse(&arguments, &quirks, options, NULL) != 0) return 2;
  return fuse_main(arguments.argc, arguments.argv, &operations, NULL);
}
