find_package(yaml-cpp REQUIRED)
resnet_module(USES core io upgrade nn data checkpoint tasks models runtime export LIBRARIES yaml-cpp)
