#!/usr/bin/env bash
# Usage: seaweedfs.sh DIR PORT
# Becomes an S3 server on 127.0.0.1:PORT with its data in DIR, and takes the next seven ports too.
# Its access key is rlog, and the secret key is in DIR/secret.
set -euo pipefail
umask 077
mkdir -p "$1"
cd "$1"
port=$2
[[ -f secret ]] || od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >secret
cat >s3.json <<JSON
{"identities": [{"name": "rlog", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "rlog", "secretKey": "$(<secret)"}]}]}
JSON
# Without -ip it would listen on an outside address.
exec weed -logtostderr server -dir="$PWD" -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none \
  -s3 -s3.config=s3.json -s3.iam=false -s3.port.iceberg=0 -s3.localSocket=s3.socket -filer.localSocket=filer.socket \
  -s3.port="$port" -s3.port.grpc=$((port + 1)) -filer.port=$((port + 2)) -filer.port.grpc=$((port + 3)) \
  -volume.port=$((port + 4)) -volume.port.grpc=$((port + 5)) -master.port=$((port + 6)) -master.port.grpc=$((port + 7)) \
  -master.volumeSizeLimitMB=1024 -volume.max=64 -volume.minFreeSpace=100MiB -volume.preStopSeconds=0
