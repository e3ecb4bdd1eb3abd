# The Python package. In the build folder it is python/resnet, and imports from there.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/resnet)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS resnet/*.py resnet/*.pyi resnet/py.typed)
foreach(module IN LISTS modules)
  configure_file(${module} ${package} COPYONLY)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(_native PRIVATE resnet_api)
target_compile_definitions(_native PRIVATE RESNET_VERSION="${PROJECT_VERSION}")
target_compile_options(_native PRIVATE $<$<BOOL:${RESNET_WERROR}>:-Werror>)
# PyTorch and TensorFlow bring their own copies of some of our libraries, so none of our symbols may show.
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)

add_custom_command(OUTPUT ${package}/settings.py
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/write_settings.py $<TARGET_FILE:_native> ${package}/settings.py
  DEPENDS _native write_settings.py)
add_custom_target(resnet_python ALL DEPENDS ${package}/settings.py)

if(SKBUILD)
  install(TARGETS _native DESTINATION resnet COMPONENT wheel)
  install(FILES ${modules} ${package}/settings.py DESTINATION resnet COMPONENT wheel)
  install(TARGETS resnet_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
