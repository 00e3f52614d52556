#!/usr/bin/env bash
# Another Triton, by the environment's name, in front of triton36's packages: set that one up too.
set -euo pipefail
declare -A versions=([triton37]=3.7.1 [triton38]=3.8.0 [triton39]=3.9.0)
"${PYTHON:-python3}" -m venv --clear "$1"
"$1/bin/pip" install --quiet --no-compile --no-deps "triton==${versions[${1##*/}]}"
packages=$(cd "$1" && echo lib/python*/site-packages)
echo "import site, sys; site.addsitedir(sys.prefix + '/../triton36/$packages')" >"$1/$packages/triton36.pth"
