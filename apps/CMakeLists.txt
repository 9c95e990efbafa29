file(GLOB sources CONFIGURE_DEPENDS common/*.cpp)
add_library(feedbench_apps STATIC ${sources})
target_include_directories(feedbench_apps PUBLIC common)
target_link_libraries(feedbench_apps PUBLIC feedbench_campaign feedbench_launch)
add_dependencies(feedbench_apps check_modules)

# All of feedbench but its tables, so that a test can run it with others.
file(GLOB sources CONFIGURE_DEPENDS feedbench/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(feedbench_commands STATIC ${sources})
target_include_directories(feedbench_commands PUBLIC feedbench)
target_link_libraries(feedbench_commands PUBLIC feedbench_apps feedbench_bundle feedbench_fit feedbench_mix
                      feedbench_sizing feedbench_suite feedbench_kinds_clean feedbench_kinds_kvcache)
# Nothing in it is measured, and CLI11 compiles faster with less optimization.
target_compile_options(feedbench_commands PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(feedbench feedbench/main.cpp)
target_link_libraries(feedbench PRIVATE feedbench_commands feedbench_builtin)

add_subdirectory(preload)
add_dependencies(feedbench feedbench_preload python_hook)

add_executable(dlio_benchmark dlio_benchmark/main.cpp dlio_benchmark/driver.cpp)
target_link_libraries(dlio_benchmark PRIVATE feedbench_apps feedbench_builtin)
