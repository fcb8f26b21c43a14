
// This follows Go's wasm_exec.js in a worker, so that a long check never freezes the page.
self.readStart = (file, most) => {
  try {
    return new Uint8Array(new FileReaderSync().readAsArrayBuffer(file.slice(0, most)));
  } catch {
    return null;
  }
};

let started;

async function start(module) {
  const go = new Go();
  go.run(await WebAssembly.instantiate(module, go.importObject));
}

// An answer that is no string means failure.
onmessage = async ({ data: { module, name, args } }) => {
  try {
    await (started ??= start(module));
    postMessage(rlog[name](...args));
  } catch {
    postMessage(null);
  }
};
