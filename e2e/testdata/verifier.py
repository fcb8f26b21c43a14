"""A verifier of proof files, blind proofs and fork evidence that follows docs/spec.md, and shares no code with rlog.

Usage: verifier.py TRUST FILE...

It prints a line for each file: holds, fails or unproven, and for each entry that holds its index and time.
It is for testing the specification, and leaves out the older rules, ML-DSA, each format's own checks,
and the checks between receipts other than by a statement.
"""
import base64
import collections
import datetime
import decimal
import hashlib
import json
import re
import sys
import unicodedata
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


class Fails(Exception):
    pass


class Unproven(Exception):
    pass


def require(condition, otherwise=Fails):
    if not condition:
        raise otherwise()


def H(data):
    return hashlib.sha256(data).digest()


def base64url(text):
    return base64.urlsafe_b64decode(text + "==")


def signs(key, signature, message):
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
        return True
    except InvalidSignature:
        return False


def read_json(text):
    def distinct(pairs):
        require(len(dict(pairs)) == len(pairs))
        return dict(pairs)

    return json.loads(text, object_pairs_hook=distinct)


# Shapes


def write(value, order, number=json.dumps):
    if isinstance(value, dict):
        return "{" + ",".join(write(name, order) + ":" + write(value[name], order, number) for name in order(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(write(element, order, number) for element in value) + "]"
    return number(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)


def ecmascript(number):
    exact = decimal.Decimal(repr(float(number))).normalize()
    return "0" if not number else format(exact, "f" if 1e-6 <= abs(number) < 1e21 else "e")


def JCS(value):
    return write(value, lambda names: sorted(names, key=lambda name: name.encode("utf-16-be")), ecmascript).encode()


def PY(value):
    return write(value, sorted).encode()


def GO(value, order=sorted):
    return re.sub("[<>&\u2028\u2029]", lambda match: "\\u%04x" % ord(match[0]), write(value, order)).encode()


def but(receipt, name):
    return {other: value for other, value in receipt.items() if other != name}


def members(receipt, always, optional="", keep=bool):
    return {name: receipt.get(name) for name in always.split() + [name for name in optional.split() if keep(receipt.get(name))]}


def mapped(value, text=str, keep=lambda name, value: True):
    if isinstance(value, dict):
        return {text(name): mapped(inner, text, keep) for name, inner in value.items() if keep(name, inner)}
    if isinstance(value, list):
        return [mapped(element, text, keep) for element in value]
    return text(value) if isinstance(value, str) else value


def pipelock_orders():
    page = (Path(__file__).parents[2] / "docs" / "spec.md").read_text(encoding="utf-8")
    section = page.split("### pipelock's order")[1].split("###")[0]
    return {name: order.split() for name, order in re.findall(r"(?m)^\| `(\w+)` \| `(.*)` \|$", section)}


def in_pipelock_order(name, value, orders):
    if name == "timestamp":
        return re.sub(r"\.0+(?=\D)|(\.\d*[1-9])0+(?=\D)", r"\1", value).replace("+00:00", "Z")
    if name not in orders:
        return json.loads(PY(value))
    if isinstance(value, list):
        return [in_pipelock_order(name, element, orders) for element in value]
    names = [listed.rstrip("*") for listed in orders[name]]
    require(set(value) <= set(names), Unproven)
    if name == "group_binding":
        return {inner: value.get(inner) or (0 if inner == "shard_index" else "") for inner in names}
    written = lambda inner: inner + "*" in orders[name] or value.get(inner) or (inner in orders and value.get(inner) == {})
    return {inner: in_pipelock_order(inner, value[inner], orders) for inner in names if written(inner)}


def cbor(data):
    """Returns the first value of Sello's CBOR, as it is written and decoded, and the rest."""
    major, info = divmod(data[0], 32)
    require(major < 7 and info < 27)
    size = 1 << info - 24 if info >= 24 else 0
    count, rest = int.from_bytes(data[1:1 + size], "big") if size else info, data[1 + size:]
    require(count >= {0: 0, 1: 24, 2: 1 << 8, 4: 1 << 16}[size])
    parts = []
    for _ in range({4: count, 5: 2 * count, 6: 1}.get(major, 0)):
        *part, rest = cbor(rest)
        parts.append(part)
    written, values = [part[0] for part in parts], [part[1] for part in parts]
    if major in (2, 3):
        require(len(rest) >= count)
        value, rest = rest[:count] if major == 2 else rest[:count].decode(), rest[count:]
    elif major == 5:
        require(written[::2] == sorted(set(written[::2])))
        value = dict(zip(values[::2], values[1::2]))
    else:
        value = {0: count, 1: -1 - count, 4: values, 6: (count, values)}[major]
    return data[:len(data) - len(rest)], value, rest


def sello(envelope):
    """Returns an envelope's signature and message."""
    require(envelope[0] == 0x84)
    parts, rest = [], envelope[1:]
    for _ in range(4):
        *part, rest = cbor(rest)
        parts.append(part)
    protected, unprotected, payload, signature = parts
    _, header, beyond = cbor(protected[1])
    require(not rest and not beyond and unprotected[1] == {} and isinstance(payload[1], bytes))
    require(header[-65537] == "0.1.0" and set(header.get(2, [])) <= {1, 2, 4, -65537, -65538, -65539}, Unproven)
    require(header[1] == -8 and header[4] and len(header[-65538]) == 32 and header[-65539].startswith("https://"))
    return signature[1], b"\x84\x6aSignature1" + protected[0] + b"\x40" + payload[0]


def signed(r):
    """Returns a receipt's shape, signature and message."""
    kind, signature = r.get("type"), r.get("signature")
    has = lambda *names: all(name in r for name in names)
    prefixed_hex = lambda text: bytes.fromhex(text.removeprefix("ed25519:"))
    for marker, shape in ("agent.tool_call.v1", "lesson18"), ("human.approval.v1", "lesson18-approval"), ("agent.action.v1", "lesson18-action"):
        if kind == marker:
            return decision(shape, r) if shape in DECISIONS else (shape, base64url(signature["sig"]), JCS(but(r, "signature")))
    if isinstance(kind, list) and "AgentReceipt" in kind:
        require(r["version"] in ("0.1.0", "0.2.0", "0.2.1", "0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0"), Unproven)
        body = mapped(but(r, "proof"), keep=lambda name, value: value is not None or name == "previous_receipt_hash")
        return "agent-receipts", base64url(r["proof"]["proofValue"][1:]), JCS(body)
    if has("action_record", "signer_key"):
        return "pipelock-v1", prefixed_hex(signature), H(GO(in_pipelock_order("action_record", r["action_record"], pipelock_orders()), list))
    if r.get("record_type") == "evidence_receipt_v2":
        blank = {**r, "signature": dict.fromkeys(signature, "")}
        return "pipelock-v2", prefixed_hex(signature["signature"]), GO(mapped(blank, lambda text: unicodedata.normalize("NFC", text)))
    if str(r.get("version")).startswith("nobulex-receipt-"):
        body = members({"scope": "", **r}, "action_ref action_type agent_id scope timestamp_ms verdict version", "attempt_id metadata policy_version")
        return "nobulex", bytes.fromhex(signature), JCS(body)
    if has("cedar_decision", "agent_did"):
        always = "agent_did args_hash cedar_decision cedar_policy_id receipt_id timestamp tool_name"
        return "agt", bytes.fromhex(signature), PY(members(r, always, "parent_receipt_hash session_id", lambda value: value is not None))
    if has("input_sha256", "prev", "hash"):
        return "agora", bytes.fromhex(r["sig"]), H(PY(members(r, "action actor input_sha256 meta output_sha256 prev seq ts")))
    if has("memory_id", "commit", "prev"):
        return "inspeximus", bytes.fromhex(r["sig"]), H(PY(members(r, "commit memory_id prev seq ts", "amend_reason amends")))
    if kind == "scopeblind.receipt.committed.v1":
        return "acta-committed", base64url(signature["sig"]), H(JCS(but(r, "signature")))
    if has("payload") and isinstance(signature, dict):
        require("signature" not in r["payload"])
        return "acta-envelope", bytes.fromhex(signature["sig"]), JCS(r["payload"])
    if has("memory_id", "prev", "hash") and not isinstance(signature, str):
        return "inspeximus-tombstone", bytes.fromhex(r["sig"]), H(PY(members(r, "memory_id prev request_id seq ts", "auth")))
    if kind == "human.rejection.v1" and isinstance(signature, dict):
        return decision("rlog-rejection", r)
    for marker, shape in ("rlog.identity.v1", "rlog-identity"), ("rlog.statement.v1", "rlog-statement"):
        if kind == marker and isinstance(signature, dict):
            return shape, base64url(signature["sig"]), JCS(but(r, "signature"))
    if isinstance(r.get("envelope"), str) and not isinstance(signature, str):
        return ("sello", *sello(base64url(r["envelope"])))
    require(isinstance(signature, str))
    if has("payload") and r.get("v") == 2:
        return "acta-v2", bytes.fromhex(signature), JCS(but(r, "signature"))
    require(not has("payload") and (r.get("v") == 1 or not (has("v") or has("issuer_id"))))
    return "acta-flat", bytes.fromhex(signature), JCS(but(r, "signature"))


# Passkeys

DECISIONS = "lesson18-approval", "rlog-rejection"
ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def passkey(key):
    """Returns a JWK's algorithm and encoding, or None if it is no passkey."""
    if "rlog_passkey" not in key:
        return None
    if key["kty"] == "EC":
        return "webauthn-es256", b"\4" + base64url(key["x"]) + base64url(key["y"])
    return ("webauthn-rs256", base64url(key["n"])) if key["kty"] == "RSA" else ("webauthn-ed25519", base64url(key["x"]))


def unpadded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def key_text(key):
    return "%s:%s" % (passkey(key)[0], unpadded(passkey(key)[1])) if passkey(key) else key["x"]


def key_hash(key):
    return H(b"rlog/key/v1\n%s\n%s" % (passkey(key)[0].encode(), passkey(key)[1])) if passkey(key) else H(base64url(key["x"]))


def assertion(block):
    return (base64url(block[name]) for name in ("authenticator_data", "client_data_json", "sig"))


def decision(shape, r):
    message = JCS(but(r, "signature"))
    if r["signature"]["alg"] != "WebAuthn":
        return shape, base64url(r["signature"]["sig"]), message
    require(len(r["signature"]) == 4 and r.get("nonce"))
    algorithm, (data, client, sig) = r["approver_key"].partition(":")[0], assertion(r["signature"])
    if algorithm == "webauthn-es256":
        s = int.from_bytes(sig[32:], "big")
        require(len(sig) == 64 and s < ORDER)
        sig = sig[:32] + min(s, ORDER - s).to_bytes(32, "big")
    elif algorithm == "webauthn-rs256":
        sig = len(sig).to_bytes(2, "big") + sig
    return shape + "+" + algorithm, sig + H(data) + H(client), message


def check_assertion(key, challenge, block):
    (algorithm, encoding), site, (data, client, sig) = passkey(key), key["rlog_passkey"], assertion(block)
    number = lambda part: int.from_bytes(part, "big")
    try:
        if algorithm == "webauthn-es256":
            public = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), encoding)
            public.verify(utils.encode_dss_signature(number(sig[:32]), number(sig[32:])), data + H(client), ec.ECDSA(hashes.SHA256()))
        elif algorithm == "webauthn-rs256":
            rsa.RSAPublicNumbers(65537, number(encoding)).public_key().verify(sig, data + H(client), padding.PKCS1v15(), hashes.SHA256())
        else:
            require(signs(encoding, sig, data + H(client)))
    except InvalidSignature:
        raise Fails()
    said = read_json(client)
    require(said.get("type") == "webauthn.get" and said.get("challenge") == unpadded(challenge))
    require(site.get("origin"), Unproven)
    require(said.get("origin") == site["origin"] and said.get("crossOrigin", False) is False)
    require(len(data) >= 37 and data[:32] == H(site["rp_id"].encode()) and data[32] & 5 == 5)


