pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
resnet_module(USES core io LIBRARIES PkgConfig::ISAL)
resnet_protos(resnet_formats PRIVATE)
