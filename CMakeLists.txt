cmake_minimum_required(VERSION 3.22)
project(feedbench VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(FEEDBENCH_TESTS "Build the unit tests" OFF)
option(FEEDBENCH_FUZZ "Offer the fuzz targets without the unit tests" OFF)
option(FEEDBENCH_WERROR "Treat compiler warnings as errors" OFF)
set(FEEDBENCH_MPI "openmpi" CACHE STRING "The MPI to prefer where several are installed: openmpi or mpich")
set(FEEDBENCH_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")

# Compiling a module's sources as one unit instantiates the JSON and serialization templates once and not in every
# file, which halves the time of a build. A name in an unnamed namespace must then be unique in its module.
option(CMAKE_UNITY_BUILD "Compile each module's sources together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# A module need not wait until the modules that it uses have been compiled.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Line tables alone: enough for the stack trace of a crash.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
# A fused multiply-add rounds once and not twice. Compilers use it on Arm, which would then draw other sample sizes
# and compute times from a seed than x86 does.
add_compile_options(-ffp-contract=off)
# GCC 13 and later give this warning for each function that takes a temporary key and returns a reference into a table.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options(-Wno-dangling-reference)
endif()
if(FEEDBENCH_WERROR)
  add_compile_options(-Werror)
endif()
if(FEEDBENCH_SANITIZE)
  add_compile_options(-O1 -fsanitize=${FEEDBENCH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FEEDBENCH_SANITIZE})
endif()

include(cmake/dependencies.cmake)
add_subdirectory(lib)
add_subdirectory(apps)
include(cmake/install.cmake)
# For scripts/compare-peers.
add_executable(byte_rates EXCLUDE_FROM_ALL scripts/peers/byte_rates.cpp)
target_link_libraries(byte_rates PRIVATE feedbench_formats feedbench_payload)
if(FEEDBENCH_TESTS OR FEEDBENCH_FUZZ)
  enable_testing()
  add_subdirectory(test)
endif()
