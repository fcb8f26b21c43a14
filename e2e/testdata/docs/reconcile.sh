# shellcheck shell=bash
site
member agency agency.key
member airline airline.key
bookings agency.key agency.jsonl
bookings airline.key airline.jsonl
rlog trust --log log --out trust
today=$(date -u +%F)
printf 'Reference,Amount,Booked\nBK-1234,120,%s\nBK-1235,480,%s\n' "$today" "$today" >bookings.csv
next 'comparing price_eur=Amount'
next 'period: from 2026-04-01'
calls remember '{"memory_id":"m-1","text":"Maria is on call."}' --key agency.key --state state
calls remember '{"memory_id":"m-2","text":"A note."}' --key agency.key --state state
calls recall '{"memory_id":"m-2"}' --key agency.key --state state
calls forget '{"memory_id":"m-2"}' --key agency.key --state state
echo '[{"id":"m-1","text":"Maria is on call."}]' >memories.json
next '1 value of memory_id agree'
