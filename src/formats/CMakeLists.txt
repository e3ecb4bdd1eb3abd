find_package(LibArchive REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(ZLIB REQUIRED)
pkg_check_modules(EXPAT REQUIRED IMPORTED_TARGET expat)
resnet_module(USES core io LIBRARIES LibArchive::LibArchive ICU::uc ZLIB::ZLIB PkgConfig::EXPAT ${CMAKE_DL_LIBS})

# SentencePiece is loaded at run time, so the build takes only its header and its folder.
pkg_check_modules(SENTENCEPIECE REQUIRED sentencepiece)
set_source_files_properties(sentencepiece.cc PROPERTIES
  INCLUDE_DIRECTORIES "${SENTENCEPIECE_INCLUDE_DIRS}"
  COMPILE_DEFINITIONS
  "RESNET_SENTENCEPIECE_SONAME=\"libsentencepiece.so.0\";RESNET_SENTENCEPIECE_FOLDER=\"${SENTENCEPIECE_LIBDIR}\"")
resnet_protos(resnet_formats PRIVATE)
