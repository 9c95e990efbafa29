# What `feedbench record` puts into a job. The program finds both files in ../lib/feedbench, also in the build.
set(folder ${PROJECT_BINARY_DIR}/lib/feedbench)

# A job may bring a C++ library of its own, so this one needs only the C library, and never has a sanitizer.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(feedbench_preload MODULE ${sources})
set_target_properties(feedbench_preload PROPERTIES OUTPUT_NAME feedbench-record LIBRARY_OUTPUT_DIRECTORY ${folder}
                      CXX_VISIBILITY_PRESET hidden LINKER_LANGUAGE C)
target_include_directories(feedbench_preload PRIVATE ${PROJECT_SOURCE_DIR}/lib/trace/include)
target_compile_options(feedbench_preload PRIVATE -O2 -fno-exceptions -fno-sanitize=all -U_FORTIFY_SOURCE
                       -U_GLIBCXX_ASSERTIONS -ftls-model=initial-exec)
target_link_options(feedbench_preload PRIVATE -fno-sanitize=all -Wl,--as-needed,--no-undefined,-z,now)
target_link_libraries(feedbench_preload PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

# Python writes no __pycache__ beside an archive.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python python/*.py)
list(TRANSFORM modules PREPEND python/ OUTPUT_VARIABLE module_paths)
add_custom_command(OUTPUT ${folder}/python-hook.zip DEPENDS ${module_paths}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
  COMMAND ${CMAKE_COMMAND} -E tar cf ${folder}/python-hook.zip --format=zip ${modules})
add_custom_target(python_hook DEPENDS ${folder}/python-hook.zip)
