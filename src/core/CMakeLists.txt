resnet_module(HOT LIBRARIES Threads::Threads)
target_include_directories(resnet_core PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(resnet_core PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
