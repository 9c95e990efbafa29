// The virtual file driver through which libhdf5 reads and writes an Hdf5Memory. The library calls these
// functions only while an Hdf5File holds the lock.

#include "hdf5_driver.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "hdf5.hpp"
#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

namespace feedbench {
namespace {

/// What the library's callbacks return.
constexpr herr_t kDriverOk = 0;
constexpr herr_t kDriverFailed = -1;

/// The driver's state for an open file.
struct DriverFile {
  H5FD_t library_part;  ///< It must come first, since the library refers to the file by a pointer to it.
  Hdf5Memory* memory;
  haddr_t allocated;  ///< The offset up to which the library has allocated space.
};

std::mutex library_lock;
/// Carries the memory to the driver's `open`, under the lock.
Hdf5Memory* memory_being_opened = nullptr;

DriverFile& driver_file(const H5FD_t* file) {
  return *reinterpret_cast<DriverFile*>(const_cast<H5FD_t*>(file));
}

/// Whether an access is to the elements of a dataset, which the library calls raw data, and not to structure.
bool is_sample_access(H5FD_mem_t type) { return type == H5FD_MEM_DRAW; }

herr_t driver_read(H5FD_t* file, H5FD_mem_t type, hid_t /*transfer*/, haddr_t offset, size_t length,
                   void* out) {
  Hdf5Memory& memory = *driver_file(file).memory;
  if (is_sample_access(type)) {
    memory.last_sample_access = {.offset = offset, .length = length};
    return kDriverOk;
  }
  // The library guesses the size of a structure, and may ask for bytes past the end. Those read as zeros.
  std::memset(out, 0, length);
  if (length == 0 || offset >= memory.size) return kDriverOk;
  const Buffer buffer(static_cast<char*>(out), std::min<uint64_t>(length, memory.size - offset));
  if (memory.is_new) {
    // The library reads back what its cache has evicted. A guess that is too large then spans several writes.
    memory.structure.copy_parts(offset, buffer);
    return kDriverOk;
  }
  memory.structure_end = std::max<uint64_t>(memory.structure_end, offset + buffer.size());
  const bool is_served = memory.structure.copy_whole(offset, buffer);
  if (is_served) return kDriverOk;
  if (!memory.missing) memory.missing = FileRange{.offset = offset, .length = buffer.size()};
  return kDriverFailed;
}

herr_t driver_write(H5FD_t* file, H5FD_mem_t type, hid_t /*transfer*/, haddr_t offset, size_t length,
                    const void* bytes) {
  Hdf5Memory& memory = *driver_file(file).memory;
  if (is_sample_access(type)) {
    memory.last_sample_access = {.offset = offset, .length = length};
  } else {
    memory.structure.keep(offset, std::string(static_cast<const char*>(bytes), length));
  }
  memory.size = std::max<uint64_t>(memory.size, offset + length);
  return kDriverOk;
}

hid_t register_driver() {
  H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
  driver.value = H5_VFD_RESERVED;
#endif
  driver.name = "feedbench";
  driver.maxaddr = INT64_MAX;
  driver.fc_degree = H5F_CLOSE_STRONG;
  driver.open = [](const char*, unsigned, hid_t, haddr_t) {
    auto* file = new DriverFile{.library_part = {}, .memory = memory_being_opened, .allocated = 0};
    return &file->library_part;
  };
  driver.close = [](H5FD_t* file) {
    delete &driver_file(file);
    return kDriverOk;
  };
  driver.query = [](const H5FD_t*, unsigned long* flags) {
    // The library's default driver has these features, so they give files the usual layout.
    *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return kDriverOk;
  };
  // "eoa" is the end of the allocated space, and "eof" is the end of the file.
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return driver_file(file).allocated; };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
    driver_file(file).allocated = end;
    return kDriverOk;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t { return driver_file(file).memory->size; };
  driver.truncate = [](H5FD_t* file, hid_t, hbool_t) {
    driver_file(file).memory->size = driver_file(file).allocated;
    return kDriverOk;
  };
  driver.read = driver_read;
  driver.write = driver_write;
  // Free space is kept in two lists, one for structure and one for samples.
  const std::array<H5FD_mem_t, H5FD_MEM_NTYPES> free_lists = H5FD_FLMAP_DICHOTOMY;
  std::ranges::copy(free_lists, std::begin(driver.fl_map));
  return checked(H5FDregister(&driver));
}

/// Creates or opens the file. The result is negative on failure.
hid_t open_in_memory(Hdf5Memory& memory) {
  // By default the library prints its errors, and failures are routine here.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  static const hid_t driver = register_driver();
  const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_driver(access, driver, nullptr));
  // This is the default before libhdf5 2.0. Later structures have a time stamp, which would make each
  // generation of a file differ.
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST));
  memory_being_opened = &memory;
  return memory.is_new ? H5Fcreate("memory", H5F_ACC_TRUNC, H5P_DEFAULT, access)
                       : H5Fopen("memory", H5F_ACC_RDONLY, access);
}

}  // namespace

Hdf5File::Hdf5File(Hdf5Memory& memory) : lock_(library_lock), file_(open_in_memory(memory)) {}

std::string hdf5_version() {
  return fmt::format("libhdf5 {}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

}  // namespace feedbench
