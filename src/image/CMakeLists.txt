find_package(GIF 5.1 REQUIRED)
pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET libjpeg libpng libwebpdemux libwebp libtiff-4 libheif)

# Our Huffman decoder plugs in through a private header of libjpeg, which not every system installs.
find_file(RESNET_JPEGINT jpegint.h PATHS ${CODECS_libjpeg_INCLUDEDIR} ${CODECS_libjpeg_PREFIX}/include NO_DEFAULT_PATH)
if(RESNET_JPEGINT)
  set(unused codecs/jpeg_huffman_absent.cc)
else()
  message(STATUS "jpegint.h was not found, so JPEG files will be decoded more slowly")
  set(unused codecs/jpeg_huffman.cc)
endif()
resnet_module(HOT USES core EXCLUDE ${unused} LIBRARIES GIF::GIF PkgConfig::CODECS)
resnet_use_highway(resnet_image)
