// SPDX-License-Identifier: Apache-2.0

export interface Options {
  /** The recorder's `http://HOST:PORT` or `unix:PATH`. By default `RLOG_RECORDER`, or else `http://127.0.0.1:4318`. */
  address?: string;
  /** What `.token` in the recorder's state directory holds. By default `RLOG_RECORDER_TOKEN`. */
  token?: string;
  /** Names the system behind the tool. */
  server?: string;
  /** Names the conversation. A function is given the tool's parameters. */
  conversation?: string | ((...parameters: any[]) => string | undefined);
  /** Chooses what to record and decide on. By default the first parameter if it is an object, or else `{args: [...]}`. */
  args?: (...parameters: any[]) => unknown;
  /** Told every few seconds while the recorder keeps a held call open. */
  onWait?: (message: string) => void;
}

/** The tool did not run, because the recorder could not be asked or could not store the call. */
export class RecorderError extends Error {}

/**
 * The tool did not run, because of the policy or a person. The message is for the model to read, so inside the
 * OpenAI Agents SDK it is returned and not thrown.
 */
export class Refused extends RecorderError {
  readonly decision: "deny" | "hold";
  /** Names a held call to `rlog approve`. */
  readonly hold?: string;
  /** Whether a person denied the call. */
  readonly rejected: boolean;
}

/** Returns the tool with receipts. It runs only once the recorder has allowed the call and stored its intent. */
export function recorded<Result, Input = void, Rest extends unknown[] = []>(
  name: string,
  tool: (input: Input, ...rest: Rest) => Result,
  options?: Options,
): (input: Input, ...rest: Rest) => Result extends AsyncGenerator<unknown> ? Result : Promise<Awaited<Result>>;
