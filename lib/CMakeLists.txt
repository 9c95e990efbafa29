# A module is a folder with its sources and its own include/ tree, so it sees only the modules that it names.
function(feedbench_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES")
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(feedbench_${name} STATIC ${sources})
  target_include_directories(feedbench_${name} PUBLIC ${name}/include PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  list(TRANSFORM arg_USES PREPEND feedbench_)
  target_link_libraries(feedbench_${name} PUBLIC ${arg_USES} fmt::fmt Threads::Threads PRIVATE ${arg_LIBRARIES})
endfunction()

feedbench_module(base LIBRARIES OpenSSL::Crypto)
target_link_libraries(feedbench_base PUBLIC nlohmann_json::nlohmann_json)
feedbench_module(os USES base)
feedbench_module(config USES base LIBRARIES yaml-cpp::yaml-cpp)
feedbench_module(rules USES config LIBRARIES yaml-cpp::yaml-cpp)
feedbench_module(storage USES base LIBRARIES PkgConfig::uring)
feedbench_module(s3 USES storage LIBRARIES PkgConfig::curl PkgConfig::pugixml OpenSSL::Crypto)
feedbench_module(formats USES storage LIBRARIES PkgConfig::isal ZLIB::ZLIB JPEG::JPEG PNG::PNG hdf5::hdf5)
feedbench_module(cluster USES base LIBRARIES MPI::MPI_CXX)
feedbench_module(dataset USES formats config cluster)
feedbench_module(loader USES dataset)
feedbench_module(checkpoint USES storage config cluster)
feedbench_module(results USES rules os LIBRARIES OpenSSL::Crypto)
feedbench_module(report USES results)
feedbench_module(train USES loader checkpoint results)
feedbench_module(launch USES os)
feedbench_module(job USES launch rules s3 train LIBRARIES PkgConfig::dw ${CMAKE_DL_LIBS})

target_compile_definitions(feedbench_cluster PRIVATE FEEDBENCH_MPIEXEC="${MPIEXEC_EXECUTABLE}")

add_custom_target(feedbench_version BYPRODUCTS version.inc
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/version.inc -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake)
add_dependencies(feedbench_base feedbench_version)

# Workloads and rules are compiled in, so that the program needs no files beside it on any host.
function(feedbench_embed folder output)
  file(GLOB paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  foreach(path ${paths})
    cmake_path(GET path STEM LAST_ONLY name)
    file(READ ${path} text)
    string(APPEND embedded "{\"${name}\", R\"yaml(${text})yaml\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@embedded@" @ONLY)
endfunction()

feedbench_embed(workloads workloads.inc)
feedbench_embed(configs/rules rules.inc)
