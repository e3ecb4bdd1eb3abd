// The stand-in has one target, so nothing is included again.
#pragma once

#include <hwy/highway.h>
