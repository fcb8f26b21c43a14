// This moves files to the verifier and its answer to the page. The verdict and its words come from Go.
"use strict";
const byId = (id) => document.getElementById(id);
const settings = JSON.parse(byId("settings").textContent);
const title = document.title;
// The trust is this page's own, or a file that the reader chose. It never comes from a link.
const builtIn = settings.trust ? [new File([settings.trust], "the trust file built into this page")] : [];
const files = { proof: [], trust: builtIn };
const roles = new WeakMap();

// readModule undoes moduleElement in page.go.
function readModule() {
  const text = byId("module").textContent, bytes = new Uint8Array(Number(byId("module").dataset.size));
  const unsafe = [0, 0x0a, 0x0d, 0x1a, 0x3c];
  let bits = 0, count = 0, length = 0;
  const take = (septet) => {
    bits = (bits << 7) | septet;
    count += 7;
    if (count < 8) return;
    count -= 8;
    bytes[length++] = bits >> count;
  };
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code > 0x7f) take(unsafe[(code >> 7) - 1]);
    take(code & 0x7f);
  }
  return bytes;
}

async function compile() {
  const stream = new Blob([readModule()]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer().then(WebAssembly.compile);
}

// This is done while the person looks for the files. A failure shows at the first call.
const compiled = compile();
compiled.catch(() => {});
let worker, interrupt;

// call runs one of the verifier's functions. Only one call may be under way.
async function call(name, ...args) {
  const module = await compiled;
  worker ??= new Worker(URL.createObjectURL(new Blob([JSON.parse(byId("worker").textContent)], { type: "text/javascript" })));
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

// A blind proof and its receipt make one proof, in whichever order they are chosen.
function areHalves(blind, receipts) {
  const allAre = (role, list) => list.length > 0 && list.every((file) => roles.get(file) === role);
  return allAre("blind", blind) && allAre("receipts", receipts);
}

// place puts each file where its content says that it belongs. Only the trust file's own slot can
// replace a trust file, or a "proof" could bring its own.
async function place(given, slot) {
  const placed = { proof: [], trust: [] };
  for (const file of given) {
    const role = (await call("role", file)) || slot;
    roles.set(file, role);
    const vacant = !placed.trust.length && (slot === "trust" || !files.trust.length);
    placed[role === "trust" && vacant ? "trust" : "proof"].push(file);
  }
  if (areHalves(files.proof, placed.proof) || areHalves(placed.proof, files.proof)) placed.proof.unshift(...files.proof);
  for (const role in placed) if (placed[role].length) files[role] = placed[role];
}

const visible = (name) => name.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, "\ufffd");

function showFiles() {
  for (const slot in files) {
    const filled = files[slot].length > 0;
    byId(slot + "-slot").classList.toggle("filled", filled);
    byId(slot + "-name").textContent = files[slot].map((file) => visible(file.name)).join(", ");
    byId(slot + "-remove").hidden = !filled || files[slot] === builtIn;
  }
}

function show(html, status) {
  byId("result").innerHTML = html;
  byId("status").textContent = status;
  const verdict = document.querySelector(".verdict");
  document.title = verdict ? byId("headline").textContent : title;
  return verdict;
}

// A link's page may not last, so its reader can keep the proof.
async function offerToSave() {
  const link = files.proof[0]?.link, save = byId("save");
  const proof = link ? await call("unpack", link) : "";
  URL.revokeObjectURL(save.href);
  save.href = URL.createObjectURL(new Blob([proof], { type: "application/json" }));
  return proof !== "";
}

function nextStep() {
  if (files.proof.length && !files.trust.length) return "Now choose the trust file. The proof is checked once you have.";
  return files.trust.length && !files.proof.length ? "Now choose the proof." : "";
}

// Changes run in turn, and only the latest may show a result.
let queue = Promise.resolve(), latest = 0;

function change(update) {
  const turn = ++latest;
  show("", "Checking…");
  byId("save").hidden = true;
  byId("result").setAttribute("aria-busy", "true");
  interrupt?.();
  queue = queue.then(async () => {
    let html = "", saveable = false;
    try {
      await update();
      showFiles();
      saveable = await offerToSave();
      const booking = settings.complete ? { field: "", value: "" } : null;
      if (turn === latest && files.trust.length) html = await call("check", files.proof, files.trust[0], booking);
    } catch {
      html = byId("failure").innerHTML;
    }
    if (turn !== latest) return;
    const verdict = show(html, html ? "" : nextStep());
    byId("save").hidden = !saveable || verdict?.dataset.verdict === "cannot-run";
    byId("result").setAttribute("aria-busy", "false");
    // While a slot is empty, the person is not done with the slots.
    if (files.proof.length && files.trust.length) verdict?.focus({ preventScroll: !byId("chooser").open });
    else if (verdict) byId("announcement").textContent = verdict.textContent;
  });
  byId("announcement").textContent = "";
}

function give(list, slot) {
  const given = [...list];
  if (!given.length) return;
  byId("chooser").open = true;
  change(() => place(given, slot));
}

// followLink checks the proof in the address's fragment, which the browser has sent to no server.
function followLink() {
  const link = location.hash.slice(1);
  const needsNothing = link !== "" && files.trust.length > 0;
  document.body.classList.toggle("linked", needsNothing);
  byId("chooser").open = !needsNothing;
  change(() => (files.proof = link ? [{ name: "the proof in this link", link }] : []));
}

addEventListener("hashchange", followLink);
if (location.hash || builtIn.length) followLink();

// A jump within the page must leave the fragment alone, since the proof may be in it.
byId("result").addEventListener("click", (event) => {
  const anchor = event.target.closest('a[href^="#"]');
  if (!anchor) return;
  event.preventDefault();
  const target = byId(anchor.hash.slice(1));
  target.scrollIntoView();
  target.focus();
});

for (const slot in files) {
  byId(slot).addEventListener("change", ({ target }) => {
    give(target.files, slot);
    target.value = ""; // The same file can then be chosen again.
  });
  byId(slot + "-remove").addEventListener("click", () => {
    byId(slot).focus();
    change(() => (files[slot] = slot === "trust" ? builtIn : []));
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
