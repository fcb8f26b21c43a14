# shellcheck shell=bash
rlog keygen --out agent.key
rlog keygen --out ada.key
calls refund '{"booking_id":"BK-7"}' --key agent.key --state state
next '1 call, verified'
next '1 call, NOT VERIFIED' 'opened values of 2 receipts'
next '"tool":"refund"'
