"""Adds the C module. If it cannot be compiled, the package installs without it."""

from setuptools import Extension, setup

SPEEDUPS = Extension(
    "namecheck.mirror._speedups",
    ["src/namecheck/mirror/_speedups.c"],
    depends=["src/namecheck/mirror/_hashtext.h"],
    optional=True,
)

setup(ext_modules=[SPEEDUPS])
