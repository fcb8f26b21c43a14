package log

import (
	"net/http"

	"rlog/api"
	"rlog/api/registry"
	"rlog/log/internal/admin"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/receipts"
)

func (l *Log) adminRoutes() []route {
	return []route{
		{"PUT /v1/members/{member}/auditors/{auditor}", httpapi.Members, l.changeGrant},
		{"DELETE /v1/members/{member}/auditors/{auditor}", httpapi.Members, l.changeGrant},
		{"POST /v1/members", httpapi.Operators, httpapi.WithJSON(func(r *httpapi.Request, member api.NewMember) error {
			return l.serveChange(r, admin.AddMember(member))
		})},
		{"POST /v1/members/{member}/keys", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, set receipts.KeySet) error {
				return l.serveChange(r, admin.AddKeys(r.PathValue("member"), set.Keys))
			})},
		{"POST /v1/members/{member}/retirements", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, retirement api.Retirement) error {
				return l.serveChange(r, admin.RetireKeys(r.PathValue("member"), retirement))
			})},
		{"POST /v1/check", httpapi.Operators, func(r *httpapi.Request) error {
			check, err := l.checkStore(r.Context())
			return httpapi.SendJSON(r, check, err)
		}},
		{"POST /v1/members/{member}/tokens", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, change api.TokenChange) error {
				return l.serveChange(r, admin.ChangeTokens(r.PathValue("member"), change))
			})},
		{"PUT /v1/members/{member}/retention", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, retention api.Retention) error {
				return l.serveRecord(r, registry.Record{Type: registry.SetRetention, RetentionDays: retention.Days})
			})},
		{"POST /v1/members/{member}/holds", httpapi.Operators,
			httpapi.WithJSON(func(r *httpapi.Request, hold registry.Hold) error {
				return l.serveRecord(r, registry.Record{Type: registry.PlaceHold, Hold: hold})
			})},
		{"DELETE /v1/members/{member}/holds/{hold}", httpapi.Operators, func(r *httpapi.Request) error {
			hold := registry.Hold{Name: r.PathValue("hold")}
			return l.serveRecord(r, registry.Record{Type: registry.ReleaseHold, Hold: hold})
		}},
		{"POST /v1/erasures", httpapi.Members,
			httpapi.WithJSON(func(r *httpapi.Request, erasure api.Erasure) error {
				outcome, err := l.erase(r.Context(), r.Caller, erasure)
				return httpapi.SendJSON(r, outcome, err)
			})},
		{"POST /v1/seal", httpapi.Operators, httpapi.WithJSON(func(r *httpapi.Request, seal api.Seal) error {
			return l.serveChange(r, admin.Seal(seal))
		})},
		{"POST /v1/backup", httpapi.Owners, httpapi.WithJSON(func(r *httpapi.Request, backup api.Backup) error {
			tree, err := l.backup(r.Context(), backup.Dir)
			return httpapi.SendJSON(r, tree, err)
		})},
	}
}

func (l *Log) serveChange(r *httpapi.Request, decide admin.Decision) error {
	changed, err := l.change(r.Context(), decide)
	return httpapi.SendJSON(r, changed, err)
}

// serveRecord makes a record that needs no deciding, about the member in the request's path.
func (l *Log) serveRecord(r *httpapi.Request, record registry.Record) error {
	record.Member = r.PathValue("member")
	return l.serveChange(r, admin.Always(record))
}

func (l *Log) changeGrant(r *httpapi.Request) error {
	if !r.Caller.Owner && r.Caller.Name != r.PathValue("member") {
		return refusal.Errorf(api.CodeForbidden, "only a member itself names its auditors")
	}
	record := registry.Record{Type: registry.RevokeAuditor, Auditor: r.PathValue("auditor")}
	if r.Method == http.MethodPut {
		record.Type = registry.GrantAuditor
	}
	return l.serveRecord(r, record)
}
