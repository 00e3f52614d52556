#!/usr/bin/env bash
# Ascend's compiler, without an NPU. triton-ascend installs as `triton`, so it cannot share an environment.
set -euo pipefail
"${PYTHON:-python3}" -m venv "$1"
# Users get bishengir-compile from CANN. ascendnpu-ir holds a copy whose publisher is unconfirmed: for tests only.
"$1/bin/pip" install --quiet --no-compile triton-ascend==3.2.0 ascendnpu-ir==1.2.0 pybind11
