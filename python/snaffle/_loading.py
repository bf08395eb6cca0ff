"""Loads the native library, which reads a variable as it loads and must not set it behind Python's back."""

import importlib
import os

VARIABLE = "CANDLE_NUM_THREADS"

if VARIABLE not in os.environ:
    os.environ[VARIABLE] = "1"
    try:
        importlib.import_module("._native", __package__)
    finally:
        del os.environ[VARIABLE]
