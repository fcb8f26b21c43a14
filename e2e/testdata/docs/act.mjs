// Prints the agent's receipt for the action in approval.json, as docs/approvals.md describes it.
import { createHash, createPrivateKey, sign } from "node:crypto";
import { readFileSync } from "node:fs";

const sorted = (_, value) => (value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value);
const canonical = (value) => Buffer.from(JSON.stringify(value, sorted));
const [approval, jwk] = ["approval.json", "agent.key"].map((path) => JSON.parse(readFileSync(path, "utf8")));
const action = {
  type: "agent.action.v1", agent_id: "refund-bot", run_id: "run-1", outcome: "executed", executed_at: new Date().toISOString(),
  action: approval.action, action_digest: approval.action_digest,
  parent_approval_ref: "sha256:" + createHash("sha256").update(canonical(approval)).digest("hex"),
};
const sig = sign(null, canonical(action), createPrivateKey({ key: jwk, format: "jwk" })).toString("base64url");
console.log(JSON.stringify({ ...action, signature: { alg: "EdDSA", key_id: jwk.kid ?? jwk.x, sig } }));
