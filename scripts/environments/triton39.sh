#!/usr/bin/env bash
# Triton 3.9, which has no block pointers. Two Triton versions cannot share an environment.
set -euo pipefail
"${PYTHON:-python3}" -m venv "$1"
"$1/bin/pip" install --quiet --no-compile torch==2.13.0 numpy einops packaging --editable .
"$1/bin/pip" install --quiet --no-compile triton==3.9.0
