# shellcheck shell=bash
# The agent frameworks in which the TypeScript wrapper is tested, the compiler that checks its types,
# and MCP's conformance suite. .ci/run sources this.
if ! command -v node >/dev/null || ! command -v npm >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends nodejs npm
fi

agents_packages=(
  ai@7.1.21 @openai/agents-core@0.20.0 zod@4.6.7 typescript@5.9.3 @types/node@20.19.43
  @modelcontextprotocol/conformance@0.1.16
)
RLOG_TEST_AGENTS="${tools:?}/agents-$(echo "${agents_packages[*]}" | cksum | cut -d' ' -f1)"
export RLOG_TEST_AGENTS
if [[ ! -f $RLOG_TEST_AGENTS/installed ]]; then
  mkdir -p "$RLOG_TEST_AGENTS"
  npm install --prefix "$RLOG_TEST_AGENTS" --no-audit --no-fund --no-package-lock --ignore-scripts --loglevel error \
    "${agents_packages[@]}"
  touch "$RLOG_TEST_AGENTS/installed"
fi
