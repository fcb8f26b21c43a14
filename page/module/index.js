// Checks rlog's proofs with the WebAssembly of the proof page. index.d.ts describes the interface.
import newGo from "./go.js";

async function readWasm(source) {
  if (typeof source !== "string" && !(source instanceof URL)) return source;
  // Bundlers look for imports, but leave alone one whose name they cannot see.
  const nodeFiles = "node:fs/promises";
  if (source.protocol === "file:") return (await import(/* webpackIgnore: true */ /* @vite-ignore */ nodeFiles)).readFile(source);
  const response = await fetch(source);
  if (!response.ok) throw new Error(`rlog-verify: ${source} answered ${response.status}`);
  return response.arrayBuffer();
}

// Go's timers must not keep Node running.
function backgroundTimeout(...args) {
  const timer = setTimeout(...args);
  timer.unref?.();
  return timer;
}

async function start(source) {
  const scope = { Array, Object, Date, Uint8Array, TextEncoder, TextDecoder, crypto, performance };
  scope.readStart = (file, most) => file.bytes.subarray(0, most);
  const go = newGo(scope, backgroundTimeout);
  const { instance } = await WebAssembly.instantiate(await readWasm(source), go.importObject);
  go.run(instance);
  return scope.rlog;
}

let started;

export async function load(wasm = new URL("./verifier.wasm", import.meta.url)) {
  started ??= start(wasm);
  try {
    await started;
  } catch (error) {
    started = undefined; // The next call tries again.
    throw error;
  }
}

async function fileOf(name, content) {
  let bytes;
  if (typeof content === "string") bytes = new TextEncoder().encode(content);
  else if (content instanceof Blob) bytes = new Uint8Array(await content.arrayBuffer());
  else if (content instanceof ArrayBuffer) bytes = new Uint8Array(content);
  else if (ArrayBuffer.isView(content)) bytes = new Uint8Array(content.buffer, content.byteOffset, content.byteLength);
  // JSON.parse loses what a signature covers, such as the digits of a large number.
  else throw new TypeError(`rlog-verify: give ${name} as its text or bytes, not parsed`);
  return { name, size: bytes.length, bytes };
}

function bookingOf(complete) {
  if (complete === undefined || complete === false) return null;
  if (complete === true) return { field: "", value: "" };
  if (complete?.field && typeof complete.field === "string" && typeof complete.value === "string") return complete;
  throw new TypeError("rlog-verify: complete is true, or a field and a value as strings");
}

export async function verify({ proof, link, trust, complete, ...unknown }) {
  // A mistyped option must not make the check weaker.
  for (const name in unknown) throw new TypeError(`rlog-verify: there is no option ${name}`);
  const proofs = Array.isArray(proof) ? proof : [proof];
  if ((proof === undefined) === (link === undefined) || !proofs.length) throw new TypeError("rlog-verify: give a proof or a link");
  const files = link === undefined ? await Promise.all(proofs.map((part) => fileOf("the proof", part))) : [{ link: String(link) }];
  const args = [files, await fileOf("the trust file", trust), bookingOf(complete)];
  await load();
  const rlog = await started;
  try {
    const result = JSON.parse(rlog.summarise(...args));
    return { verified: result.verdict === "holds", ...result };
  } catch (cause) {
    started = undefined;
    throw new Error("rlog-verify: the verifier has stopped, perhaps for want of memory", { cause });
  }
}
