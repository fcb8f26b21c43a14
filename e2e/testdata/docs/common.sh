# shellcheck shell=bash
# What comes before each page's own setting, PAGE.sh. Addresses are moved to loopback as in the pages.
set -eE -o pipefail
block=0 pids=()
trap 'echo "in block $block, this failed: $BASH_COMMAND" >&2' ERR
trap 'stop' EXIT

# start runs a server, and waits until it says where it listens.
start() {
  local out=.server-$RANDOM$RANDOM
  "$@" >"$out" 2>&1 &
  pids+=($!)
  until grep -qsE '(url=|^| )https?://' "$out"; do
    kill -0 $! 2>/dev/null || { cat "$out" >&2 && return 1; }
    sleep 0.02
  done
}

# need has the test skipped, or fail in CI, unless a program is installed.
need() { command -v "$1" >/dev/null || { printf %s "$1" >.missing && exit 0; }; }

# stop ends all servers.
stop() {
  if ((${#pids[@]})); then kill "${pids[@]}" 2>/dev/null || true; fi
  wait
  pids=()
}

# next runs the page's next block, which must print each of the arguments. The blocks that PAGE.sh
# does not ask for run after it.
next() {
  block=$((block + 1))
  # shellcheck source=/dev/null
  source ".blocks/$block" >.printed
  local text
  for text; do
    grep -qF -- "$text" .printed || { echo "block $block does not print: $text" >&2 && cat .printed >&2 && return 1; }
  done
}

# witness N URL starts the witness in the directory wN, for the log in log.vkey.
witness() {
  rlog-witness init --dir "w$1" --name "w$1.example" >"w$1.vkey"
  rlog-witness add-log --dir "w$1" log.vkey https://log.example
  rlog-witness serve --dir "w$1" --listen "${2:7}"
}

# member NAME KEY adds a member with a new key, and saves NAME.token.
member() {
  rlog keygen --out "$2"
  rlog member add --log log "${@:3}" "$1" >"$1.token"
  rlog key add --log log --member "$1" "$2.pub"
}

# bookings KEY FILE signs two bookings.
bookings() {
  printf '{"tool_name":"book_flight","booking_id":"%s","price_eur":%d,"tool_args":{"to":"%s"},"result":"confirmed"}\n' \
    BK-1234 120 LHR BK-1235 480 JFK >calls.jsonl
  rlog sign --key "$1" --out "$2" calls.jsonl
}

# site serves a log with four witnesses and no members.
site() {
  [[ -f log.vkey ]] || rlog init --log log --origin example.com/receipts >log.vkey
  local n=0 url
  for url in https://w1.example https://w2.example https://w3.example https://w4.example; do
    witness $((n += 1)) "$url"
    rlog witness add --log log "w$n.vkey" "$url"
  done
  rlog serve --log log
}

# scene is site with the member contoso, its receipts and a proof of one.
scene() {
  site
  member contoso agent.key
  bookings agent.key receipts.jsonl
  rlog add --log log --keep receipts.jsonl
  rlog prove --log log --where booking_id=BK-1234 --out booking.proof.json receipts.jsonl
  rlog trust --log log --out trust
  RLOG_TOKEN=$(cat contoso.token)
  export RLOG_TOKEN
}

# calls TOOL ARGUMENTS FLAG... sends one call through rlog proxy with the flags, to a server that answers all.
calls() {
  # shellcheck disable=SC2016
  printf '{"id":1,"jsonrpc":"2.0","method":"tools/call","params":{"name":"%s","arguments":%s}}\n' "$1" "$2" |
    rlog proxy "${@:3}" -- sh -c 'while read -r line; do echo "${line%%,*},\"result\":{}}"; done'
}
