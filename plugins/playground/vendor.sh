#!/usr/bin/env bash
# Copies the playground's libraries from npm, unmodified and with their licences. To upgrade one, edit its version.
set -euo pipefail
vendor=$(cd "$(dirname "$0")" && pwd)/src/bdk_playground/static/vendor
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

take() {
  local folder=$1 package=$2
  shift 2
  mkdir "$work/$folder"
  tar -xzf "$work/$(cd "$work" && npm pack --silent "$package")" -C "$work/$folder" --strip-components=1
  rm -rf "${vendor:?}/$folder"
  mkdir -p "$vendor/$folder"
  (cd "$work/$folder" && cp LICENSE* "$@" "$vendor/$folder")
}

take preact preact@11.3.0 dist/preact.mjs hooks/dist/hooks.mjs
take htm htm@3.1.1 dist/htm.module.js
take marked marked@18.4.5 lib/marked.esm.js
take dompurify dompurify@3.5.3 dist/purify.es.mjs
take highlight @highlightjs/cdn-assets@11.13.0 es/highlight.min.js
