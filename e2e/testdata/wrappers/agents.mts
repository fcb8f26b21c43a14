// Runs wrapped tools inside two agent frameworks, with scripted models, and prints what the models were told.
import * as openai from "@openai/agents-core";
import * as vercel from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";
import { recorded } from "./rlog.mjs";

const ran: string[] = [];
const script = [
  ["book", { to: "Zürich" }],
  ["book", { to: "nowhere" }],
  ["wipe", {}],
  ["refund", { amount: 500 }],
] as const;
const trip = z.object({ to: z.string() });
const money = z.object({ amount: z.number() });

function book(framework: string, to: string) {
  if (to === "nowhere") throw new Error("sold out");
  ran.push(framework);
  return { booking: { id: `BK-${framework}` } };
}

async function inVercel() {
  const tokens = { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0, text: 1, reasoning: 0 };
  const reply = { usage: { inputTokens: tokens, outputTokens: tokens }, warnings: [] };
  const turns = [...script, ["search", { to: "Oslo" }] as const];
  const model = new MockLanguageModelV3({
    doGenerate: async () => {
      const turn = turns.shift();
      if (!turn) return { ...reply, finishReason: { unified: "stop", raw: "" }, content: [{ type: "text", text: "done" }] };
      const call = { toolCallId: `call-${turns.length}`, toolName: turn[0], input: JSON.stringify(turn[1]) };
      return { ...reply, finishReason: { unified: "tool-calls", raw: "" }, content: [{ type: "tool-call", ...call }] };
    },
  });
  await vercel.generateText({
    model,
    prompt: "Book a trip.",
    stopWhen: vercel.stepCountIs(10),
    telemetry: { isEnabled: false },
    tools: {
      book: vercel.tool({
        inputSchema: trip,
        execute: recorded("book", async ({ to }) => book("vercel", to.trim())),
      }),
      wipe: vercel.tool({ inputSchema: z.object({}), execute: recorded("wipe", async () => ran.push("wipe")) }),
      refund: vercel.tool({ inputSchema: money, execute: recorded("refund", async () => ran.push("refund")) }),
      search: vercel.tool({
        inputSchema: trip,
        execute: recorded("search", async function* ({ to }) {
          yield "searching";
          yield `flights to ${to}`;
        }),
      }),
    },
  });
  return model.doGenerateCalls.at(-1)?.prompt;
}

async function inOpenAI() {
  openai.setTracingDisabled(true);
  openai.setTraceProcessors([]);
  const turns = [...script];
  let told: unknown;
  const model: openai.Model = {
    async getResponse(request) {
      told = request.input;
      const turn = turns.shift();
      const output: openai.AgentOutputItem = turn
        ? { type: "function_call", callId: `call-${turns.length}`, name: turn[0], arguments: JSON.stringify(turn[1]) }
        : { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: "done" }] };
      return { usage: new openai.Usage(), output: [output] };
    },
    getStreamedResponse() {
      throw new Error("the test does not stream");
    },
  };
  const tools = [
    openai.tool({
      name: "book",
      description: "Books a trip.",
      parameters: trip,
      execute: recorded("book", async ({ to }) => book("openai", to.trim()), { conversation: "chat-7" }),
    }),
    openai.tool({ name: "wipe", description: "", parameters: z.object({}), execute: recorded("wipe", () => ran.push("wipe")) }),
    openai.tool({ name: "refund", description: "", parameters: money, execute: recorded("refund", () => ran.push("refund")) }),
  ];
  await new openai.Runner({ tracingDisabled: true }).run(new openai.Agent({ name: "travel", model, tools }), "Book a trip.");
  return told;
}

// These are never called. They hold the wrapper to its types.
export const keepsTypes: (a: { n: number }) => Promise<string> = recorded("t", (a: { n: number }) => `${a.n}`);
export const needsNoInput = (): Promise<number> => recorded("t", () => 1)();
// @ts-expect-error: the schema gives the argument its type
vercel.tool({ inputSchema: trip, execute: recorded("t", async ({ to }) => to.toFixed()) });
// @ts-expect-error: and so it does here
openai.tool({ name: "t", description: "", parameters: trip, execute: recorded("t", async ({ to }) => to.toFixed()) });

console.log("vercel:", JSON.stringify(await inVercel()));
console.log("openai:", JSON.stringify(await inOpenAI()));
console.log("ran:", JSON.stringify(ran));
