# shellcheck shell=bash
need node
site
member contoso agent.key
rlog keygen --out boss.key
echo '{"amount":250,"booking_id":"BK-1234"}' >refund.json
next <<<yes
node "$REPOSITORY/e2e/testdata/docs/act.mjs" >action.json
next HOLDS
next 'contoso: 2 logged, 2 shown'
