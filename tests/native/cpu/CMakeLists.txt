add_executable(cpu_layouts layouts.cpp)
target_link_libraries(cpu_layouts PRIVATE cpu)
# Two halves, which run side by side. The arguments are seeds for each ISA, and the first seed.
set(seeds 75)
if(ACLNN_OPS_SANITIZE)
  set(seeds 25)  # Each takes over ten times as long.
endif()
add_test(NAME cpu_layouts COMMAND cpu_layouts ${seeds} 0)
add_test(NAME cpu_layouts_more COMMAND cpu_layouts ${seeds} 225)

add_executable(cpu_elementwise elementwise.cpp)
target_link_libraries(cpu_elementwise PRIVATE cpu)
add_test(NAME cpu_elementwise COMMAND cpu_elementwise)

add_executable(cpu_pool pool.cpp ${PROJECT_SOURCE_DIR}/native/api/error.cpp)
target_link_libraries(cpu_pool PRIVATE cpu_kernels)
add_test(NAME cpu_pool COMMAND cpu_pool)
set_tests_properties(cpu_layouts cpu_layouts_more cpu_pool PROPERTIES TIMEOUT 600)

# qemu-user cannot start a thread in the child of a threaded process, and nor can ThreadSanitizer.
if(NOT CMAKE_CROSSCOMPILING AND NOT ACLNN_OPS_SANITIZE)
  add_test(NAME cpu_pool_after_fork COMMAND cpu_pool fork)
  add_test(NAME cpu_pool_without_threads COMMAND cpu_pool starved)
endif()

if(TARGET cpu_avx2)
  add_test(NAME cpu_isas_share_no_code
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
                   "-DOBJECTS=$<TARGET_OBJECTS:cpu_avx2>;$<TARGET_OBJECTS:cpu_avx512>"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/no_shared_code.cmake)
endif()

add_executable(cpu_segments segments.cpp)
target_link_libraries(cpu_segments PRIVATE cpu)
add_test(NAME cpu_segments COMMAND cpu_segments)
