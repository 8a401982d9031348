#pragma once

#include <Python.h>

namespace stepscope::python {

// Adds the Intercept type and its RAISED marker to `module`; _native.pyi describes them.
bool AddInterceptType(PyObject* module);

}  // namespace stepscope::python
