# shellcheck shell=bash
site
member contoso contoso.key
member hotel hotel.key
mkdir hotel
bookings contoso.key contoso.jsonl
bookings hotel.key hotel/receipts.jsonl
rlog add --log log contoso.jsonl hotel
next 'hotel: 2 logged, 2 shown'
next HOLDS
echo '{"tool_name":"refund","booking_id":"BK-1234","tool_args":{"eur":120},"result":"ok"}' |
  rlog sign --key contoso.key --out contoso.jsonl -
rlog add --log log contoso.jsonl
tail -n 1 contoso.jsonl >contoso-q2.jsonl
next 'contoso: 3 logged, 3 shown' 'hotel: 2 logged, 2 shown' 'still exist'
next 'contoso opened 2 calls drawn at random from 3' 'hotel opened all of its 2' 'tool_args'
next 'signed by the auditor fabrikam' 'contoso: 2 logged, 2 shown' 'the same result as in the record'
bookings hotel.key trial.jsonl
rlog add --log log trial.jsonl
next 'accepted (test entries from the trial)'
next '3 new entries accounted for'
