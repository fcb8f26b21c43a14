# shellcheck shell=bash
site
member contoso contoso.key
member hotel hotel.key
mkdir hotel
bookings contoso.key contoso.jsonl
bookings hotel.key hotel/receipts.jsonl
rlog add --log log contoso.jsonl hotel
next 'hotel: 2 logged, 2 shown'
bookings hotel.key trial.jsonl
rlog add --log log trial.jsonl
next 'accepted (test entries from the trial)'
next '2 new entries accounted for'
