# The model of Ascend C, and the tilings and kernels of native/ compiled against it.
file(GLOB sources CONFIGURE_DEPENDS
  *.cpp
  ascendc/*.cpp
  timeline/*.cpp
  ${PROJECT_SOURCE_DIR}/native/tiling/*.cpp
  ${PROJECT_SOURCE_DIR}/native/kernels/*.cpp)
add_library(sim_kernels STATIC ${sources})
target_include_directories(sim_kernels PUBLIC include)
