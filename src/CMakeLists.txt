set(library_dir aclnn_ops/_lib)

# Installed files are copies of the built ones, so they are linked with their final search path.
# That is always INSTALL_RPATH: in a link option, some CMakes let the shell expand $ORIGIN.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# A library's soname is always our own, whatever its file is called, and it binds to its own
# symbols: so it can share a process with a real CANN, and neither shadows the other.
function(add_device_library name)
  add_library(${name} SHARED ${ARGN})
  set(map ${PROJECT_SOURCE_DIR}/src/exports.map)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME aclnn_ops_${name} LINK_DEPENDS ${map})
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic,--version-script=${map},-z,nodelete)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  if(ACLNN_OPS_PORTABLE)
    # Each library carries a hidden C++ library of its own. Exceptions still cross between sim's
    # two, because they share the host's unwinder and types are matched by name.
    target_link_options(${name} PRIVATE -static-libstdc++ -s LINKER:--gc-sections)
  endif()
endfunction()

function(install_as component target path)
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME file)
  install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION ${library_dir}/${folder} RENAME ${file}
          COMPONENT ${component})
endfunction()

# The loader looks for a soname as a file's name, and a wheel cannot hold symbolic links. So beside
# a library that is installed under one of CANN's names goes an empty one, named as the soname,
# which needs CANN's name from the same folder.
function(install_under_cann_name target folder name)
  install_as(sim ${target} ${folder}/lib${name}.so)
  add_library(${target}_name SHARED forwarder.cpp)
  set_target_properties(${target}_name PROPERTIES OUTPUT_NAME ${name})
  add_library(${target}_forwarder MODULE forwarder.cpp)
  set_target_properties(${target}_forwarder PROPERTIES INSTALL_RPATH $ORIGIN)
  target_link_libraries(${target}_forwarder PRIVATE -Wl,--no-as-needed ${target}_name -Wl,--as-needed)
  # The old kind of path outranks LD_LIBRARY_PATH, where a real CANN may have that name.
  target_link_options(${target}_forwarder PRIVATE LINKER:--disable-new-dtags)
  add_dependencies(${target} ${target}_forwarder)
  install_as(sim ${target}_forwarder ${folder}/libaclnn_ops_${target}.so)
endfunction()

function(link_whole target archive)
  target_link_libraries(${target} PRIVATE -Wl,--whole-archive ${archive} -Wl,--no-whole-archive)
endfunction()

add_library(runtime OBJECT
  runtime/call.cpp runtime/capture.cpp runtime/context.cpp runtime/descriptors.cpp runtime/memory.cpp
  runtime/queue.cpp runtime/streams.cpp runtime/usage.cpp
  ${PROJECT_SOURCE_DIR}/native/bisheng/context.cpp)

# The core links to no device: Python hands it each one's functions.
file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
add_device_library(core ${core_sources})
if(NOT ACLNN_OPS_SANITIZE)
  target_compile_options(core PRIVATE -O2)
endif()
install_as(core core libaclnn_ops_core.so)

add_subdirectory(cpu)
add_device_library(cpu runtime/cpu_device.cpp runtime/write_turns.cpp)
target_link_libraries(cpu PRIVATE api runtime)
link_whole(cpu cpu_kernels)
install_as(cpu cpu cpu/libaclnn_ops_cpu.so)

# sim is laid out like a CANN install, so that the code that opens an NPU opens it too.
add_device_library(sim_runtime sim/device.cpp)
target_link_libraries(sim_runtime PRIVATE runtime)
# The descriptors share their lock and counters with the rest of the runtime, so they live there,
# and a look-up in libnnopbase.so finds them through the link.
add_device_library(sim_descriptors forwarder.cpp)
target_link_libraries(sim_descriptors PRIVATE -Wl,--no-as-needed sim_runtime -Wl,--as-needed)
set_target_properties(sim_descriptors PROPERTIES INSTALL_RPATH $ORIGIN)
install_under_cann_name(sim_runtime sim/lib64 acl_rt)
install_as(sim sim_descriptors sim/lib64/libnnopbase.so)
add_subdirectory(model)
add_device_library(sim)
target_link_libraries(sim PRIVATE api sim_runtime)
link_whole(sim sim_kernels)
add_dependencies(sim sim_descriptors)
# The second folder is for the C and C++ tests: in the build tree, the runtime lies beside it.
set_target_properties(sim PROPERTIES INSTALL_RPATH "$ORIGIN/../../lib64;$ORIGIN")
install_under_cann_name(sim sim/op_api/lib cust_opapi)
