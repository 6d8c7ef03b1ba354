# Draws a textured quad with Vulkan. Every layout comes from the header that `rawbuf generate` writes.
cmake_minimum_required(VERSION 3.21)
project(draw CXX)
find_package(Vulkan REQUIRED)
find_program(RAWBUF rawbuf REQUIRED)

foreach(stage vert frag)
  add_custom_command(OUTPUT quad.${stage}.spv DEPENDS quad.${stage} VERBATIM
    COMMAND glslangValidator --quiet -V ${CMAKE_CURRENT_SOURCE_DIR}/quad.${stage} -o quad.${stage}.spv)
endforeach()
add_custom_command(OUTPUT shaders.hpp DEPENDS quad.vert.spv quad.frag.spv DEPFILE shaders.d VERBATIM
  COMMAND ${RAWBUF} generate quad.vert.spv quad.frag.spv --pipeline quad=quad_vert,quad_frag
    --lang cpp --math glm -o shaders.hpp --depfile shaders.d)

add_executable(draw draw.cpp shaders.hpp)
target_compile_features(draw PRIVATE cxx_std_17)
target_compile_definitions(draw PRIVATE SHADERS="${CMAKE_CURRENT_BINARY_DIR}/")
target_include_directories(draw PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(draw PRIVATE Vulkan::Vulkan)
