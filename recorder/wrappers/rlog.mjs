// SPDX-License-Identifier: Apache-2.0
// Receipts for tool calls, from `rlog record`. The types and options are in rlog.d.mts.
//
//   const book = recorded("book_flight", async ({ to }) => airline.book(to));
import { Agent, request } from "node:http";

// The recorder answers at once, or says every few seconds that a call still waits.
const silenceMs = 30_000;
const agent = new Agent({ keepAlive: true });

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
  const response = await send(path, JSON.stringify(message, plain), options, signal);
  let answer;
  let rest = "";
  for await (const text of response.setEncoding("utf8")) {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      answer = JSON.parse(line);
      if (answer.waiting) options.onWait?.(answer.message);
    }
  }
  if (response.statusCode >= 300 || answer?.detail) {
    throw new Error(answer?.detail ?? `the recorder answered ${response.statusCode}`);
  }
  return answer;
}

function send(path, body, options, signal) {
  const address = options.address || process.env.RLOG_RECORDER || "http://127.0.0.1:4318";
  const token = (options.token || process.env.RLOG_RECORDER_TOKEN)?.trim();
  if (!token) throw new Error("set RLOG_RECORDER_TOKEN to what .token in the recorder's state directory holds");
  const socketPath = address.startsWith("unix:") ? address.slice("unix:".length) : undefined;
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const settings = { method: "POST", path, headers, socketPath, agent, signal, timeout: silenceMs };
  return new Promise((resolve, reject) => {
    let answered = false;
    const sent = request(socketPath ? "http://localhost" : address, settings, (response) => {
      answered = true;
      resolve(response);
    });
    sent.on("timeout", () => sent.destroy(new Error("it does not answer")));
    sent.on("error", (error) => {
      // The recorder may have closed a connection that was kept.
      if (!answered && sent.reusedSocket && (error.code === "ECONNRESET" || error.code === "EPIPE")) {
        resolve(send(path, body, options, signal));
      } else {
        reject(new Error(`no recorder at ${address} (${error.message}); start rlog record`));
      }
    });
    sent.end(body);
  });
}
