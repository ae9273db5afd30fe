cmake_minimum_required(VERSION 3.20)
project(aclnn_ops LANGUAGES CXX)

option(ACLNN_OPS_TESTS "Build the C and C++ tests and the doubles of CANN's libraries" OFF)
option(ACLNN_OPS_WERROR "Treat warnings as errors" OFF)
option(ACLNN_OPS_PORTABLE "Do without the host's C++ library, as a wheel must" OFF)
set(ACLNN_OPS_SANITIZE "" CACHE STRING "The sanitizers to build with, such as address;undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

# Results must not depend on where a compiler chooses to fuse a multiply with an add.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)
# GCC would clear and copy the plans' short lists with `rep` instructions, which are slow to start.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-mstringop-strategy=libcall)
endif()
if(ACLNN_OPS_WERROR)
  add_compile_options(-Werror)
endif()
if(ACLNN_OPS_SANITIZE)
  list(TRANSFORM ACLNN_OPS_SANITIZE PREPEND -fsanitize= OUTPUT_VARIABLE sanitizers)
  add_compile_options(${sanitizers} -fno-sanitize-recover=all -Og -g1)
  # With ASan's checks out of line, the kernels' many loops compile in half the time.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>)
  add_link_options(${sanitizers})
endif()

# src/runtime/include stands in for the C++ headers of CANN's libnnopbase.
include_directories(headers native src src/runtime/include)

# The entry points, which both back ends share.
file(GLOB api_sources CONFIGURE_DEPENDS native/api/*.cpp)
add_library(api OBJECT ${api_sources})

add_subdirectory(src)
# `aclnn-ops build` compiles the kernels for an NPU, and C programs include the headers.
install(DIRECTORY headers native DESTINATION aclnn_ops/_lib/source USE_SOURCE_PERMISSIONS
        COMPONENT source)
find_program(Python_EXECUTABLE NAMES python3 python)
install(CODE "
  execute_process(COMMAND [[${Python_EXECUTABLE}]] [[${PROJECT_SOURCE_DIR}/tools/declarations.py]]
                  \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/aclnn_ops/_lib/declarations.py\"
                  COMMAND_ERROR_IS_FATAL ANY)" COMPONENT source)

if(ACLNN_OPS_TESTS)
  enable_testing()
  add_subdirectory(tests/native)
endif()