# The tree


def climb(first, last, start, path):
    """Returns the roots that RFC 9162's loop gives: of the tree up to first, and of the whole."""
    older = newer = start
    for sibling in path:
        if last == 0:
            return None, None
        if first & 1 or first == last:
            older, newer = H(b"\1" + sibling + older), H(b"\1" + sibling + newer)
            while first and not first & 1:
                first, last = first >> 1, last >> 1
        else:
            newer = H(b"\1" + newer + sibling)
        first, last = first >> 1, last >> 1
    return (older, newer) if last == 0 else (None, None)


def includes(tree, index, leaf, path):
    return index < tree.size and climb(index, tree.size - 1, H(b"\0" + leaf), path)[1] == tree.root


def extends(tree, size, root, path):
    if size == 0:
        return not path and root == H(b"")
    if size == tree.size:
        return not path and root == tree.root
    if size > tree.size or not path:
        return False
    if size & (size - 1) == 0:
        path = [root] + path
    first, last = size - 1, tree.size - 1
    while first & 1:
        first, last = first >> 1, last >> 1
    return climb(first, last, path[0], path[1:]) == (root, tree.root)


# Checkpoints and heads

VKey = collections.namedtuple("VKey", "name id type key")
Checkpoint = collections.namedtuple("Checkpoint", "origin size root times")


