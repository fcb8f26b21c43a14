# shellcheck shell=bash
# A twin of the log signs another history, and the second witness gets to see it.
rlog init --log log --origin example.com/receipts >log.vkey
cp -R log twin
rlog member add --log twin fabrikam
scene
rlog-witness submit --out evidence.json https://w2.example twin/tree/checkpoint || (($? == 1))
next log-forked
next consistent
