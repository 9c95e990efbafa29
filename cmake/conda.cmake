# A toolchain of conda-forge's compiler and libraries, which scripts/conda.sh installs.
if(NOT IS_DIRECTORY "$ENV{FEEDBENCH_CONDA}/conda-meta")
  message(FATAL_ERROR "FEEDBENCH_CONDA must name a conda environment. scripts/test.sh --current makes one")
endif()
set(conda $ENV{FEEDBENCH_CONDA})
set(conda_target ${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu)

set(CMAKE_C_COMPILER ${conda}/bin/${conda_target}-cc)
set(CMAKE_CXX_COMPILER ${conda}/bin/${conda_target}-c++)

# Nothing may come from this machine's own system, whose glibc is newer.
set(CMAKE_PREFIX_PATH ${conda})
set(CMAKE_FIND_ROOT_PATH ${conda} ${conda}/${conda_target}/sysroot)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
