# Signs one receipt by the rules in docs/other-languages.md, and posts it.
import base64, hashlib, json, os, secrets, time, urllib.request
from pathlib import Path
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()

def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()

def append(path, line):
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb", buffering=0) as file:
        file.write(line + b"\n")
        os.fsync(file.fileno())

def commit(value):
    salted = canonical({"salt": secrets.token_urlsafe(32), "value": value})
    append(".salted-values", salted)
    return digest(salted)

jwk = json.loads(Path("agent.key").read_text())
key = Ed25519PrivateKey.from_private_bytes(base64.urlsafe_b64decode(jwk["d"] + "="))
path = Path("receipts.jsonl")
chain = path.read_bytes().splitlines() if path.exists() else []
receipt = {
    "type": "agent.tool_call.v1", "agent_id": "travel-bot", "policy_id": "none",
    "tool_name": "book_flight", "booking_id": "BK-1234",
    "tool_args_hash": commit({"to": "Zürich"}), "result_hash": commit({"status": "confirmed"}),
    "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    "sequence": len(chain), "previous_receipt_hash": digest(chain[-1]) if chain else None,
}
sig = base64.urlsafe_b64encode(key.sign(canonical(receipt))).rstrip(b"=").decode()
line = canonical({**receipt, "signature": {"alg": "EdDSA", "public_key": jwk["x"], "sig": sig}})
append(path, line)

request = urllib.request.Request(os.environ["RLOG_LOG"] + "/v1/receipts", line, {"Content-Type": "application/json"})
request.add_unredirected_header("Authorization", "Bearer " + os.environ["RLOG_TOKEN"])
print(json.load(urllib.request.urlopen(request, timeout=30))["results"][0]["index"])
