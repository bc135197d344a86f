#!/usr/bin/env bash
# Caddy and nginx from conda-forge, to stand in front of a control plane. The tests start and stop them.
set -euo pipefail
cd "$(dirname "$0")/../.."
peers=$PWD/.peers/hosting
packages=(caddy=2.11.2 nginx=1.31.1)
[[ -f $peers/installed && $(<"$peers/installed") == "${packages[*]}" ]] && exit
rm -rf "$peers"
micromamba create --yes --quiet --prefix "$peers" --channel conda-forge "${packages[@]}"
echo "${packages[*]}" >"$peers/installed"
