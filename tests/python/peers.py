"""Other SOM libraries that tests compare with. CI installs them, so there none may be missing."""

import importlib
import os

import pytest


def report_missing_peer(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def import_peer(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        report_missing_peer(f"could not import {name}: {error}")
