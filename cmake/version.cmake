# Run at every build; touches OUTPUT only when the commit has changed.
execute_process(COMMAND git -C ${SOURCE} rev-parse --short=10 HEAD
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
# Without git, a digest of the sources tells one version from another, as hosts and the check of bundles need.
if(NOT commit)
  file(GLOB_RECURSE sources ${SOURCE}/lib/* ${SOURCE}/apps/* ${SOURCE}/workloads/*)
  foreach(source IN LISTS sources)
    file(SHA256 ${source} digest)
    string(APPEND digests ${digest})
  endforeach()
  string(SHA256 digest "${digests}")
  string(SUBSTRING ${digest} 0 10 digest)
  set(commit "sources ${digest}")
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "\"${VERSION} (${commit})\"\n")
