# shellcheck shell=bash
scene
kill $!
wait $!
mkdir -p etc/rlog backups exports
echo '{"log":"log"}' >etc/rlog/serve.json
next
ln -s log old
rlog init --log new --origin example.com/receipts-2 >new.vkey
n=0
for url in https://w1.example https://w2.example https://w3.example https://w4.example; do
  rlog-witness add-log --dir "w$((n += 1))" new.vkey
  rlog witness add --log new "w$n.vkey" "$url"
done
next example.com/receipts-2
