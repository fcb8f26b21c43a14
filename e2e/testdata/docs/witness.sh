# shellcheck shell=bash
rlog init --log log --origin example.com/receipts >log.vkey
witness 2 https://w2.example
next
next w2.example '1 peer'
next 'quorum 2 of 2' 'quorum 1 of 1'
