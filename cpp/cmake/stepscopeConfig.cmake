# Provides stepscope::stepscope. `stepscope --cmake-dir` prints the folder of this file.
if(NOT TARGET stepscope::stepscope)
  get_filename_component(_stepscope_package "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
  add_library(stepscope::stepscope SHARED IMPORTED)
  set_target_properties(stepscope::stepscope PROPERTIES
    IMPORTED_LOCATION "${_stepscope_package}/libstepscope_api.so"
    IMPORTED_SONAME libstepscope_api.so
    INTERFACE_INCLUDE_DIRECTORIES "${_stepscope_package}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_11)
  unset(_stepscope_package)
endif()
