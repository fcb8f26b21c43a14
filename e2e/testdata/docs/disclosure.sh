# shellcheck shell=bash
site
member contoso agent.key
bookings agent.key earlier.jsonl
next 'tool_args.to: "LHR"'
rlog add --log log receipts.jsonl
next booking.proof.json
printf confirmed >quoted.txt
next 'opened values of 2 receipts'
