#!/usr/bin/env bash
# zsh and fish, in which the completions are tested. They are the distribution's own, as users have them.
set -euo pipefail
command -v zsh >/dev/null && command -v fish >/dev/null && exit
apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
((EUID == 0)) || apt=(sudo -n "${apt[@]}")
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends zsh fish
