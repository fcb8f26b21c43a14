package e2e

import (
	"strings"
	"testing"

	"rlog/internal/testkit"
)

// approvedRefund has a refund held by the real proxy, approved with the named key, and made.
func (w *world) approvedRefund(booking, approver string) {
	w.t.Helper()
	policy := "permit (principal, action, resource);\n@hold\n" +
		"forbid (principal, action, resource == Tool::\"refund\");\n"
	call := `{"id":1,"jsonrpc":"2.0","method":"tools/call","params":{"name":"refund","arguments":{"booking_id":"` +
		booking + `"}}}` + "\n"
	proxy := []string{
		"proxy", "--key", w.write("agent.key", testkit.Key("contoso").JWK()), "--state", "state", "--clear",
		"booking_id",
		"--policy", w.write("p.cedar", []byte(policy)), "--approver-key", publicKey(approver),
		"--", "sh", "-c", `while read -r line; do echo "${line%%,*},\"result\":{}}"; done`,
	}
	w.withStdin([]byte(call)).rlog(0, proxy...).prints("is held")
	held := strings.Fields(w.rlog(0, "approve", "--state", "state").Stdout)[0]
	w.rlog(0, "approve", "--state", "state", "--key", w.write("approver.key", testkit.Key(approver).JWK()), "--yes",
		held)
	w.withStdin([]byte(call)).rlog(0, proxy...).omits("is held")
}

func TestAProofBringsItsCallsApprovalAndNoOther(t *testing.T) {
	w := newWorld(t)
	w.initLog("log", w.witnesses(1)...)
	w.member("log", "contoso")
	w.member("log", "rival")
	w.rlog(0, "key", "add", "--log", "log", "--member", "contoso", "--role", "approver", publicKey("boss"))
	w.rlog(0, "key", "add", "--log", "log", "--member", "rival", "--role", "approver", publicKey("stranger"))
	w.approvedRefund("BK-1", "boss")
	w.approvedRefund("BK-2", "stranger")
	w.rlog(0, "add", "--log", "log", "--keep", "state")
	w.rlog(0, "trust", "--log", "log", "--out", "trust")
	url := w.serve("rlog", "--log", "log").URL

	for _, source := range [][]string{{"--log", "log"}, {"--log", "log", "state"}, {"--log", url, "state"}} {
		w.rlog(0, append([]string{"prove", "--where", "booking_id=BK-1", "--out", "p.json"}, source...)...)
		w.rlog(0, "verify", "--trust", "trust", "p.json").prints("5 receipts", "human.approval.v1", "agent.action.v1").
			omits(publicKey("stranger"))
	}
	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=BK-1", "--out", "p.json", "state/receipts.jsonl").
		prints("is left out")
	w.rlog(3, "verify", "--trust", "trust", "p.json").prints("approval-not-bound")

	w.rlog(0, "prove", "--log", "log", "--where", "booking_id=BK-2", "--out", "p.json")
	w.rlog(1, "verify", "--trust", "trust", "p.json").prints("foreign-approver")
	w.rlog(1, "audit", "--log", "log", "--trust", "trust", "state").prints("foreign-approver")
	w.rlog(2, "trust", "--log", "log", "--out", "trust", "--update", "--delegate", "contoso=rivla").
		says("contoso, rival")
	w.rlog(0, "trust", "--log", "log", "--out", "trust", "--update", "--delegate", "contoso=rival")
	w.rlog(0, "trust", "--log", "log", "--out", "trust", "--update").
		prints("approvers of rival may approve for contoso")
	w.rlog(0, "verify", "--trust", "trust", "p.json")
	w.rlog(0, "audit", "--log", "log", "--trust", "trust", "state")
}