def vkey(text):
    name, _, key = text.split("+", 2)
    key = base64.b64decode(key)
    return VKey(name, H(name.encode() + b"\n" + key)[:4], key[0], key[1:])


class Policy:
    def __init__(self, text):
        self.logs, self.witnesses, self.groups = [], {}, {}
        for statement, *words in filter(None, map(str.split, text.splitlines())):
            if statement == "log":
                self.logs.append(vkey(words[0]))
            elif statement == "witness":
                self.witnesses[words[0]] = vkey(words[1])
            elif statement == "group":
                self.groups[words[0]] = int({"any": 1, "all": len(words) - 2}.get(words[1], words[1])), words[2:]
            elif statement == "quorum":
                self.quorum = words[0]

    def met(self, name, cosigners):
        if name in self.groups:
            needed, names = self.groups[name]
            return sum(self.met(member, cosigners) for member in names) >= needed
        return name == "none" or self.witnesses[name] in cosigners

    def open(self, note, cosigned=True):
        text, _, lines = note.rpartition("\n\n")
        origin, size, root = text.split("\n")[:3]
        require(all(text.split("\n")))
        text, root = (text + "\n").encode(), base64.b64decode(root, validate=True)
        require(re.fullmatch("0|[1-9][0-9]*", size) and int(size) <= 2**62 and len(root) == 32 and lines.endswith("\n"))
        known = {(key.name, key.id): key for key in self.logs + list(self.witnesses.values()) * cosigned}
        times, by_log = {}, False
        for line in lines[:-1].split("\n"):
            dash, name, signature = line.split(" ")
            require(dash == "\u2014")
            signature = base64.b64decode(signature, validate=True)
            key, signature = known.pop((name, signature[:4]), None), signature[4:]
            if key and key.type == 1:
                require(signs(key.key, signature, text))
                by_log |= key.name == origin
            elif key and key.type == 4:
                time = int.from_bytes(signature[:8], "big")
                require(signs(key.key, signature[8:], b"cosignature/v1\ntime %d\n" % time + text))
                if 0 < time <= 253402300799:
                    times[key] = time
        require(by_log)
        return Checkpoint(origin, int(size), root, times)

    def existed_by(self, note):
        """Returns None unless witnesses make a quorum."""
        times = self.open(note).times
        for time in sorted(times.values()):
            if self.quorum != "none" and self.met(self.quorum, [key for key in times if times[key] <= time]):
                return time
        return None


