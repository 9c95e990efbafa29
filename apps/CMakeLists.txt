file(GLOB sources CONFIGURE_DEPENDS feedbench/*.cpp)
add_executable(feedbench ${sources})
target_link_libraries(feedbench PRIVATE feedbench_job)
