"""Shorthands for the converters' targets."""

def convert_library(name, deps, visibility):
    """All of a package's sources but its tests."""
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc"]),
        hdrs = native.glob(["*.h"]),
        visibility = visibility,
        deps = deps,
    )

def convert_test(name, deps):
    """All of a package's tests, in one program."""
    native.cc_test(
        name = name,
        size = "small",
        srcs = native.glob(["*_test.cc"]),
        deps = deps + ["//third_party:gtest"],
    )
