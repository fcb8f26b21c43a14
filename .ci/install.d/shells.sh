# shellcheck shell=bash
# The shells in which completion is tested. .ci/run sources this.
if ! command -v zsh >/dev/null || ! command -v fish >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends zsh fish
fi
