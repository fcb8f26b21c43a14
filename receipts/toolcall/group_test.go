package toolcall_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/shapes"
	"rlog/receipts/toolcall"
)

func made(shape shapes.Shape, second int64, fields string, args ...any) toolcall.Receipt {
	signed := testkit.Must(receipts.ParseObject(fmt.Appendf(nil, "{"+fields+"}", args...)))
	return toolcall.Receipt{Shape: shape, Time: time.Unix(second, 0), Signed: signed}
}

func recorded(second int64, id, phase, more string) toolcall.Receipt {
	return made(shapes.Lesson18, second,
		`"recorder":"rlog/call/v1","tool_name":"refund","call_id":%q,"phase":%q%s`, id, phase, more)
}

func verdict(second int64, kind, person string) toolcall.Receipt {
	r := made(shapes.Approval, second, `"type":%q,"approver_id":%q,"action":{"committed_fields_root":"R"}`, kind,
		person)
	if kind == shapes.RejectionType {
		r.Shape = shapes.Rejection
	}
	r.Ref = "ref-" + person
	return r
}

func TestGroupTellsTheSameCallsInAnyOrder(t *testing.T) {
	const hold = `,"decision":"hold","committed_fields_root":"R"`
	const cites = `,"approval_ref":"ref-ada"`
	held := recorded(1, "A", "refusal", hold)
	approval := verdict(2, shapes.ApprovalType, "ada")
	try := func(second int64, id, outcome string) []toolcall.Receipt {
		return []toolcall.Receipt{
			recorded(second, id, "intent", hold+cites),
			recorded(second, id, "result", cites+`,"decision":"hold","outcome":"`+outcome+`"`),
		}
	}
	action := made(shapes.Action, 4, `"run_id":"C","parent_approval_ref":"ref-ada","outcome":"performed"`)
	foreign := recorded(2, "A", "result", `,"outcome":"ok"`)
	foreign.Member = "another"
	type list = []toolcall.Receipt
	for want, given := range map[string]list{
		"A unknown  1": {recorded(1, "A", "intent", "")},
		"A denied  1":  {recorded(1, "A", "refusal", `,"decision":"deny"`)},
		"A ok  3": {
			recorded(2, "A", "intent", ""), recorded(1, "A", "result", `,"outcome":"ok"`),
			recorded(3, "A", "result", `,"outcome":"unknown"`),
		},
		"A held  2":                  {held, recorded(2, "B", "refusal", hold)},
		"A approved ada 2":           {held, approval},
		"A rejected bob 2":           {held, verdict(2, shapes.RejectionType, "bob")},
		"A not_run ada 4":            slices.Concat(list{held, approval}, try(3, "B", "not_run")),
		"A error ada 7":              slices.Concat(list{held, approval, action}, try(3, "B", "not_run"), try(4, "C", "error")),
		"A ok  4":                    slices.Concat(list{held, verdict(2, shapes.ApprovalType, "eve")}, try(3, "B", "ok")),
		"A ok ada 4; C ok  2":        slices.Concat(list{held, approval}, try(3, "B", "ok"), try(4, "C", "ok")),
		" ok ada 2":                  {approval, action},
		"A unknown  1; A ok  1":      {recorded(1, "A", "intent", ""), foreign},
		" unstated  1;  unstated  1": {made(shapes.Agora, 1, `"type":"human.approval.v1"`), made(shapes.AGT, 2, "")},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for range 20 {
			random.Shuffle(len(given), func(i, j int) { given[i], given[j] = given[j], given[i] })
			var got []string
			for _, c := range toolcall.Group(given) {
				got = append(got, fmt.Sprint(c.ID, " ", c.Outcome, " ", c.Approver, " ", len(c.Steps)))
			}
			if strings.Join(got, "; ") != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
}

func TestEveryFormatNamesItsTool(t *testing.T) {
	for _, format := range samples.All {
		signed := testkit.Must(receipts.UnverifiedFields(format.Start("agent").Next()))
		call := toolcall.Group([]toolcall.Receipt{{Shape: format.Shape, Signed: signed}})[0]
		if call.Tool == "" || !call.Whole() || (call.Decision != "" && call.Decision != "allow") {
			t.Errorf("%s gives %+v", format.Shape, call)
		}
	}
}
