// SPDX-License-Identifier: Apache-2.0
// Receipts for tool calls, from `rlog record`. The types and options are in rlog.d.mts.
//
//   const book = recorded("book_flight", async ({ to }) => airline.book(to));
import { connect } from "node:net";

// The recorder answers at once, or says every few seconds that a call still waits.
const silenceMs = 30_000;
const maxBytes = 64 * 1024 * 1024;
// The connections that no call is using, by address.
const idle = new Map();

export class RecorderError extends Error {
  name = "RecorderError";
}

export class Refused extends RecorderError {
  name = "Refused";

  constructor(answer) {
    super(`rlog: ${answer.message}`);
    this.decision = answer.decision;
    this.hold = answer.hold;
    this.rejected = answer.rejected ?? false;
  }
}

export function recorded(name, tool, options = {}) {
  // Frameworks look at what a streaming tool returns before they await it.
  if (tool[Symbol.toStringTag] === "AsyncGeneratorFunction") {
    return async function* (...parameters) {
      const end = await start(name, parameters, options);
      yield* stream(() => tool.apply(this, parameters), end);
    };
  }
  return async function (...parameters) {
    let end;
    try {
      end = await start(name, parameters, options);
    } catch (error) {
      // The OpenAI Agents SDK hides an error's words from the model, and tells it to try again.
      if (error instanceof Refused && parameters[2]?.toolCall?.type === "function_call") return error.message;
      throw error;
    }
    let result;
    try {
      result = await tool.apply(this, parameters);
    } catch (error) {
      await end(...failure(error));
      throw error;
    }
    if (typeof result?.[Symbol.asyncIterator] === "function") {
      // Its work may not have begun, and only whoever reads it will know how it ends.
      await end("unknown");
    } else {
      await end("ok", result);
    }
    return result;
  };
}

// The last value that a tool yields is its result.
async function* stream(open, end) {
  let ending = ["unknown"];
  try {
    let last;
    for await (last of open()) yield last;
    ending = ["ok", last];
  } catch (error) {
    ending = failure(error);
    throw error;
  } finally {
    await end(...ending);
  }
}

function failure(error) {
  const cutOff = error?.name === "AbortError" || error?.name === "TimeoutError";
  return [cutOff ? "unknown" : "error", { error: String(error?.message ?? error) }];
}

// Asks the recorder, and returns the function that reports the call's end.
async function start(tool, parameters, options) {
  const { server, conversation, args = firstObject } = options;
  // The Vercel AI SDK and the OpenAI Agents SDK pass their signals so.
  const signal = parameters[1]?.abortSignal ?? parameters[2]?.signal;
  let answer;
  try {
    const call = {
      tool,
      args: args(...parameters),
      server,
      conversation: typeof conversation === "function" ? conversation(...parameters) : conversation,
      wait: true,
    };
    answer = await post("/v1/calls", call, options, signal);
  } catch (cause) {
    signal?.throwIfAborted();
    throw new RecorderError(`rlog: ${tool} did not run: ${cause.message}`, { cause });
  }
  if (answer?.decision === "deny" || answer?.decision === "hold") throw new Refused(answer);
  if (answer?.decision !== "allow") throw new RecorderError(`rlog: ${tool} did not run: the answer is no recorder's`);

  const path = `/v1/calls/${answer.call_id}/result`;
  return async (outcome, result) => {
    // The tool has run, and an error about its receipt would invite the caller to run it again.
    try {
      await post(path, { outcome, result }, options);
    } catch (error) {
      process.emitWarning(`rlog: the result of ${tool} has no receipt: ${error.message}`);
      await post(path, { outcome }, options).catch(() => {});
    }
  };
}

function firstObject(...parameters) {
  const [first] = parameters;
  return first !== null && typeof first === "object" && !Array.isArray(first) ? first : { args: parameters };
}