def seconds(text):
    return int(datetime.datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp())


class Trust:
    def __init__(self, path):
        if path.is_dir():
            content = read_json((path / "logs.json").read_bytes()) if (path / "logs.json").exists() else {}
            content["policy"] = (path / "policy").read_text(encoding="utf-8")
            content["members"] = {file.stem: read_json(file.read_bytes()) for file in path.glob("members/*.jwks")}
        else:
            content = read_json(path.read_bytes())
        self.policies = [Policy(text) for text in [content["policy"]] + content.get("other_policies", [])]
        self.past, self.seals = content.get("past_policies", []), content.get("seals", {})
        self.keys = [{**key, "member": name} for name, member in content.get("members", {}).items() for key in member["keys"]]
        self.admin_keys = content.get("admin_keys", {})

    def policy(self, note):
        origin = note.partition("\n")[0]
        return next((policy for policy in self.policies if any(log.name == origin for log in policy.logs)), self.policies[0])

    def past_date(self, note, index):
        """Returns the date that a past policy gives the entry at index, or None."""
        tree = self.policy(note).open(note)
        for past in self.past:
            last = past["last"]
            in_term = tree.size < last["size"] or (tree.size, tree.root.hex()) == (last["size"], last["root"])
            if past["origin"] == tree.origin and in_term and index >= past.get("first", 0) and "not_after" in past:
                try:
                    time = Policy(past["policy"]).existed_by(note)
                except Fails:
                    continue
                if time:
                    return min(max(time, seconds(past.get("not_before", "1970-01-01T00:00:00Z"))), seconds(past["not_after"]))
        return None


# Files

Logged = collections.namedtuple("Logged", "origin index existed_by date may_be_older")


