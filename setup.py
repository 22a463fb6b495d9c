"""Installs the top-level folders `widgets`, `notebooks` and `sample_programs` under `memlab`."""

from setuptools import find_packages, setup

FOLDERS = {f"memlab.{name}": name for name in ("notebooks", "sample_programs", "widgets")}
WIDGETS = [f"memlab.widgets.{name}" for name in find_packages("widgets")]

setup(
    packages=[*find_packages(include=["memlab*"]), *FOLDERS, *WIDGETS],
    package_dir={"memlab": "memlab", **FOLDERS},
)
