#!/usr/bin/env bash
# Installs rlog as its users do, outside the checkout: from an archive, from a clone, and as Go packages.
# The commands are taken from the README and docs/install.md.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

step() { printf '\n-- %s (at %d s)\n' "$1" "$SECONDS"; }
fail() { echo "release: $1" >&2 && exit 1; }

# shown PAGE LANGUAGE N prints a page's Nth block in that language.
shown() {
  awk -v fence="\`\`\`$2" -v n="$3" '$0 == "```" { on = 0 } on { print; found = 1 } $0 == fence { on = ++seen == n } END { exit !found }' "$checkout/$1"
}

# expect TEXT COMMAND... runs a command that must succeed, and print the text.
expect() {
  local printed
  printed=$("${@:2}") || fail "${*:2} failed: $printed"
  [[ $printed == *"$1"* ]] || fail "${*:2} does not print \"$1\": $printed"
}

# A repository of its own holds the files as they are now, committed or not.
version=v0.0.1-test host=$(go env GOHOSTOS)-$(go env GOHOSTARCH)
git init -q --bare origin.git
snapshot=(git -C "$checkout" --git-dir "$work/origin.git" --work-tree "$checkout" -c user.name=test -c user.email=test@example.com -c commit.gpgSign=false -c tag.gpgSign=false)
"${snapshot[@]}" add -A
"${snapshot[@]}" commit -q -m "Snapshot"
"${snapshot[@]}" tag $version
git clone -q "file://$work/origin.git" rlog
git clone -q "file://$work/origin.git" elsewhere/again

step "archives"
# Each further system would need all dependencies compiled afresh, so those are only type-checked.
targets=$host,module,page
go -C rlog build -o "$work/release" ./tools/release
(cd rlog && "$work/release" --out "$work/dist" --only "$targets" --check)

step "the same bytes from another path, zone and umask"
(cd elsewhere/again && umask 077 && TZ=Asia/Tokyo "$work/release" --out "$work/again" --only "$targets" >/dev/null)
diff dist/SHA256SUMS again/SHA256SUMS

step "from an archive"
cd dist
commands=$(shown docs/install.md sh 1)
expect "rlog version $version " env HOME="$work/home" bash -ec "${commands//linux-amd64/$host}"
expect "rlog-witness version $version " ../home/.local/bin/rlog-witness --version
expect CGO_ENABLED=0 go version -m ../home/.local/bin/rlog
expect "Apache License" cat rlog/LICENSE
grep -q '^======== github.com/transparency-dev/tessera .*LICENSE' rlog/NOTICES.txt || fail "the notices lack Tessera's licence"
expect "The audit catches both" ../home/.local/bin/rlog demo --dir ../demo --bookings 1000

step "the JavaScript module, from its tarball"
mkdir ../shop
cd ../shop
npm install --offline --no-audit --no-fund --silent --prefix . "../dist/rlog-verify-${version#v}.tgz"
cp ../demo/trust.json ../demo/booking.proof.json .
shown docs/pages.md js 1 >check.mjs
expect "book_flight" node check.mjs
cp ../demo/edited.proof.json booking.proof.json
expect "changed after it was signed" node check.mjs

step "from a clone"
cd ../rlog
commands=$(shown README.md sh 1 | grep -v '^go test')
expect "The audit catches both" env GOFLAGS="${GOFLAGS:-} -buildvcs=auto" GOBIN="$work/bin" TMPDIR="$work" bash -ec "$commands"
expect "rlog version $version " ../bin/rlog --version
expect HOLDS ../bin/rlog verify --trust ../demo/trust ../demo/booking.proof.json

step "as Go packages"
public=$(go list -f '{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}' ./... | grep -v /internal/)
mkdir -p ../outside/all
cd ../outside
go mod init example.com/outside
shown docs/install.md go 1 >main.go
# shellcheck disable=SC2086
printf 'package all\n%s\n' "$(printf 'import _ "%s"\n' $public)" >all/all.go
commands=$(shown docs/install.md sh 2)
bash -ec "$commands"
go build ./...
go build -o check .
expect holds ./check ../demo/trust ../demo/booking.proof.json
if ./check ../demo/trust ../demo/edited.proof.json 2>/dev/null; then fail "the outside program passes an edited proof"; fi

step "done"
