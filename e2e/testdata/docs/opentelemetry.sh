# shellcheck shell=bash
need node
cp "$REPOSITORY/e2e/testdata/docs/traced-agent.js" agent.js
RLOG_TOKEN=kept-from-the-agent next '{"to":"LIS"}' '1 call, verified'
