// Package receipts reads, checks and signs AI agents' receipts, one at a time. It touches neither
// disk nor network.
//
// [Read] splits a stream into items, and a [Checker] turns each item into a [Result]. A [Receipt]
// exists only once its signature has been verified, so content that nobody signed is awkward to reach
// by accident. A [Signer] makes receipts.
//
// Three packages build on this one:
//
//   - chain judges how receipts follow one another, and actions against their approvals.
//   - committed hides a call's values behind salted hashes, and opens them again.
//   - keyfile reads keys in the forms that other programs write.
//
// It builds on these:
//
//   - internal/format has the table of formats, with a file for each.
//   - internal/batch verifies signatures.
//   - rawjson takes JSON apart, shapes names the signing rules, and findings says what is wrong.
package receipts
