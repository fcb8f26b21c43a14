# shellcheck shell=bash
# The browser for the tests of the pages. .ci/run sources this.
if ! command -v chromium >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core
fi
