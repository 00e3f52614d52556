#!/usr/bin/env bash
# The main environment: tileport, the test tools, torch and Triton 3.6.
set -euo pipefail
"${PYTHON:-python3}" -m venv "$1"
"$1/bin/pip" install --quiet --no-compile torch==2.13.0 --editable ".[dev,plot]"
# A step of its own, because a CUDA build of torch asks for another Triton.
"$1/bin/pip" install --quiet --no-compile triton==3.6.0
# An editable install has no bytecode, which would double the start-up time of each command.
"$1/bin/python" -m compileall -q src
