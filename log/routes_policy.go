package log

import (
	"context"

	"rlog/api"
	"rlog/log/internal/admin"
	"rlog/log/internal/cosigner"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/proofs"
)

func (l *Log) policyRoutes() []route {
	return []route{
		{"GET /v1/witnesses", httpapi.Operators, func(r *httpapi.Request) error {
			return httpapi.SendJSON(r, l.describeWitnesses(), nil)
		}},
		{"POST /v1/witnesses", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, terms api.NewWitness) error {
				return l.serveChange(r, admin.AddWitness(terms))
			})},
		{"DELETE /v1/witnesses", httpapi.Operators, func(r *httpapi.Request) error {
			return l.serveChange(r, admin.RemoveWitness(r.Query.Get("witness")))
		}},
		{"PUT /v1/witnesses/budget", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, budget api.Budget) error {
				return httpapi.SendJSON(r, &api.Changed{}, l.setBudget(r.Context(), budget))
			})},
		{"PUT /v1/policy", httpapi.Operators, httpapi.WithJSON(l.putPolicy)},
	}
}

func (l *Log) putPolicy(r *httpapi.Request, wanted api.NewPolicy) error {
	changed, err := l.change(r.Context(), admin.SetPolicy(wanted))
	if err == nil && changed.Policy == nil { // It was in force already.
		changed.Policy = l.Policy()
	}
	return httpapi.SendJSON(r, changed, err)
}

func (l *Log) setBudget(ctx context.Context, budget api.Budget) error {
	witness := proofs.VKey(budget.Witness)
	if _, err := witness.WitnessVerifier(); err != nil {
		if witness, err = admin.FindWitness(l.Policy().Witnesses(), budget.Witness); err != nil {
			return refusal.Errorf(api.CodeBadRequest, "%v", err)
		}
	}
	if budget.PerDay > cosigner.MaxPerDay {
		return refusal.Errorf(api.CodeBadRequest, "a budget is at most %d requests a day; 0 lifts it", cosigner.MaxPerDay)
	}
	return l.cosigner.SetBudget(ctx, witness, budget.PerDay)
}
