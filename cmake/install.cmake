# What `cmake --install` and `cpack` deliver.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/resnet)
install(TARGETS resnet_command)
install(TARGETS resnet_public EXPORT resnet)
install(DIRECTORY include/resnet TYPE INCLUDE)
install(EXPORT resnet NAMESPACE resnet:: FILE resnet-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(resnet-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/resnet-config-version.cmake DESTINATION ${package_dir})
install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME resnet)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT resnet.1
    COMMAND ${CMAKE_COMMAND} -DRESNET=$<TARGET_FILE:resnet_command> -DVERSION=${PROJECT_VERSION}
            -DTEMPLATE=${PROJECT_SOURCE_DIR}/packaging/resnet.1.in -P ${PROJECT_SOURCE_DIR}/cmake/write_manual.cmake
    DEPENDS resnet_command packaging/resnet.1.in cmake/write_manual.cmake)
  add_custom_target(resnet_manual ALL DEPENDS resnet.1)
  install(FILES ${PROJECT_BINARY_DIR}/resnet.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The resnet authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "train, export and serve residual networks and custom image models")
set(CPACK_PACKAGE_DESCRIPTION "The resnet command, and its C++ library with headers and CMake files.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libsentencepiece0") # loaded, not linked
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
include(CPack)
