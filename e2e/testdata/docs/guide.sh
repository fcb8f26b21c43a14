# shellcheck shell=bash
next
next
next 'added 2 receipts'
next 'booking_id: "BK-1"'
next
next 'not checked: who signed'
next HOLDS
next 'contoso: 2 logged, 2 shown'
