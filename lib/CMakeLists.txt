include(${PROJECT_SOURCE_DIR}/cmake/modules.cmake)

# The table of modules, lowest first. docs/architecture.md says what each is for.
feedbench_module(base LIBRARIES OpenSSL::Crypto spdlog::spdlog)
feedbench_module(os LIBRARIES PkgConfig::hwloc PkgConfig::mount)
feedbench_module(stats USES os)
feedbench_module(config LIBRARIES yaml-cpp::yaml-cpp)
feedbench_module(payload USES config LIBRARIES OpenSSL::Crypto)
feedbench_module(storage USES config stats LIBRARIES PkgConfig::uring)
feedbench_module(s3 USES config os stats storage LIBRARIES PkgConfig::curl PkgConfig::pugixml OpenSSL::SSL)
feedbench_module(formats USES config payload storage
                 LIBRARIES PkgConfig::isal PkgConfig::thrift ZLIB::ZLIB JPEG::JPEG PNG::PNG hdf5::hdf5)
feedbench_module(cluster USES os LIBRARIES MPI::MPI_CXX)
feedbench_module(dataset USES cluster config formats payload storage)
feedbench_module(loader USES config dataset formats storage)
feedbench_module(bench USES cluster config dataset formats loader os stats storage)
feedbench_module(results USES bench os stats)
feedbench_module(mlperf USES bench config results LIBRARIES yaml-cpp::yaml-cpp)
feedbench_module(checkpoint USES bench cluster config mlperf os payload storage)
feedbench_module(kinds/datagen USES bench checkpoint cluster dataset mlperf)
feedbench_module(kinds/verify USES bench cluster dataset)
feedbench_module(kinds/checkpoint USES bench checkpoint config mlperf)
feedbench_module(kinds/clean USES bench checkpoint cluster config dataset formats storage)
feedbench_module(kinds/survey USES bench cluster config dataset os)
feedbench_module(kinds/model_load USES bench checkpoint cluster config dataset os payload results storage)
feedbench_module(kinds/train USES bench checkpoint cluster config dataset kinds/datagen loader mlperf os stats storage)
feedbench_module(kinds/kvcache USES bench cluster config os payload results storage)
feedbench_module(kinds/vector_search USES bench cluster config dataset formats os payload results stats storage
                 LIBRARIES PkgConfig::isal)
feedbench_module(rank USES bench cluster mlperf os results LIBRARIES OpenSSL::Crypto PkgConfig::dw ${CMAKE_DL_LIBS})
feedbench_module(launch USES cluster os rank results)
feedbench_module(report USES bench config mlperf results stats)
feedbench_module(campaign USES bench config mlperf os report results stats)
feedbench_module(suite USES bench campaign config dataset kinds/clean kinds/survey os report results)
feedbench_module(mix USES bench checkpoint cluster config launch os report results)
feedbench_module(sizing USES bench checkpoint config kinds/train mlperf report results)
feedbench_module(bundle USES config mlperf os report results LIBRARIES PkgConfig::archive)
feedbench_module(trace USES os LIBRARIES PkgConfig::isal)
feedbench_module(fit USES config dataset formats report storage trace)
feedbench_module(builtin USES bench kinds/checkpoint kinds/clean kinds/datagen kinds/kvcache kinds/model_load
                 kinds/survey kinds/train kinds/vector_search kinds/verify s3 storage)

target_link_libraries(feedbench_base PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
target_compile_definitions(feedbench_cluster PRIVATE FEEDBENCH_MPIEXEC="${MPIEXEC_EXECUTABLE}"
                           FEEDBENCH_MPI_SETTINGS="${mpi_settings_folder}")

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
feedbench_embed(workloads/dlio dlio_workloads.inc)
feedbench_embed(configs/rules rules.inc)
feedbench_embed(configs examples.inc)

# Optimizing doubles the time that a sanitizer's build takes. These modules spend little time in the unit tests and
# the fuzz targets, which are all that those two builds run.
if(FEEDBENCH_FUZZ OR FEEDBENCH_SANITIZE STREQUAL "thread")
  foreach(module os s3 bench results builtin mlperf checkpoint kinds_datagen kinds_verify kinds_checkpoint kinds_clean
          kinds_train rank launch campaign suite report mix sizing fit kinds_survey kinds_kvcache kinds_model_load
          kinds_vector_search)
    target_compile_options(feedbench_${module} PRIVATE -O0)
  endforeach()
else()
  # These only decide which jobs to launch, and compile faster with less optimization.
  foreach(module campaign suite mix sizing)
    target_compile_options(feedbench_${module} PRIVATE $<$<CONFIG:Release>:-O1>)
  endforeach()
endif()
