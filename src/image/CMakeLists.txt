find_package(GIF REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libjpeg libpng libwebpdemux libwebp libtiff-4 libheif)
pkg_check_modules(IMAGE_HWY REQUIRED IMPORTED_TARGET libhwy)
resnet_module(HOT USES core LIBRARIES GIF::GIF PkgConfig::CODECS PkgConfig::IMAGE_HWY)
