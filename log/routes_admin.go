package log

import (
	"context"
	"errors"
	"net/http"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/admin"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/log/internal/storecheck"
)

func (s *server) adminRoutes() []route {
	return []route{
		{"PUT /v1/members/{member}/auditors/{auditor}", httpapi.Members, s.changeGrant},
		{"DELETE /v1/members/{member}/auditors/{auditor}", httpapi.Members, s.changeGrant},
		{"POST /v1/check", httpapi.Operators, s.postCheck},
		{"PUT /v1/members/{member}/retention", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, retention api.Retention) error {
				return s.serveRecord(r, registry.Record{Type: registry.SetRetention, RetentionDays: retention.Days})
			})},
		{"POST /v1/members/{member}/holds", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, hold registry.Hold) error {
				return s.serveRecord(r, registry.Record{Type: registry.PlaceHold, Hold: hold})
			})},
		{"DELETE /v1/members/{member}/holds/{hold}", httpapi.Operators, func(r *httpapi.Request) error {
			hold := registry.Hold{Name: r.PathValue("hold")}
			return s.serveRecord(r, registry.Record{Type: registry.ReleaseHold, Hold: hold})
		}},
		{"POST /v1/erasures", httpapi.Members,
			httpapi.WithJSON(func(r *httpapi.Request, erasure api.Erasure) error {
				outcome, err := s.erase(r.Context(), r.Caller, erasure)
				return httpapi.SendJSON(r, outcome, err)
			})},
		{"POST /v1/seal", httpapi.Operators, httpapi.WithJSON(func(r *httpapi.Request, seal api.Seal) error {
			return s.serveChange(r, admin.Seal(seal))
		})},
		{"POST /v1/backup", httpapi.Owners, httpapi.WithJSON(func(r *httpapi.Request, backup api.Backup) error {
			tree, err := s.backup(r.Context(), backup.Dir)
			return httpapi.SendJSON(r, tree, err)
		})},
	}
}

func (s *server) serveChange(r *httpapi.Request, decide admin.Decision) error {
	changed, err := s.change(r.Context(), decide.For(r.Caller))
	return httpapi.SendJSON(r, changed, err)
}

// serveRecord makes a record that needs no deciding, about the member in the request's path.
func (s *server) serveRecord(r *httpapi.Request, record registry.Record) error {
	record.Member = r.PathValue("member")
	return s.serveChange(r, admin.Always(record))
}

func (s *server) changeGrant(r *httpapi.Request) error {
	if !r.Caller.Owner && r.Caller.Name != r.PathValue("member") {
		return refusal.Errorf(api.CodeForbidden, "only a member itself names its auditors")
	}
	record := registry.Record{Type: registry.RevokeAuditor, Auditor: r.PathValue("auditor")}
	if r.Method == http.MethodPut {
		record.Type = registry.GrantAuditor
	}
	return s.serveRecord(r, record)
}

func (s *server) postCheck(r *httpapi.Request) error {
	damage := context.Cause(s.stopped)
	if damage != nil && !errors.Is(damage, errMoved) {
		return httpapi.SendJSON(r, storecheck.CannotStart(damage), nil)
	}
	report, err := storecheck.Run(r.Context(), s.store, s.signed().Tree, s.state.Load(), s.config.IndexedFields)
	return httpapi.SendJSON(r, report, err)
}
