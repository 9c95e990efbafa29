if(FEEDBENCH_TESTS)
  find_package(Catch2 REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(unit_tests PRIVATE feedbench_builtin feedbench_campaign feedbench_fit feedbench_launch
                        feedbench_suite Catch2::Catch2)
  # The tests' own code gains nothing from optimization, and Catch2 takes minutes to compile with it.
  target_compile_options(unit_tests PRIVATE -O0)
  if(FEEDBENCH_FUZZ)
    # No fuzzer runs it, and the hooks for coverage slow both its build and its run.
    target_compile_options(unit_tests PRIVATE -fno-sanitize=fuzzer-no-link)
  endif()
  set_target_properties(unit_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 8)
  set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  add_test(NAME unit_tests COMMAND unit_tests)

  file(GLOB sources CONFIGURE_DEPENDS toy/*.cpp)
  add_executable(toy_feedbench EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(toy_feedbench PRIVATE feedbench_builtin feedbench_commands)
  target_compile_options(toy_feedbench PRIVATE -O0)

  add_custom_target(tests)
  add_dependencies(tests unit_tests toy_feedbench byte_rates)
endif()

# Only clang can link them, but every build lists them for clang-tidy.
add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL fuzz/entry.cpp)
target_link_libraries(fuzz_entry PUBLIC feedbench_builtin feedbench_fit feedbench_launch feedbench_report
                      feedbench_suite)
foreach(target formats own_files workload text records traces)
  add_executable(fuzz_${target} EXCLUDE_FROM_ALL fuzz/${target}.cpp)
  target_link_libraries(fuzz_${target} PRIVATE fuzz_entry)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()
