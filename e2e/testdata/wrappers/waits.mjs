// Makes two held calls at once, and prints what becomes of each.
import { recorded, Refused } from "./rlog.mjs";

const refund = recorded("refund", ({ amount }) => `refunded ${amount}`, { onWait: console.log });
const tell = (error) => `${error instanceof Refused && error.rejected}: ${error.message}`;
console.log(await Promise.all([501n, 601].map((amount) => refund({ amount }).catch(tell))));