def check_proof(trust, text, leaf=None, earlier=None):
    top, _, note = text.partition("\n\n")
    header, *lines = top.split("\n")
    require(header == "c2sp.org/tlog-proof@v1")
    extra = base64.b64decode(lines.pop(0)[6:]) if lines[0].startswith("extra ") else b""
    policy = trust.policy(note)
    leaf, index, tree = leaf or extra, int(lines[0].removeprefix("index ")), policy.open(note)
    require(len(leaf) == 65 and leaf[0] == 1, Unproven)
    require(includes(tree, index, leaf, [base64.b64decode(line) for line in lines[1:]]))
    time, past_date, size, may_be_older = policy.existed_by(note), None, tree.size, False
    if earlier:
        first = policy.open(earlier["checkpoint"])
        require(first.origin == tree.origin and index < first.size)
        require(extends(tree, first.size, first.root, [bytes.fromhex(node) for node in earlier["path"]]))
        if policy.existed_by(earlier["checkpoint"]):
            time, size = policy.existed_by(earlier["checkpoint"]), first.size
        else:
            past_date, may_be_older = trust.past_date(earlier["checkpoint"], index), True
    require(time, Unproven)
    date = min(time, past_date or time)
    may_be_older |= any(past["origin"] == tree.origin and index < past["last"]["size"] < size for past in trust.past)
    return Logged(tree.origin, index, time, date, may_be_older and date == time)


Element = collections.namedtuple("Element", "receipt key commitment logged")


def commitment_of(receipt):
    shape, signature, message = signed(receipt)
    return H(b"rlog/receipt/v1\n" + shape.encode() + b"\n" + signature + message)


def signer(keys, receipt):
    shape, signature, message = signed(receipt)
    if "+" in shape:
        keys = [key for key in keys if key.get("rlog_role", "approver") == "approver" and key_text(key) == receipt["approver_key"]]
        require(keys)
        check_assertion(keys[0], H(b"rlog/passkey/v1\n" + message), receipt["signature"])
        return keys[0]
    role = {**dict.fromkeys(DECISIONS, "approver"), "rlog-identity": "identity"}.get(shape, "agent")
    keys = [key for key in keys if not passkey(key)]
    keys = [key for key in keys if key.get("rlog_role", "agent") == role and signs(base64url(key["x"]), signature, message)]
    require(keys)
    return keys[0]


def check_element(trust, keys, element):
    key, commitment = signer(keys, element["receipt"]), commitment_of(element["receipt"])
    logged = check_proof(trust, element["proof"], b"\1" + key_hash(key) + commitment, element.get("earlier"))
    require(logged.index < trust.seals.get(logged.origin, 2**62))
    grants, ends = key.get("rlog_grants", []), key.get("rlog_ends", [])
    require(not grants or any(grant["origin"] == logged.origin and grant["index"] < logged.index for grant in grants))
    require(all(end["origin"] != logged.origin or logged.index < end["index"] for end in ends))
    late = [end for end in ends if "compromised" in end and logged.existed_by >= seconds(end["compromised"])]
    for end in late:
        may_precede = end["origin"] == logged.origin or "witnessed" not in end or logged.date <= seconds(end["witnessed"])
        require(logged.may_be_older or logged.date < seconds(end["compromised"]) or (end.get("by_member") and may_precede))
    require(not late, Unproven)
    return Element(element["receipt"], key, commitment, logged)


def follow_grant(trust, keys, element):
    """Adds the granted key to keys, even if the grant is then unproven."""
    grant = element["receipt"]
    carried = {"x": grant["signature"]["public_key"], "rlog_role": "identity", "member": grant["member"]}
    identity = next((key for key in keys if key_text(key) == carried["x"]), carried)
    signer([identity], grant)
    top, _, note = element["proof"].partition("\n\n")
    require(grant["act"] == "grant" and grant["member"] == identity["member"] and grant["log"] == note.partition("\n")[0])
    key, consent = grant["key"], grant["countersignature"]
    require(key.get("rlog_role") in ("agent", "approver") and key_text(key) != identity["x"] and not {"rlog_grants", "rlog_ends"} & set(key))
    terms = "rlog/grant/v1", grant["log"], grant["member"], key["rlog_role"], key_hash(identity).hex(), key_hash(key).hex(), ""
    if passkey(key):
        require(key["rlog_role"] == "approver")
        check_assertion(key, H("\n".join(terms).encode()), consent)
    else:
        require(signs(base64url(key["x"]), base64url(consent["sig"]), "\n".join(terms).encode()))
    if identity is not carried:
        place = {"origin": grant["log"], "index": int(re.search(r"(?m)^index (\d+)$", top)[1])}
        known = next((other for other in keys if key_text(other) == key_text(key)), None)
        require(key_text(key) not in trust.admin_keys.values())
        require(not known or (known["member"], known.get("rlog_role", "agent")) == (grant["member"], key["rlog_role"]))
        if not known:
            keys.append({**key, "member": grant["member"], "rlog_grants": [place]})
        elif known.get("rlog_grants"):
            known["rlog_grants"] = known["rlog_grants"] + [place]
    check_element(trust, [identity], element)


