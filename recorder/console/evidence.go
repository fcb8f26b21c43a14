package console

import (
	"context"
	"fmt"
	"slices"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/web/plain"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder/calls"
)

// A proof is what the log gives for some calls, checked as a customer would check it.
type proof struct {
	// file is nil unless every receipt is witnessed. problems then say why.
	file     []byte
	problems []*findings.Finding
	verifier proofs.Verifier
	report   *proofs.Report
}

func itemsOf(some []*calls.Call) (items []receipts.Item) {
	for _, call := range some {
		for _, r := range call.Receipts {
			items = append(items, receipts.Item{Place: r.Place, JSON: r.JSON})
		}
	}
	return items
}

// prove asks the log. The keys and witnesses that check its answer are those that it lists.
func (c *Console) prove(ctx context.Context, options client.ProveOptions) (p proof, err error) {
	err = c.withLog(ctx, func(ctx context.Context, log *client.Log) (err error) {
		p.verifier.Trust, err = log.ClaimedTrust(ctx)
		if err != nil {
			return err
		}
		p.verifier.Keys, err = p.verifier.Trust.Keyring()
		if err != nil {
			return err
		}
		made, err := log.Prove(ctx, options)
		if err != nil {
			return err
		}
		p.problems = made.Findings
		if len(made.Proofs) == 0 {
			return nil
		}
		p.file, err = made.File()
		p.report = p.verifier.Verify(proofs.BytesSource("the proof", p.file))
		return err
	})
	return p, err
}

// A fact answers one question about a call's receipts.
type fact struct {
	Tone         findings.Verdict
	Answer, Note string
}

type evidence struct{ Signed, Logged, Witnessed fact }

func notKnown(why string) fact { return fact{findings.Unproven, "Not known", why} }

func (c *Console) evidenceOf(v *visit, call *calls.Call) evidence {
	items := itemsOf([]*calls.Call{call})
	if c.options.Log == nil {
		unasked := notKnown("The console was started without a log.")
		return evidence{signedAsCarried(items), unasked, unasked}
	}
	p, err := c.prove(v.Context(), client.ProveOptions{Items: slices.Values(items)})
	if err != nil {
		unanswered := notKnown("The log could not be asked: " + err.Error())
		return evidence{signedAsCarried(items), unanswered, notKnown("")}
	}
	e := evidence{Signed: signedBy(p.verifier.Keys, items), Logged: notKnown(""), Witnessed: notKnown("")}
	if e.Signed.Tone != receipts.Holds {
		return e
	}
	e.Logged = p.logged(len(items))
	e.Witnessed = p.witnessed()
	if e.Logged.Tone != receipts.Holds {
		e.Witnessed = fact{findings.Unproven, "Not yet", ""}
	}
	return e
}

func signedBy(keys *receipts.Keyring, items []receipts.Item) fact {
	var members []string
	for result := range (receipts.Checker{Keys: keys}).Check(slices.Values(items)) {
		if result.Finding != nil {
			return fact{result.Finding.Verdict, "No", result.String() + ": " + result.Finding.Message}
		}
		members = append(members, result.Member())
	}
	slices.Sort(members)
	return fact{receipts.Holds, "Yes", "With keys that the log lists for " + plain.List(slices.Compact(members)) + "."}
}

// signedAsCarried can show that a receipt was changed, but not who signed it.
func signedAsCarried(items []receipts.Item) fact {
	var carried []receipts.Key
	for _, item := range items {
		if key, found := receipts.CarriedKey(item.JSON); found {
			carried = append(carried, key)
		}
	}
	keys, err := receipts.NewKeyring(carried...)
	if err != nil {
		return notKnown(err.Error())
	}
	if signed := signedBy(keys, items); signed.Tone != receipts.Holds {
		return signed
	}
	return fact{findings.Unproven, "Yes, by an unconfirmed key",
		"The signatures fit the keys that the receipts carry. Only the log can say whose those are."}
}

func (p proof) logged(all int) fact {
	missing := 0
	for _, problem := range p.problems {
		switch problem.Code {
		case api.CodeNotLogged:
			missing++
		case proofs.CodeNotWitnessed:
		default:
			if p.file == nil {
				return fact{problem.Verdict, "Not shown", problem.Message}
			}
		}
	}
	if missing > 0 {
		return fact{findings.Unproven, "Not yet",
			fmt.Sprintf("The log lacks %s of its %s.", words.Number(missing), words.Count(all, "receipt"))}
	}
	if p.file == nil {
		return fact{findings.Unproven, "So the log says", "It can prove that once its witnesses have answered."}
	}
	return fact{
		receipts.Holds,
		"Yes",
		"The log has proved that it holds " + plain.Pick(all, "its receipt.", "each receipt."),
	}
}

func (p proof) witnessed() fact {
	if p.report == nil {
		return fact{findings.Unproven, "Not yet", ""}
	}
	for _, finding := range p.report.Findings {
		if finding.Code == proofs.CodeNoWitness {
			return fact{findings.Unproven, "No", "The log has no witnesses."}
		}
	}
	if p.report.Verdict != receipts.Holds {
		return fact{p.report.Verdict, "The proof does not pass", p.report.Findings[0].Message}
	}
	var latest time.Time
	var names []string
	for _, proven := range p.report.Proven {
		if head := proven.Dating(); head.ExistedBy.After(latest) {
			latest = head.ExistedBy
			names = nil
			for _, cosignature := range head.Cosignatures {
				names = append(names, cosignature.Witness)
			}
		}
	}
	return fact{receipts.Holds, "Yes", "By " + plain.List(names) + ", on " + plain.Date(latest) + "."}
}
