# shellcheck shell=bash
site
member agency agency.key
member airline airline.key
bookings agency.key agency.jsonl
bookings airline.key airline.jsonl
rlog trust --log log --out trust
printf 'Reference,Amount\nBK-1234,120\nBK-1235,480\n' >bookings.csv
next 'comparing price_eur=Amount'
