find_package(OpenSSL REQUIRED)
resnet_module(USES core io formats image graph nn checkpoint LIBRARIES OpenSSL::Crypto)
