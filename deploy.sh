#!/usr/bin/env bash
# Deploys the manifest.lock of the current folder: deploy.sh TARGET [OPTION...]
set -euo pipefail
PATH="$(dirname "$0")/.venv/bin:$PATH" exec release deploy "$@"
