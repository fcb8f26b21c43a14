# shellcheck shell=bash disable=SC2016
need node
need python3
next
next rlog.d.mts rlog.py
export RLOG_RECORDER=http://127.0.0.1:4318
example() { sed -n '/^```'"$1"'$/,/^```$/{//!p;}' "$REPOSITORY/docs/other-languages.md"; }
example js >book.mjs
example python >book.py
node book.mjs
python3 book.py
next
for id in BK-1234 BK-1235 BK-1236; do
  rlog reveal --where booking_id=$id --field to --out $id.json state | grep -q '2 receipts'
done
