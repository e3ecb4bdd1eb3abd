pkg_check_modules(Highway REQUIRED IMPORTED_TARGET libhwy)

function(resnet_use_highway target)
  target_link_libraries(${target} PRIVATE PkgConfig::Highway)
  # Kernels keep vectors in arrays, which scalable vectors cannot be. The other targets left out add build time
  # and nothing else. From Highway 1.0.4 on, HWY_NEON takes the AES instructions, which we do not use and some
  # processors lack.
  if(Highway_VERSION VERSION_GREATER_EQUAL 1.0.4)
    set(neon HWY_NEON_WITHOUT_AES)
  else()
    set(neon HWY_NEON)
  endif()
  target_compile_definitions(${target} PRIVATE
    "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|${neon}|HWY_SCALAR))")
  # Highway's other portable target, which newer compilers would get, divides by zero to 0, and not to infinity or NaN.
  target_compile_definitions(${target} PRIVATE HWY_BROKEN_EMU128=1)
endfunction()
