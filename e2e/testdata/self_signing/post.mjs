// Signs one receipt by the rules in docs/other-languages.md, and posts it.
import { createHash, createPrivateKey, randomBytes, sign } from "node:crypto";
import * as fs from "node:fs";

const canonical = (value) =>
  Array.isArray(value) ? `[${value.map(canonical)}]`
  : value && typeof value === "object"
    ? `{${Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`)}}`
    : JSON.stringify(value);

const digest = (text) => "sha256:" + createHash("sha256").update(text).digest("hex");

function append(path, line) {
  const file = fs.openSync(path, "a", 0o600);
  fs.appendFileSync(file, line + "\n");
  fs.fsyncSync(file);
  fs.closeSync(file);
}

function commit(value) {
  const salted = canonical({ salt: randomBytes(32).toString("base64url"), value });
  append(".salted-values", salted);
  return digest(salted);
}

const jwk = JSON.parse(fs.readFileSync("agent.key", "utf8"));
const key = createPrivateKey({ key: jwk, format: "jwk" });
const path = "receipts.jsonl";
const chain = fs.existsSync(path) ? fs.readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
const receipt = {
  type: "agent.tool_call.v1", agent_id: "travel-bot", policy_id: "none",
  tool_name: "book_flight", booking_id: "BK-1234",
  tool_args_hash: commit({ to: "Zürich" }), result_hash: commit({ status: "confirmed" }),
  timestamp: new Date().toISOString().slice(0, 19) + "Z",
  sequence: chain.length, previous_receipt_hash: chain.length ? digest(chain.at(-1)) : null,
};
const sig = sign(null, Buffer.from(canonical(receipt)), key).toString("base64url");
const line = canonical({ ...receipt, signature: { alg: "EdDSA", public_key: jwk.x, sig } });
append(path, line);

const reply = await fetch(process.env.RLOG_LOG + "/v1/receipts", {
  method: "POST", body: line, redirect: "error",
  headers: { "Content-Type": "application/json", Authorization: "Bearer " + process.env.RLOG_TOKEN },
});
if (!reply.ok) throw new Error(await reply.text());
console.log((await reply.json()).results[0].index);