// JSON.stringify would refuse or empty these.
function plain(_, value) {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

async function post(path, message, options, signal) {
  signal?.throwIfAborted();
  const address = options.address || process.env.RLOG_RECORDER || "http://127.0.0.1:4318";
  const token = (options.token || process.env.RLOG_RECORDER_TOKEN || "").trim();
  if (!/^[!-~]+$/.test(token)) {
    throw new Error("set RLOG_RECORDER_TOKEN to what .token in the recorder's state directory holds");
  }
  const body = JSON.stringify(message, plain);
  const size = Buffer.byteLength(body);
  if (size > maxBytes) throw new Error("it is larger than the limit of 64 MiB");
  const request =
    `POST ${path} HTTP/1.0\r\nHost: localhost\r\nConnection: keep-alive\r\nAuthorization: Bearer ${token}\r\n` +
    `Content-Type: application/json\r\nContent-Length: ${size}\r\n\r\n${body}`;

  if (!idle.has(address)) idle.set(address, []);
  const kept = idle.get(address);
  for (;;) {
    const reused = kept.length > 0;
    const connection = kept.pop() ?? new Connection(address);
    try {
      const { status, answer, reusable } = await connection.exchange(request, options.onWait, signal);
      if (reusable) kept.push(connection);
      if (status < 300 && !answer?.detail) return answer;
      throw new Error(answer?.detail ?? `the recorder answered ${status}`);
    } catch (error) {
      // The recorder may have closed a connection that was kept.
      if (!reused || !error.unanswered) throw error;
    }
  }
}

// A Connection speaks HTTP/1.0, whose answers end at a length or with the connection. node:http would cost a
// call more than its two signatures do.
class Connection {
  #socket;
  #call;

  constructor(address) {
    if (address.startsWith("unix:")) {
      this.#socket = connect(address.slice("unix:".length));
    } else {
      const { hostname, port } = new URL(address);
      this.#socket = connect({ host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || 80), noDelay: true });
    }
    const lost = (why) => {
      const error = new Error(`no recorder at ${address} (${why}); start rlog record`);
      this.#fail(Object.assign(error, { unanswered: !this.#call?.status }));
    };
    this.#socket.setEncoding("latin1").setTimeout(silenceMs);
    this.#socket.on("data", (text) => this.#read(text));
    this.#socket.on("error", (error) => lost(error.message));
    this.#socket.on("timeout", () => this.#fail(new Error(`the recorder at ${address} does not answer`)));
    this.#socket.on("close", () => {
      const isWhole = this.#call?.left === Infinity && this.#call.answer && !this.#call.answer.waiting;
      if (isWhole) this.#finish(false);
      else lost("it closed the connection");
    });
  }

  async exchange(request, onWait, signal) {
    const abort = () => this.#fail(signal.reason);
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#call = { resolve, reject, onWait, text: "" };
        this.#socket.ref().write(request, "utf8", (error) => error && this.#socket.emit("error", error));
      });
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  #read(text) {
    try {
      const call = this.#call;
      call.text += text;
      if (!call.status && !this.#readHead(call)) return;
      for (let end; (end = call.text.indexOf("\n") + 1); call.text = call.text.slice(end)) {
        call.left -= end;
        call.answer = JSON.parse(Buffer.from(call.text.slice(0, end), "latin1").toString());
        if (call.answer.waiting) call.onWait?.(call.answer.message);
      }
      if (call.left === 0) this.#finish(true);
    } catch (error) {
      this.#fail(error);
    }
  }

  #readHead(call) {
    const end = call.text.indexOf("\r\n\r\n");
    if (end < 0) return false;
    const head = call.text.slice(0, end);
    call.text = call.text.slice(end + 4);
    call.status = Number(head.split(" ", 2)[1]);
    call.left = call.status === 204 ? 0 : Number(/^content-length: (\d+)/im.exec(head)?.[1] ?? Infinity);
    return true;
  }

  #finish(reusable) {
    const { resolve, status, answer } = this.#call;
    this.#call = undefined;
    this.#socket.unref();
    resolve({ status, answer, reusable });
  }

  #fail(error) {
    this.#call?.reject(error);
    this.#call = undefined;
    this.#socket.destroy();
  }
}
