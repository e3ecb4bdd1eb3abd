find_package(OpenSSL REQUIRED)
resnet_module(USES core io image graph nn data checkpoint tasks runtime settings features inspect serve
  LIBRARIES OpenSSL::Crypto)
resnet_embed(resnet_label page/index.html kLabelPage)
resnet_embed(resnet_label page/style.css kLabelStyle)
resnet_embed(resnet_label page/script.js kLabelScript)
