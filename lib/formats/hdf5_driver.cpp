// The file driver that connects libhdf5 to an Hdf5Memory.

#include <fmt/core.h>

#include "hdf5.hpp"
#if H5_VERSION_GE(1, 13, 0)
#include <H5FDdevelop.h>
#endif

namespace feedbench {
namespace {

struct DriverFile {
  H5FD_t shared;
  Hdf5Memory* memory;
  haddr_t allocated;
};

std::mutex library_lock;
/// Carries the memory to the driver's `open`, under the lock.
Hdf5Memory* opening = nullptr;

DriverFile& own(const H5FD_t* file) { return *reinterpret_cast<DriverFile*>(const_cast<H5FD_t*>(file)); }

herr_t read(H5FD_t* file, H5FD_mem_t type, hid_t /*transfer*/, haddr_t offset, size_t length, void* out) {
  Hdf5Memory& memory = *own(file).memory;
  if (type == H5FD_MEM_DRAW) {
    memory.last_data = {offset, length};
    return 0;
  }
  // The library guesses the size of a structure, and may ask for bytes past the end.
  std::memset(out, 0, length);
  const uint64_t wanted = std::min<uint64_t>(length, memory.size - std::min<uint64_t>(memory.size, offset));
  if (wanted == 0) return 0;
  const Buffer buffer(static_cast<char*>(out), wanted);
  if (memory.is_new) {
    // It reads back what its cache has let go of. A guess that is too large then spans several writes.
    memory.known.copy_parts(offset, buffer);
    return 0;
  }
  if (memory.known.copy_whole(offset, buffer)) return 0;
  if (!memory.missing) memory.missing = Span{offset, wanted};
  return -1;
}

herr_t write(H5FD_t* file, H5FD_mem_t type, hid_t /*transfer*/, haddr_t offset, size_t length,
             const void* bytes) {
  Hdf5Memory& memory = *own(file).memory;
  if (type == H5FD_MEM_DRAW) {
    memory.last_data = {offset, length};
  } else {
    memory.known.keep(offset, std::string(static_cast<const char*>(bytes), length));
  }
  memory.size = std::max<uint64_t>(memory.size, offset + length);
  return 0;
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
    return &(new DriverFile{{}, opening, 0})->shared;
  };
  driver.close = [](H5FD_t* file) {
    delete &own(file);
    return 0;
  };
  driver.query = [](const H5FD_t*, unsigned long* flags) {
    // As the usual driver does, which gives the same layout.
    *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return own(file).allocated; };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
    own(file).allocated = end;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t { return own(file).memory->size; };
  driver.truncate = [](H5FD_t* file, hid_t, hbool_t) {
    own(file).memory->size = own(file).allocated;
    return 0;
  };
  driver.read = read;
  driver.write = write;
  const std::array<H5FD_mem_t, H5FD_MEM_NTYPES> free_lists = H5FD_FLMAP_DICHOTOMY;
  std::ranges::copy(free_lists, std::begin(driver.fl_map));
  return checked(H5FDregister(&driver));
}

hid_t open_in(Hdf5Memory& memory) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  static const hid_t driver = register_driver();
  const Hdf5Id access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_driver(access, driver, nullptr));
  opening = &memory;
  return memory.is_new ? H5Fcreate("memory", H5F_ACC_TRUNC, H5P_DEFAULT, access)
                       : H5Fopen("memory", H5F_ACC_RDONLY, access);
}

}  // namespace

Hdf5File::Hdf5File(Hdf5Memory& memory) : lock_(library_lock), file_(open_in(memory)) {}

bool next_chunk(std::vector<hsize_t>& corner, const std::vector<hsize_t>& chunk,
                const std::vector<hsize_t>& low, const std::vector<hsize_t>& high) {
  for (size_t axis = corner.size(); axis-- > 0;) {
    corner[axis] += chunk[axis];
    if (corner[axis] < high[axis]) return true;
    corner[axis] = low[axis];
  }
  return false;
}

std::string hdf5_version() {
  return fmt::format("libhdf5 {}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

}  // namespace feedbench
