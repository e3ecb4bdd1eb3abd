// Usage: is_at_hand WEIGHTS. Prints "yes" or "no".
#include <cstdio>

#include "models/import/pretrained.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::fputs(resnet::is_at_hand(argv[1]) ? "yes" : "no", stdout);
}
