// A form with data-challenge is sent only once a passkey has answered what the console asks of it there.
const decode = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));

async function create(asked) {
  const made = await navigator.credentials.create({publicKey: {
    rp: {id: asked.rp_id, name: "rlog console"},
    user: {id: crypto.getRandomValues(new Uint8Array(16)), name: asked.name, displayName: asked.name},
    challenge: decode(asked.challenge),
    pubKeyCredParams: [-7, -8, -257].map((alg) => ({type: "public-key", alg})),
    authenticatorSelection: {residentKey: "required", requireResidentKey: true, userVerification: "required"},
  }});
  return {credential: made.rawId, public_key: made.response.getPublicKey()};
}

async function sign(asked) {
  const {rawId, response} = await navigator.credentials.get({publicKey: {
    rpId: asked.rp_id,
    challenge: decode(asked.challenge),
    allowCredentials: asked.credential ? [{type: "public-key", id: decode(asked.credential)}] : [],
    userVerification: "required",
  }});
  return {
    credential: rawId,
    authenticator_data: response.authenticatorData,
    client_data_json: response.clientDataJSON,
    signature: response.signature,
  };
}

async function answer(form, button) {
  if (!window.PublicKeyCredential) throw new Error("This browser has no passkeys. Open the page in another.");
  const body = new URLSearchParams(new FormData(form));
  if (button?.name) body.set(button.name, button.value);
  const reply = await fetch(form.dataset.challenge, {method: "POST", body, headers: {Accept: "application/json"}});
  if (!reply.ok) throw new Error(await reply.text());
  const asked = await reply.json();
  const set = (name, value) => {
    const field = form.elements[name] ?? form.appendChild(document.createElement("input"));
    Object.assign(field, {type: "hidden", name, value});
  };
  set("ticket", asked.ticket);
  for (const [name, bytes] of Object.entries(await (asked.name ? create : sign)(asked))) set(name, encode(bytes));
  form.submit();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.challenge) return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  const alert = form.querySelector("[role=alert]");
  alert.textContent = "";
  form.ariaBusy = "true";
  try {
    await answer(form, event.submitter);
  } catch (error) {
    alert.textContent = {
      NotAllowedError: "The passkey was not used, and nothing was sent. Try again.",
      TypeError: "The console cannot be reached. Try again.",
    }[error.name] ?? error.message;
  }
  form.ariaBusy = "false";
});
