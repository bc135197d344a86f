#!/usr/bin/env bash
# PostgreSQL and Temporal from conda-forge. The tests start and stop them.
set -euo pipefail
cd "$(dirname "$0")/../.."
peers=$PWD/.peers/cluster
packages=(postgresql=18.6 temporalio-cli=1.7.0)
[[ -f $peers/installed && $(<"$peers/installed") == "${packages[*]}" ]] && exit
# Root runs PostgreSQL as another user, who may not enter the checkout, and its programs cannot be moved later.
umask 022
home=$(mktemp -d /tmp/bdk-peers.XXXXXX)
chmod 755 "$home"
micromamba create --yes --quiet --prefix "$home/cluster" --channel conda-forge "${packages[@]}"
mkdir -p .peers
rm -rf "$peers"
ln -s "$home/cluster" "$peers"
echo "${packages[*]}" >"$peers/installed"
