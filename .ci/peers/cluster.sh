#!/usr/bin/env bash
# PostgreSQL and Temporal from conda-forge. The tests start and stop them.
set -euo pipefail
cd "$(dirname "$0")/../.."
peers=$PWD/.peers/cluster
packages=(postgresql=18.6 temporalio-cli=1.7.0)
[[ -f $peers/installed && $(<"$peers/installed") == "${packages[*]}" ]] && exit
micromamba create --yes --quiet --prefix "$peers" --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$peers/installed"
