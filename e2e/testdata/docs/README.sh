# shellcheck shell=bash
need node
rlog record --wrapper typescript
cat >agent.js <<'END'
import("./rlog.mjs").then(({ recorded }) => recorded("book_flight", async () => "booked")({ to: "LIS" }));
END
next book_flight '1 call, verified'
