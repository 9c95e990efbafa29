find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(uring REQUIRED IMPORTED_TARGET liburing)
pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw)

# Header-only libraries, which distributions package with and without CMake files.
foreach(header CLI/CLI.hpp cereal/cereal.hpp backward.hpp)
  string(MAKE_C_IDENTIFIER ${header} name)
  find_path(${name}_DIR ${header} REQUIRED)
  include_directories(SYSTEM ${${name}_DIR})
endforeach()

if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

# Debian installs each MPI under a suffix and lets `mpicxx` and `mpiexec` point at different ones, so the compiler
# and the launcher are chosen as a pair. An MPI elsewhere on PATH, such as a loaded module, comes first.
if(NOT MPI_CXX_COMPILER)
  find_program(MPI_CXX_COMPILER NAMES mpicxx.${FEEDBENCH_MPI} mpicxx NAMES_PER_DIR)
endif()
if(MPI_CXX_COMPILER AND NOT MPIEXEC_EXECUTABLE)
  cmake_path(GET MPI_CXX_COMPILER PARENT_PATH mpi_folder)
  cmake_path(GET MPI_CXX_COMPILER EXTENSION mpi_suffix)
  find_program(MPIEXEC_EXECUTABLE NAMES mpiexec${mpi_suffix} HINTS ${mpi_folder})
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
