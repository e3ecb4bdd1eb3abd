resnet_module(USES core io formats image graph nn data checkpoint runtime models export train serve EXCLUDE "/executable\\.cc$")
set_source_files_properties(main.cc PROPERTIES COMPILE_DEFINITIONS RESNET_VERSION="${PROJECT_VERSION}")

add_executable(resnet_command executable.cc)
set_target_properties(resnet_command PROPERTIES OUTPUT_NAME resnet)
target_link_libraries(resnet_command PRIVATE resnet::resnet)

# What a user's program links: the whole library, with only the public headers in sight.
add_library(resnet_public INTERFACE)
add_library(resnet::resnet ALIAS resnet_public)
target_include_directories(resnet_public INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(resnet_public INTERFACE cxx_std_20)
target_link_libraries(resnet_public INTERFACE $<LINK_ONLY:resnet_app>)
