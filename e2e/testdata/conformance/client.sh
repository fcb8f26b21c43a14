#!/bin/sh
# A stdio client behind the proxy, for the server at $1. The suite runs it once for each scenario.
name=$(basename "$MCP_CONFORMANCE_SCENARIO")
client=https://conformance-test.local/client-metadata.json # The mocks compare this, and nothing fetches it.
setting() { printf %s "$MCP_CONFORMANCE_CONTEXT" | sed -n "s/.*\"$1\":\"\([^\"]*\)\".*/\1/p"; }
if [ -n "$(setting client_id)" ]; then
  client=$(setting client_id)
  RLOG_OAUTH_SECRET=$(setting client_secret)
  export RLOG_OAUTH_SECRET
fi

ask() {
  echo "$1"
  read -r answer <"$name.answers"
  echo "$answer" >>"$name.out"
}

mkfifo "$name.answers"
exec 3<>"$name.answers"
{
  ask '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}'
  echo '{"jsonrpc":"2.0","method":"notifications/initialized"}'
  ask '{"jsonrpc":"2.0","id":2,"method":"tools/list"}'
  ask '{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"test-tool","arguments":{}}}'
} | rlog proxy --key contoso.key --state "states/$name" --oauth-client "$client" --remote "$1" >&3 2>"$name.log"
