package log

import (
	"rlog/api"
	"rlog/log/internal/admin"
	"rlog/log/internal/httpapi"
)

func (s *server) policyRoutes() []route {
	return []route{
		{"GET /v1/witnesses", httpapi.Operators, func(r *httpapi.Request) error {
			return httpapi.SendJSON(r, s.view().Witnesses(), nil)
		}},
		{"POST /v1/witnesses", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, terms api.NewWitness) error {
				return s.serveChange(r, admin.AddWitness(terms))
			})},
		{"DELETE /v1/witnesses", httpapi.Operators, func(r *httpapi.Request) error {
			return s.serveChange(r, admin.RemoveWitness(r.Query.Get("witness")))
		}},
		{"PUT /v1/witnesses/budget", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, budget api.Budget) error {
				return httpapi.SendJSON(r, &api.Changed{}, s.setBudget(r.Context(), budget))
			})},
		{"PUT /v1/policy", httpapi.Operators, httpapi.WithJSON(s.putPolicy)},
	}
}

func (s *server) putPolicy(r *httpapi.Request, wanted api.NewPolicy) error {
	changed, err := s.change(r.Context(), admin.SetPolicy(wanted).For(r.Caller))
	if err == nil && changed.Policy == nil { // It was in force already.
		changed.Policy = s.Policy()
	}
	return httpapi.SendJSON(r, changed, err)
}
