#!/usr/bin/env bash
# The official MCP conformance suite, and a real server of each protocol era. The suite needs Node 22.
set -euo pipefail
cd "$(dirname "$0")/../.."
peers=$PWD/.peers/mcp
packages=(@modelcontextprotocol/conformance@0.2.0-alpha.12 @modelcontextprotocol/server-everything@2026.8.31)
time_server=(mcp-server-time==2026.10.19 mcp==2.4.1)
wanted="${packages[*]} ${time_server[*]}"
[[ -f $peers/installed && $(<"$peers/installed") == "$wanted" ]] && exit

mkdir -p "$peers"
export PATH=$peers/node/bin:$PATH
if ! node -e 'process.exit(+(parseInt(process.versions.node) < 22))' 2>/dev/null; then
    command -v micromamba >/dev/null || { echo "Install Node 22 or later, or micromamba." >&2; exit 1; }
    micromamba create -q -y -p "$peers/node" -c conda-forge nodejs=22
fi
npm install --silent --no-audit --no-fund --prefix "$peers" "${packages[@]}"
./uvw venv -q --allow-existing "$peers/time"
./uvw pip install -q --compile-bytecode --python "$peers/time" "${time_server[@]}"
echo "$wanted" >"$peers/installed"
