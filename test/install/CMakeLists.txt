# A user's CMake project, which installed.sh builds against an installation.
cmake_minimum_required(VERSION 3.13)
project(user C)
find_package(opal_memhooks 0.1 REQUIRED COMPONENTS null)
add_executable(user user.c)
target_link_libraries(user opal_memhooks::opal_memhooks opal_memhooks::null)
