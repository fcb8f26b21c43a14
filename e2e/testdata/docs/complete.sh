# shellcheck shell=bash
scene
next 'receipts.statements.jsonl' 'it has 1 receipt with booking_id=BK-1234, and no others' HOLDS
next HOLDS
