set(library_dir aclnn_ops/_lib)

# A library's soname is always our own, whatever its file is called, and it binds to its own
# symbols: so it can share a process with a real CANN, and neither shadows the other.
function(add_device_library name)
  add_library(${name} SHARED ${ARGN})
  set(map ${PROJECT_SOURCE_DIR}/src/exports.map)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME aclnn_ops_${name} LINK_DEPENDS ${map})
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic,--version-script=${map},-z,nodelete)
  target_link_libraries(${name} PRIVATE Threads::Threads)
endfunction()

function(install_as component target path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME file)
  install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION ${library_dir}/${folder} RENAME ${file}
          COMPONENT ${component})
endfunction()

function(link_whole target archive)
  target_link_libraries(${target} PRIVATE -Wl,--whole-archive ${archive} -Wl,--no-whole-archive)
endfunction()

# Installed files are copies of the built ones, so they must not point into the build tree.
if(NOT ACLNN_OPS_TESTS)
  set(CMAKE_SKIP_BUILD_RPATH ON)
endif()

add_library(runtime OBJECT
  runtime/call.cpp runtime/context.cpp runtime/descriptors.cpp runtime/memory.cpp
  runtime/queue.cpp runtime/streams.cpp runtime/usage.cpp
  ${PROJECT_SOURCE_DIR}/native/bisheng/context.cpp)

add_subdirectory(cpu)
add_device_library(cpu runtime/cpu_device.cpp)
target_link_libraries(cpu PRIVATE api runtime)
link_whole(cpu cpu_kernels)
install_as(cpu cpu cpu/libaclnn_ops_cpu.so)

# sim is laid out like a CANN install, so that the code that opens an NPU opens it too.
add_device_library(sim_runtime sim/device.cpp)
target_link_libraries(sim_runtime PRIVATE runtime)
add_device_library(sim_descriptors sim/nnopbase.cpp)
target_link_libraries(sim_descriptors PRIVATE -Wl,--no-as-needed sim_runtime)
install_as(sim sim_runtime sim/lib64/libacl_rt.so)
install_as(sim sim_descriptors sim/lib64/libnnopbase.so)
add_subdirectory(model)
add_device_library(sim)
target_link_libraries(sim PRIVATE api sim_runtime)
link_whole(sim sim_kernels)
add_dependencies(sim sim_descriptors)
install_as(sim sim sim/op_api/lib/libcust_opapi.so)
