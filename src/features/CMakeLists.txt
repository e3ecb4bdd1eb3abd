resnet_module(USES core io image graph nn data checkpoint tasks runtime)
set_source_files_properties(extractor.cc PROPERTIES COMPILE_DEFINITIONS RESNET_VERSION="${PROJECT_VERSION}")
