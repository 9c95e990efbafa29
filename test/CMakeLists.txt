find_package(Catch2 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE feedbench_job nlohmann_json::nlohmann_json Catch2::Catch2)
# The tests' own code gains nothing from optimization, and Catch2 takes minutes to compile with it.
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME unit_tests COMMAND unit_tests)
