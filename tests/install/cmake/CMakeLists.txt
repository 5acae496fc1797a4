cmake_minimum_required(VERSION 3.16)
project(saxpy C CXX)
find_package(keel 1.0 REQUIRED)

add_executable(saxpy examples/saxpy.c)
target_link_libraries(saxpy keel::keel)

add_executable(saxpy_static examples/saxpy.cc)
target_compile_features(saxpy_static PRIVATE cxx_std_20)
target_link_libraries(saxpy_static keel::static)

foreach(library primitives primitives_static)
  add_executable(row_norms_${library} examples/row_norms.c)
  target_link_libraries(row_norms_${library} keel::${library})
endforeach()

add_custom_target(bundle ALL
  keel::command compile "${CMAKE_SOURCE_DIR}/examples/saxpy.cl" -o saxpy.bundle --target opencl)
