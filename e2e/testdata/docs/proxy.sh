# shellcheck shell=bash disable=SC2016,SC2154
site
next
rlog member add --log log contoso >contoso.token
rlog member add --log log --auditor fabrikam-audit >audit.token
rlog keygen --out agent.key
rlog keygen --out ada.key
rlog key add --log log --member contoso ~/.rlog/agent.key.pub
rlog key add --log log --member contoso --role approver ada.key.pub
member airline airline.key
rlog trust --log log --out trust
RLOG_TOKEN=$(cat contoso.token)
export RLOG_TOKEN
calls search '{}' --key ~/.rlog/agent.key --state ~/.rlog/files --log https://log.example
RLOG_TOKEN=$(cat audit.token) next 'contoso: 2 logged, 2 shown'
next
kill "$!"
wait "$!"

# The rest of the page calls the state directory "state".
mv state unused-state
mv ~/.rlog/files state
sed -n '/^```cedar/,/^```$/{//!p;}' "$REPOSITORY/docs/proxy.md" >policy.cedar
refund=(refund '{"amount":250}' --key ~/.rlog/agent.key --state state --log https://log.example --policy policy.cedar --approver-key ada.key.pub)
calls "${refund[@]}"
held=$(rlog approve --state state)
sed -i.shown "s/5c1f0a7be2d94410/${held%% *}/" ".blocks/$((block + 1))"
next refund <<<yes
calls "${refund[@]}"
RLOG_TOKEN=$(cat audit.token) next HOLDS
calls book '{"booking_id":"BK-1"}' --key ~/.rlog/agent.key --state caller-state
calls book '{"booking_id":"BK-1"}' --key airline.key --state tool-state
next '1 value of booking_id agree'
