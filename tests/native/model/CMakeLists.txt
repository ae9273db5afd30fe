foreach(name rules values statistics_plan sort)
  add_executable(model_${name} ${name}.cpp)
  target_link_libraries(model_${name} PRIVATE sim_kernels sim_runtime)
  add_test(NAME model_${name} COMMAND model_${name})
endforeach()

add_executable(model_c_only c_only.cpp)
target_link_libraries(model_c_only PRIVATE api sim_kernels sim_runtime)
add_test(NAME model_c_only COMMAND model_c_only)

# The first moves 4 GB and the second times the host. Neither suits a sanitizer or an emulator.
if(NOT ACLNN_OPS_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_executable(model_published_times published_times.cpp)
  target_link_libraries(model_published_times PRIVATE sim_kernels sim_runtime)
  add_test(NAME model_published_times COMMAND model_published_times)
  add_executable(model_planning_times planning_times.cpp)
  target_link_libraries(model_planning_times PRIVATE api sim_kernels sim_runtime)
endif()

add_executable(npu_launch npu_launch.cpp ${PROJECT_SOURCE_DIR}/native/api/error.cpp)
add_test(NAME npu_launch COMMAND npu_launch)
