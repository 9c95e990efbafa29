include(GNUInstallDirs)

# The programs look beside themselves first, which only the archive uses. RPATH, unlike RUNPATH, also serves the
# libraries that its libraries need.
set_target_properties(feedbench dlio_benchmark PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/feedbench")
foreach(app feedbench dlio_benchmark)
  target_link_options(${app} PRIVATE -Wl,--disable-new-dtags)
endforeach()

set(man_page ${PROJECT_BINARY_DIR}/feedbench.1)
set(completion ${PROJECT_BINARY_DIR}/feedbench.bash)
add_custom_command(OUTPUT ${man_page} ${completion} DEPENDS feedbench
  COMMAND feedbench --man-page > ${man_page}
  COMMAND feedbench --bash-completion > ${completion})
add_custom_target(manual ALL DEPENDS ${man_page} ${completion})

install(TARGETS feedbench dlio_benchmark RUNTIME_DEPENDENCY_SET libraries)
install(TARGETS feedbench_preload LIBRARY DESTINATION lib/feedbench)
install(FILES ${PROJECT_BINARY_DIR}/lib/feedbench/python-hook.zip DESTINATION lib/feedbench)
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME feedbench)
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs configs workloads DESTINATION ${CMAKE_INSTALL_DOCDIR})

# For the archive: every library but the site's own glibc and MPI.
install(RUNTIME_DEPENDENCY_SET libraries
  PRE_EXCLUDE_REGEXES "^libmpi" "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so"
  LIBRARY DESTINATION lib/feedbench COMPONENT libraries EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Storage benchmark that emulates deep-learning training")
set(CPACK_PACKAGE_DESCRIPTION "MPI ranks stand in for accelerators, and read a real dataset from the storage under test.")
set(CPACK_PACKAGE_CONTACT "The feedbench project")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(MPIEXEC_EXECUTABLE MATCHES "mpich|hydra")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS mpich)
else()
  set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
endif()
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
include(CPack)
