find_package(OpenSSL REQUIRED)
resnet_module(USES core io formats image graph nn data checkpoint models LIBRARIES OpenSSL::Crypto)
