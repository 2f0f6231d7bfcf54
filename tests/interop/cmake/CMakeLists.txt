# Somebody else's project. The test sets LANGUAGE, and REQUEST to more arguments of find_package().
cmake_minimum_required(VERSION 3.5)
project(consumer ${LANGUAGE})

set(prefix mine)
find_package(Vahana ${REQUEST} REQUIRED)
find_package(Vahana REQUIRED)
if(NOT prefix STREQUAL "mine" OR DEFINED library)
	message(FATAL_ERROR "the package has changed its caller's variables")
endif()
message(STATUS "Vahana_VERSION is ${Vahana_VERSION}")

add_executable(consumer ../consumer.c rdma-core.c)
set_source_files_properties(../consumer.c rdma-core.c PROPERTIES LANGUAGE ${LANGUAGE})
target_link_libraries(consumer PRIVATE Vahana::Vahana)
