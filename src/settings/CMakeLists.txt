find_package(yaml-cpp REQUIRED)
resnet_module(USES core io nn data checkpoint tasks models runtime export LIBRARIES yaml-cpp)
