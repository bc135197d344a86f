#!/usr/bin/env bash
# GitHub's published schemas and examples, and the emulate package, which needs Node 22.
set -euo pipefail
cd "$(dirname "$0")/../.."
peers=.peers/github
packages=(node@22.20.0 emulate@0.12.2 @octokit/openapi-webhooks@12.1.0 @octokit/webhooks-examples@7.6.1)
rest=@octokit/openapi@24.0.0
wanted="${packages[*]} $rest"
[[ -f $peers/installed && $(<"$peers/installed") == "$wanted" ]] && exit
mkdir -p "$peers"
npm install --silent --no-audit --no-fund --prefix "$peers" "${packages[@]}"
# The package holds a description for every edition of GitHub, and one is enough.
archive=$peers/$(npm pack --silent --pack-destination "$peers" "$rest")
tar -xzOf "$archive" package/generated/api.github.com.json >"$peers/rest.json"
rm "$archive"
echo "$wanted" >"$peers/installed"
