# The tests' own server speaks TLS through OpenSSL.
find_package(OpenSSL 3 QUIET)
if(NOT TARGET weft::hub OR NOT OpenSSL_FOUND)
  message(STATUS "Leaving out the hub's tests: they need weft::hub and OpenSSL 3")
  return()
endif()

weft_add_tests(hub_tests
  cache_test.cpp
  fake_hub.cpp
  faults_test.cpp
  security_test.cpp
  server.cpp
)
target_link_libraries(hub_tests PRIVATE weft::hub OpenSSL::SSL)
