# Turns the folders of src/ into libraries that can depend only downwards.

function(resnet_add_layers)
  set(RESNET_LOWER_FOLDERS "")
  foreach(layer IN LISTS ARGN)
    string(REPLACE " " ";" folders "${layer}")
    foreach(folder IN LISTS folders)
      set(RESNET_FOLDER ${folder})
      if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
        add_subdirectory(src/${folder})
      endif()
    endforeach()
    list(APPEND RESNET_LOWER_FOLDERS ${folders})
  endforeach()
endfunction()

# Lets `target` include "folder/header.h", and no other folder of src/, through a directory of one link.
function(resnet_expose_folder target folder)
  set(root ${PROJECT_BINARY_DIR}/headers/${target})
  get_filename_component(parent ${root}/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${root})
endfunction()

# resnet_module([HOT] [USES folder...] [LIBRARIES target...] [EXCLUDE glob...])
# Builds every .cc file below the calling folder as resnet_<folder name>. EXCLUDE takes paths from that folder.
# HOT folders touch pixels or tensors and get -O2; the others get -O1, which compiles in about half the time.
function(resnet_module)
  cmake_parse_arguments(PARSE_ARGV 0 ARG "HOT" "" "USES;LIBRARIES;EXCLUDE")
  get_filename_component(name ${RESNET_FOLDER} NAME)
  set(target resnet_${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  foreach(pattern IN LISTS ARG_EXCLUDE)
    file(GLOB excluded CONFIGURE_DEPENDS ${pattern})
    if(NOT excluded)
      message(FATAL_ERROR "src/${RESNET_FOLDER} has no ${pattern} to exclude")
    endif()
    list(REMOVE_ITEM sources ${excluded})
  endforeach()
  add_library(${target} STATIC ${sources})
  resnet_expose_folder(${target} ${RESNET_FOLDER})
  foreach(folder IN LISTS ARG_USES)
    if(NOT folder IN_LIST RESNET_LOWER_FOLDERS)
      message(FATAL_ERROR "src/${RESNET_FOLDER} may not use src/${folder}: it is not in a lower layer")
    endif()
    get_filename_component(used ${folder} NAME)
    target_link_libraries(${target} PUBLIC resnet_${used})
  endforeach()
  target_link_libraries(${target} PRIVATE ${ARG_LIBRARIES})
  target_compile_options(${target} PRIVATE
    $<$<NOT:$<CONFIG:Debug>>:$<IF:$<BOOL:${ARG_HOT}>,-O2,-O1>>
    $<$<BOOL:${RESNET_WERROR}>:-Werror>)
endfunction()

# resnet_embed(target file constant)
# The text of FOLDER/NAME.EXTENSION becomes that constant, in "FOLDER_NAME_EXTENSION.h".
function(resnet_embed target file constant)
  file(READ ${file} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  string(MAKE_C_IDENTIFIER ${file} header)
  file(CONFIGURE OUTPUT ${header}.h CONTENT "inline constexpr const char* @constant@ = R\"text(@text@)text\";\n" @ONLY)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# resnet_protos(target PUBLIC|PRIVATE [file...])
# Each NAME.proto, by default in the calling folder, becomes "NAME.pb.h". Unless it is read as text, it sets
# optimize_for = LITE_RUNTIME.
function(resnet_protos target visibility)
  set(protos ${ARGN})
  if(NOT protos)
    file(GLOB protos CONFIGURE_DEPENDS *.proto)
  endif()
  foreach(proto IN LISTS protos)
    get_filename_component(name ${proto} NAME_WE)
    get_filename_component(folder ${proto} DIRECTORY)
    add_custom_command(
      OUTPUT ${name}.pb.cc ${name}.pb.h
      COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR} -I${folder}
              -I${PROJECT_SOURCE_DIR}/src/export ${proto}
      DEPENDS ${proto})
    target_sources(${target} PRIVATE ${name}.pb.cc ${name}.pb.h)
  endforeach()
  target_include_directories(${target} SYSTEM ${visibility} ${CMAKE_CURRENT_BINARY_DIR})
  # Not the lite library: gRPC brings the full one, and a process must not hold both.
  target_link_libraries(${target} ${visibility} protobuf::libprotobuf ${RESNET_PROTOBUF_LINK_LIBRARIES})
endfunction()

# resnet_test([SOURCES file...] [LIBRARIES target...])
# Builds the sources, by default every .cc file below the calling folder of tests/, as <folder name>_test.
function(resnet_test)
  cmake_parse_arguments(PARSE_ARGV 0 ARG "" "" "SOURCES;LIBRARIES")
  get_filename_component(name ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  add_executable(${name}_test ${ARG_SOURCES})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
