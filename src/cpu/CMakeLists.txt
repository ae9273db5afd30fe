# Operands are untyped memory, read as bits in one loop and as numbers in the next.
add_compile_options(-fno-strict-aliasing)
if(ACLNN_OPS_SANITIZE)
  add_compile_definitions(ACLNN_OPS_SANITIZED)
else()
  # -O3 unrolls the statistics' small loops, but would only multiply the others.
  add_compile_options(-O2)
  set_source_files_properties(simd/statistics.cpp PROPERTIES COMPILE_OPTIONS -O3)
  set_source_files_properties(simd/indexing.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp segments/*.cpp)
add_library(cpu_kernels STATIC ${sources})
target_link_libraries(cpu_kernels PUBLIC Threads::Threads)

# simd/ is built once for each instruction set, into a namespace of that name.
file(GLOB simd_sources CONFIGURE_DEPENDS simd/*.cpp)
list(FILTER simd_sources EXCLUDE REGEX scalar_updates)
function(add_isa name)
  if(name STREQUAL avx512)
    list(FILTER simd_sources EXCLUDE REGEX "/sweeps.cpp$")  # See simd/indexing.h.
  endif()
  add_library(cpu_${name} OBJECT ${simd_sources})
  target_compile_definitions(cpu_${name} PRIVATE ACLNN_OPS_ISA=${name})
  target_compile_options(cpu_${name} PRIVATE ${ARGN})
  target_sources(cpu_kernels PRIVATE $<TARGET_OBJECTS:cpu_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_isa(neon)
  target_sources(cpu_neon PRIVATE simd/scalar_updates.cpp)
else()
  set(avx2 -mavx2 -mfma -mf16c)
  add_isa(baseline)
  target_sources(cpu_baseline PRIVATE simd/scalar_updates.cpp)
  add_isa(avx2 ${avx2} -mtune=skylake)
  add_isa(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mtune=skylake-avx512
          -mprefer-vector-width=512)
endif()
