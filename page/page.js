// This moves files to the verifier and its answer to the page. The verdict and its words come from Go.
"use strict";
const byId = (id) => document.getElementById(id);
const parts = JSON.parse(byId("parts").textContent);
const title = document.title;
const files = { proof: [], trust: [] };

async function compile() {
  const text = atob(parts.module), packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer().then(WebAssembly.compile);
}

// This is done while the person looks for the files. A failure shows at the first call.
const compiled = compile();
compiled.catch(() => {});
let worker, interrupt;

// call runs one of the verifier's functions. Only one call may be under way.
async function call(name, ...args) {
  const module = await compiled;
  worker ??= new Worker(URL.createObjectURL(new Blob([parts.worker], { type: "text/javascript" })));
  const answer = await new Promise((resolve) => {
    worker.onmessage = (event) => resolve(event.data);
    worker.onerror = () => resolve(null);
    interrupt = name === "check" ? worker.onerror : null;
    worker.postMessage({ module, name, args });
  });
  interrupt = null;
  if (typeof answer === "string") return answer;
  worker.terminate();
  worker = null;
  throw new Error("the verifier has stopped");
}

// place puts each file where its content says that it belongs. Only the trust file's own slot can
// replace a trust file, or a "proof" could bring its own.
async function place(given, slot) {
  const placed = { proof: [], trust: [] };
  for (const file of given) {
    const role = (await call("role", file)) || slot;
    const vacant = !placed.trust.length && (slot === "trust" || !files.trust.length);
    placed[role === "trust" && vacant ? "trust" : "proof"].push(file);
  }
  for (const role in placed) if (placed[role].length) files[role] = placed[role];
}

const visible = (name) => name.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, "\ufffd");

function showFiles() {
  for (const slot in files) {
    const filled = files[slot].length > 0;
    byId(slot + "-slot").classList.toggle("filled", filled);
    byId(slot + "-name").textContent = files[slot].map((file) => visible(file.name)).join(", ");
    byId(slot + "-remove").hidden = !filled;
  }
}

function show(html, status) {
  byId("result").innerHTML = html;
  byId("status").textContent = status;
  const verdict = document.querySelector(".verdict");
  document.title = verdict ? byId("headline").textContent : title;
  return verdict;
}

// Changes run in turn, and only the latest may show a result.
let queue = Promise.resolve(), latest = 0;

function change(update) {
  const turn = ++latest;
  show("", "Checking…");
  byId("result").setAttribute("aria-busy", "true");
  interrupt?.();
  queue = queue.then(async () => {
    let html;
    try {
      await update();
      showFiles();
      if (turn === latest) html = await call("check", files.proof, files.trust[0] ?? null);
    } catch {
      html = byId("failure").innerHTML;
    }
    if (turn !== latest) return;
    const verdict = show(html, !html && files.trust.length ? "Now choose the proof." : "");
    byId("result").setAttribute("aria-busy", "false");
    // While a slot is empty, the person is not done with the slots.
    if (files.proof.length && files.trust.length) verdict?.focus();
    else if (verdict) byId("announcement").textContent = verdict.textContent;
  });
  byId("announcement").textContent = "";
}

function give(list, slot) {
  const given = [...list];
  if (given.length) change(() => place(given, slot));
}

for (const slot in files) {
  byId(slot).addEventListener("change", ({ target }) => {
    give(target.files, slot);
    target.value = ""; // The same file can then be chosen again.
  });
  byId(slot + "-remove").addEventListener("click", () => {
    byId(slot).focus();
    change(() => (files[slot] = []));
  });
}

for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    const slot = event.target.closest?.("#trust-slot") ? "trust" : "proof";
    for (const other in files) byId(other + "-slot").classList.toggle("over", type === "dragover" && other === slot);
    if (type === "drop") give(event.dataTransfer.files, slot);
  });
}
