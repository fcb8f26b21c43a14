# shellcheck shell=bash
need curl
scene
head -n 1 receipts.jsonl >receipt.json
next '"proof":"c2sp.org/tlog-proof@v1'
