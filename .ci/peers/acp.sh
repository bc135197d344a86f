#!/usr/bin/env bash
# OpenCode, a real ACP agent that needs no account.
set -euo pipefail
cd "$(dirname "$0")/../.."
peers=.peers/acp
wanted=opencode-ai@1.19.5
[[ -f $peers/installed && $(<"$peers/installed") == "$wanted" ]] && exit
mkdir -p "$peers"
npm install --prefix "$peers" --no-audit --no-fund --loglevel=error "$wanted"
echo "$wanted" >"$peers/installed"
