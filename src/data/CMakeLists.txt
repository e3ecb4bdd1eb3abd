find_package(LibArchive REQUIRED)
resnet_module(USES core io formats image LIBRARIES LibArchive::LibArchive)
