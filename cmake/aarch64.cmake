# A toolchain file: Debian's cross compiler for aarch64, with Debian's arm64 packages unpacked in the folder
# $FEEDBENCH_SYSROOT. `scripts/test.sh --arm` makes that folder.
if(NOT IS_DIRECTORY "$ENV{FEEDBENCH_SYSROOT}")
  message(FATAL_ERROR "FEEDBENCH_SYSROOT names no folder of arm64 packages. Run scripts/test.sh --arm")
endif()

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_SYSROOT $ENV{FEEDBENCH_SYSROOT})
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${CMAKE_SYSROOT})

# Programs are the host's, and all else is the sysroot's.
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(arm_libraries ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${arm_libraries}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)

# CMake would ask the compiler wrappers of MPI and HDF5, and the host's answer with the host's libraries.
set(MPI_SKIP_COMPILER_WRAPPER ON)
set(MPI_ASSUME_NO_BUILTIN_MPI ON)
set(MPI_CXX_HEADER_DIR ${arm_libraries}/openmpi/include CACHE PATH "")
set(MPI_CXX_LIB_NAMES mpi CACHE STRING "")
set(MPI_mpi_LIBRARY ${arm_libraries}/openmpi/lib/libmpi.so CACHE FILEPATH "")
set(HDF5_C_COMPILER_EXECUTABLE false CACHE FILEPATH "")
