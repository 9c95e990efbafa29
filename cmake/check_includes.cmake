# cmake -DLIB=FOLDER -DMODULE=NAME -DUSES=NAME,NAME -P check_includes.cmake
# Fails when a file of the module includes a header of a module that it does not name.
cmake_minimum_required(VERSION 3.22)

string(REPLACE "," ";" allowed "${MODULE},${USES}")
file(GLOB modules RELATIVE ${LIB} ${LIB}/* ${LIB}/kinds/*)
file(GLOB_RECURSE files ${LIB}/${MODULE}/*.cpp ${LIB}/${MODULE}/*.hpp)
foreach(file ${files})
  file(STRINGS ${file} lines REGEX "^ *# *include")
  foreach(line ${lines})
    # A kind's header is kinds/NAME.hpp, and any other module's is NAME/HEADER.hpp.
    if(NOT line MATCHES "[\"<](kinds/[^./]+|[^/\">]+/)")
      continue()
    endif()
    string(REGEX REPLACE "/$" "" module ${CMAKE_MATCH_1})
    if(module STREQUAL "..")
      message(SEND_ERROR "${file} reaches out of its module: ${line}")
    elseif(module IN_LIST modules AND NOT module IN_LIST allowed)
      message(SEND_ERROR "${file} includes from ${module}, which ${MODULE} does not use in lib/CMakeLists.txt")
    endif()
  endforeach()
endforeach()
