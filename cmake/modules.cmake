add_custom_target(check_modules ALL)

# feedbench_module(FOLDER [USES MODULE...] [LIBRARIES TARGET...])
#
# A module is a folder of lib/ with its sources and its own include/ tree, and becomes the library
# feedbench_FOLDER. It uses base, and can use only modules that are declared before it, so there is no cycle. Its public headers
# bring the include paths of what they use along, so the compiler alone would let it reach further than it says:
# the target check_modules fails the build when it does.
function(feedbench_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES")
  if(NOT name STREQUAL "base")
    list(APPEND arg_USES base)
  endif()
  set(used_targets "")
  foreach(used ${arg_USES})
    string(MAKE_C_IDENTIFIER feedbench_${used} used_target)
    if(NOT TARGET ${used_target})
      message(FATAL_ERROR "The module ${name} uses ${used}, which is not declared before it")
    endif()
    list(APPEND used_targets ${used_target})
  endforeach()

  string(MAKE_C_IDENTIFIER feedbench_${name} target)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.hpp)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake)
  string(JOIN "," uses ${arg_USES})
  add_custom_command(OUTPUT ${target}.checked DEPENDS ${files} ${script} ${CMAKE_CURRENT_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -DLIB=${CMAKE_CURRENT_SOURCE_DIR} -DMODULE=${name} -DUSES=${uses} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch ${target}.checked
    COMMENT "Checking the includes of ${name}" VERBATIM)

  target_sources(check_modules PRIVATE ${target}.checked)

  add_library(${target} STATIC ${files})
  target_include_directories(${target} PUBLIC ${name}/include PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PUBLIC ${used_targets} PRIVATE ${arg_LIBRARIES})
endfunction()