def clear_field(fields, name):
    if name in fields:
        value = fields[name]
        return None if isinstance(value, (dict, list)) else value if isinstance(value, str) else JCS(value).decode()
    outer, dot, rest = name.partition(".")
    return clear_field(fields[outer], rest) if dot and isinstance(fields.get(outer), dict) else None


def check_statement(trust, stated, present, proven):
    """Reads a receipt's fields as the shapes do that sign all but the signature."""
    statement = stated.receipt
    listed, attached = (set(map(bytes.fromhex, statement.get(name, []))) for name in ("commitments", "attached"))
    require(statement["member"] == stated.key["member"] and listed | attached <= set(present))
    sizes, dated = {}, True
    for note in statement["heads"]:
        policy, origin = trust.policy(note), note.partition("\n")[0]
        if any(log.name == origin for log in policy.logs):
            size = policy.open(note).size
            if policy.existed_by(note) or trust.past_date(note, size - 1):
                sizes[origin] = size
                continue
        dated = False
    require(sizes.get(stated.logged.origin, 0) <= stated.logged.index)
    covered = [e for e in proven if e.key["member"] == statement["member"] and e.logged.index < sizes.get(e.logged.origin, 0)]
    call = lambda e: e.receipt.get("call_id") if "recorder" in e.receipt else None
    named = [e for e in covered if clear_field(e.receipt, statement["field"]) == statement["value"]]
    belongs = {e.commitment for e in covered if e in named or (call(e) and call(e) in map(call, named))}
    require(belongs <= listed)
    require(dated and len(proven) == len(present), Unproven)
    require(belongs == listed)
    require(set(present) == listed | attached, Unproven)


def shows_fork(policy, evidence):
    try:
        smaller, larger = (policy.open(evidence[name], cosigned=False) for name in ("smaller", "larger"))
    except Fails:
        return False
    if smaller.origin != larger.origin:
        return False
    if smaller.size == larger.size:
        return smaller.root != larger.root
    prefix, path = bytes.fromhex(evidence.get("prefix_root", "")), [bytes.fromhex(node) for node in evidence.get("path", [])]
    return extends(larger, smaller.size, prefix, path) and smaller.root != prefix


def check_file(trust, text):
    if text.startswith("c2sp.org/tlog-proof@"):
        return [check_proof(trust, text)]
    file = read_json(text)
    if file["format"] == "rlog/fork/v1":
        raise Fails() if shows_fork(trust.policy(file["smaller"]), file) else Unproven()
    require(file["format"] in ("rlog/proof/v1", "rlog/proof/v2", "rlog/proof/v3") and file["receipts"])
    doubts, keys = [], [dict(key) for key in trust.keys]

    def each(check, items):
        results = []
        for item in items:
            try:
                results.append(check(item))
            except Unproven:
                doubts.append(item)  # A later failure outweighs it.
        return results

    grants, statements = ([e for e in file["receipts"] if e["receipt"].get("type") == f"rlog.{kind}.v1"] for kind in ("identity", "statement"))
    others = [element for element in file["receipts"] if element not in grants + statements]
    each(lambda element: follow_grant(trust, keys, element), grants)
    proven, stated = (each(lambda element: check_element(trust, keys, element), part) for part in (others, statements))
    each(lambda statement: check_statement(trust, statement, [commitment_of(e["receipt"]) for e in others], proven), stated)
    require(others and not doubts, Unproven)
    return [element.logged for element in proven]


if __name__ == "__main__":
    pinned = Trust(Path(sys.argv[1]))
    for argument in sys.argv[2:]:
        try:
            print("holds", *(f"{logged.index}@{logged.date}" for logged in check_file(pinned, Path(argument).read_bytes().decode())))
        except (Fails, Unproven) as verdict:
            print(type(verdict).__name__.lower())
