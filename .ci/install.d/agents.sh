# shellcheck shell=bash
# The agent frameworks in which the TypeScript wrapper is tested, the compiler that checks its types,
# MCP's conformance suite, and the Node.js that they need. .ci/run sources this.
agents_node=24.11.1
agents_packages=(
  ai@7.1.21 @openai/agents-core@0.20.0 zod@4.6.7 typescript@5.9.3 @types/node@20.19.43
  @modelcontextprotocol/conformance@0.1.16
)
RLOG_TEST_AGENTS="${tools:?}/agents-$(echo "$agents_node ${agents_packages[*]}" | cksum | cut -d' ' -f1)"
export RLOG_TEST_AGENTS
if [[ ! -f $RLOG_TEST_AGENTS/installed ]]; then
  rm -rf "$RLOG_TEST_AGENTS"
  micromamba create -y -q -p "$RLOG_TEST_AGENTS/node" -c conda-forge "nodejs=$agents_node"
  PATH="$RLOG_TEST_AGENTS/node/bin:$PATH" npm install --prefix "$RLOG_TEST_AGENTS" \
    --no-audit --no-fund --no-package-lock --ignore-scripts "${agents_packages[@]}"
  touch "$RLOG_TEST_AGENTS/installed"
fi
