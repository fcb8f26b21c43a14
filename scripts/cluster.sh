#!/usr/bin/env bash
# Usage: scripts/cluster.sh COMMAND...
#
# Starts MySQL, SeaweedFS, two front ends and four witnesses on loopback, runs the command, and stops
# them all. Their data is thrown away. The command gets:
#
#   RLOG_LOG, RLOG_LOG2   the front ends' URLs
#   RLOG_TOKEN            the operator's token
#   RLOG_CLUSTER          the file of the cluster's settings
#   PATH                  with rlog and rlog-witness, as built from this checkout
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)

fail() {
  echo "cluster.sh: $1" >&2
  exit 2
}

(($#)) || fail "name a command to run, such as: scripts/cluster.sh rlog status"
for program in mysqld weed; do
  command -v "$program" >/dev/null ||
    fail "$program is not on the PATH; conda-forge has both servers, as mysql-server and seaweedfs"
done
for program in go curl; do
  command -v "$program" >/dev/null || fail "$program is not on the PATH; install it"
done

dir=$(mktemp -d "${TMPDIR:-/tmp}/rlog-cluster.XXXXXX")
pids=()
stop() {
  # Nothing needs to be saved. A server that is still being set up has a child.
  for pid in ${pids[@]+"${pids[@]}"}; do kill -KILL -- "-$pid" 2>/dev/null || true; done
  wait 2>/dev/null
  rm -rf "$dir"
  # SeaweedFS has no setting for where these go.
  rm -f /tmp/seaweedfs-{s3-grpc-$((port + 2)),filer-grpc-$((port + 4)),volume-grpc-$((port + 6)),master-grpc-$((port + 8))}.sock
} 2>/dev/null

# The two servers need nine ports in a row. Linux tells which are taken.
taken() {
  for offset in {0..8}; do
    if grep -qs "$(printf ':%04X ' $((port + offset)))" /proc/net/tcp /proc/net/tcp6; then return 0; fi
  done
  return 1
}
port=$((20000 + RANDOM % 10000))
while taken; do port=$((20000 + RANDOM % 10000)); done
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

# start NAME COMMAND... runs a server in a process group of its own, which Ctrl-C does not reach.
start() {
  local name=$1
  shift
  set -m
  "$@" </dev/null >"$dir/$name.log" 2>&1 &
  set +m
  pids+=($!)
  echo $! >"$dir/$name.pid"
}

# await NAME PATTERN prints the first match of PATTERN in a server's output, once there is one.
await() {
  for _ in {1..1800}; do
    if grep -Eso -m1 "$2" "$dir/$1.log"; then return; fi
    kill -0 "$(<"$dir/$1.pid")" 2>/dev/null || break
    sleep 0.1
  done
  tail -n 20 "$dir/$1.log" >&2
  fail "$1 did not start"
}
url() { await "$1" 'http://127\.0\.0\.1:[0-9]+'; }

echo "cluster.sh: starting MySQL, SeaweedFS, two front ends and four witnesses" >&2
start mysql "$scripts/cluster/mysql.sh" "$dir/mysql" "$port"
start s3 "$scripts/cluster/seaweedfs.sh" "$dir/s3" $((port + 1))
go build -C "$scripts/.." -o "$dir/bin/" ./cmd/rlog ./cmd/rlog-witness
export PATH="$dir/bin:$PATH"
await mysql 'ready for connections' >/dev/null
await s3 'Start Seaweed S3 API Server' >/dev/null

endpoint=http://127.0.0.1:$((port + 1))
put() {
  printf 'user = "rlog:%s"\n' "$(<"$dir/s3/secret")" |
    curl --config - --silent --show-error --fail --noproxy '*' --retry 20 --retry-delay 1 --retry-connrefused \
      --aws-sigv4 aws:amz:us-east-1:s3 --header 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --request PUT "$@" >/dev/null
}
put "$endpoint/rlog"
# For its first 15 seconds, SeaweedFS holds up every write but the first.
put "$endpoint/rlog/ready" --data 1
put "$endpoint/rlog/ready" --data 2
export RLOG_CLUSTER=$dir/cluster.json
cat >"$RLOG_CLUSTER" <<JSON
{
  "mysql": {"address": "127.0.0.1:$port", "database": "rlog", "user": "rlog", "password": "$(<"$dir/mysql/password")"},
  "s3": {"endpoint": "$endpoint", "bucket": "rlog", "prefix": "log", "access_key": "rlog", "secret_key": "$(<"$dir/s3/secret")"}
}
JSON

vkey=$(rlog init --log "$dir/front1" --origin cluster.example --cluster "$RLOG_CLUSTER")
cp -Rp "$dir/front1" "$dir/front2"
for name in front1 front2; do
  start "$name" rlog serve --log "$dir/$name" --listen 127.0.0.1:0
done
RLOG_LOG=$(url front1)
RLOG_LOG2=$(url front2)
RLOG_TOKEN=$(rlog member add --log "$dir/front1" --operator operator 2>"$dir/setup.log") || fail "$(<"$dir/setup.log")"
export RLOG_LOG RLOG_LOG2 RLOG_TOKEN

for name in w1 w2 w3 w4; do
  witness=$(rlog-witness init --dir "$dir/$name" --name "$name.example")
  rlog-witness add-log --dir "$dir/$name" "$vkey" "$RLOG_LOG" >"$dir/setup.log" 2>&1 || fail "$(<"$dir/setup.log")"
  start "$name" rlog-witness serve --dir "$dir/$name" --listen 127.0.0.1:0
  address=$(url "$name")
  rlog witness add "$witness" "$address" >"$dir/setup.log" 2>&1 || fail "$(<"$dir/setup.log")"
done
for address in "$RLOG_LOG" "$RLOG_LOG2"; do
  rlog status --log "$address" >"$dir/setup.log" 2>&1 || fail "$(<"$dir/setup.log")"
done
echo "cluster.sh: the front ends are at $RLOG_LOG and $RLOG_LOG2" >&2

"$@"
