resnet_module(HOT LIBRARIES Threads::Threads)
target_include_directories(resnet_core PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(resnet_core PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
# We include <fmt/core.h>, which compiles much faster in the older releases. The newer ones have fmt::format and
# fmt::join only in other headers.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_options(resnet_core PUBLIC "SHELL:-include fmt/format.h -include fmt/ranges.h")
endif()
set_source_files_properties(dtype.cc PROPERTIES COMPILE_OPTIONS -O3) # so that conversions take vectors
