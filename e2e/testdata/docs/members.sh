# shellcheck shell=bash
site
echo '{"tool_name":"book_flight","booking_id":"BK-1","tool_args":{"to":"LHR"},"result":"ok"}' >calls.jsonl
next 'contoso has joined'
next 'add "booking desk"' 'add "recorder"'
next '"second quarter"' 'compromised from 2026-04-25'
next
