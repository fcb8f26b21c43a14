/** A file's text or bytes, as it was written. */
export type Content = string | Blob | ArrayBuffer | ArrayBufferView;

export type Options = {
  /** The trust file. It must be your own copy, and never one that came with the proof. */
  trust: Content;
  /** Pass only a proof that shows all of this booking or, for true, all of the booking that it names. */
  complete?: boolean | { field: string; value: string };
} & ({ proof: Content | Content[] } | { /** A link from `rlog prove --link`, or its fragment. */ link: string | URL });

export interface Result {
  /** True only for the verdict "holds". */
  verified: boolean;
  /** As `rlog verify`, which exits with 0, 1, 2 and 3 for these. */
  verdict: "holds" | "fails" | "cannot-run" | "unproven";
  /** The verdict in a customer's words. */
  headline: string;
  meaning: string;
  problems: { code: string; text: string; advice: string }[];
  /** The bookings of which the proof shows all receipts, on their organisation's signed word. */
  complete: { member: string; field: string; value: string; receipts: number; as_of: string }[];
  /** In the order made. Empty if anything in the proof is at fault. */
  calls: Call[];
  not_proved: string[];
  /** Of the trust file. */
  fingerprint?: string;
  /** What the proof page shows, for a page or frame that has style.css. All text in it is escaped. */
  html: string;
}

export interface Call {
  tool: string;
  outcome:
    | "ok" | "error" | "unknown" | "not_run" | "started" | "input_required"
    | "denied" | "held" | "approved" | "rejected" | "unstated";
  /** Who approved or rejected it. */
  approver?: string;
  /** By its signer's clock. */
  time?: string;
  /** As `proven` in `rlog verify --json`. */
  receipts: { commitment: string; index?: number; receipt: { member?: string; signed: Record<string, unknown> } }[];
}

/** Checks a proof, with no network. A bad proof gives a result; only a wrong call or a failure to start throws. */
export function verify(options: Options): Promise<Result>;

/** Starts the verifier ahead of the first check, or from somewhere else than beside this module. */
export function load(wasm?: URL | string | BufferSource): Promise<void>;
