# shellcheck shell=bash
site
member contoso agent.key
calls search '{}' --key agent.key --state state
program=$(type -P rlog)
rlog() { start "$program" "$@" --listen 127.0.0.1:0; }
next
grep -qF "The owner's link" .server-*
