#include "resnet/model.h"

int main(int argc, char** argv) { return resnet::main(argc, argv); }
