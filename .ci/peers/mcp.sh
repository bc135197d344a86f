#!/usr/bin/env bash
# The official MCP conformance suite, and a real server of each protocol era. The suite needs Node 22.
set -euo pipefail
cd "$(dirname "$0")/../.."
peers=.peers/mcp
npm_packages=(node@22.20.0 @modelcontextprotocol/conformance@0.2.0-alpha.12 @modelcontextprotocol/server-everything@2026.8.31)
time_server=mcp-server-time==TIMEV
wanted="${npm_packages[*]} $time_server"
[[ -f $peers/installed && $(<"$peers/installed") == "$wanted" ]] && exit
mkdir -p "$peers"
