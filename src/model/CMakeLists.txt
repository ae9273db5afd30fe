# The model of Ascend C, and the tilings and kernels of native/ compiled against it.
file(GLOB sources CONFIGURE_DEPENDS
  *.cpp
  ascendc/*.cpp
  timeline/*.cpp
  ${PROJECT_SOURCE_DIR}/native/tiling/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/native/kernels/*.cpp)
set(rewrite ${CMAKE_CURRENT_SOURCE_DIR}/rewrite_launches.cmake)
foreach(kernel ${kernels})
  cmake_path(GET kernel FILENAME name)
  set(rewritten ${CMAKE_CURRENT_BINARY_DIR}/rewritten/${name})
  add_custom_command(OUTPUT ${rewritten} DEPENDS ${kernel} ${rewrite} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${kernel} -DTARGET=${rewritten} -P ${rewrite})
  list(APPEND sources ${rewritten})
endforeach()
add_library(sim_kernels STATIC ${sources})
target_include_directories(sim_kernels PUBLIC include)
