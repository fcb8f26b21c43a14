package log

import (
	"net/http"

	"rlog/api"
	"rlog/api/registry"
	"rlog/receipts"
)

func (l *Log) adminRoutes() []route {
	return []route{
		{"PUT /v1/members/{member}/auditors/{auditor}", members, l.changeGrant},
		{"DELETE /v1/members/{member}/auditors/{auditor}", members, l.changeGrant},
		{"POST /v1/members", operators, withJSON(func(r *request, member api.NewMember) error {
			return r.changed(l.addMember(r.Context(), member))
		})},
		{"POST /v1/members/{member}/keys", operators, withJSON(func(r *request, set receipts.KeySet) error {
			return r.changed(l.addKeys(r.Context(), r.PathValue("member"), set.Keys))
		})},
		{"POST /v1/members/{member}/retirements", operators, withJSON(func(r *request, retirement api.Retirement) error {
			return r.changed(l.retireKeys(r.Context(), r.PathValue("member"), retirement))
		})},
		{"POST /v1/check", operators, func(r *request) error {
			check, err := l.checkStore(r.Context())
			return sendJSON(r, check, err)
		}},
		{"POST /v1/members/{member}/tokens", operators, withJSON(func(r *request, change api.TokenChange) error {
			return r.changed(l.changeTokens(r.Context(), r.PathValue("member"), change))
		})},
		{"PUT /v1/members/{member}/retention", operators, withJSON(func(r *request, retention api.Retention) error {
			return r.changed(l.record(r.Context(), registry.Record{Type: registry.SetRetention, Member: r.PathValue("member"), RetentionDays: retention.Days}))
		})},
		{"POST /v1/members/{member}/holds", operators, withJSON(func(r *request, hold registry.Hold) error {
			return r.changed(l.record(r.Context(), registry.Record{Type: registry.PlaceHold, Member: r.PathValue("member"), Hold: hold}))
		})},
		{"DELETE /v1/members/{member}/holds/{hold}", operators, func(r *request) error {
			return r.changed(l.record(r.Context(), registry.Record{Type: registry.ReleaseHold, Member: r.PathValue("member"), Hold: registry.Hold{Name: r.PathValue("hold")}}))
		}},
		{"POST /v1/erasures", members, withJSON(func(r *request, erasure api.Erasure) error {
			outcome, err := l.erase(r.Context(), r.caller, erasure)
			return sendJSON(r, outcome, err)
		})},
		{"POST /v1/seal", operators, withJSON(func(r *request, seal api.Seal) error { return r.changed(l.seal(r.Context(), seal)) })},
		{"POST /v1/backup", owners, withJSON(func(r *request, backup api.Backup) error {
			tree, err := l.backup(r.Context(), backup.Dir)
			return sendJSON(r, tree, err)
		})},
	}
}

func (r *request) changed(changed *api.Changed, err error) error { return sendJSON(r, changed, err) }

func (l *Log) changeGrant(r *request) error {
	member := r.PathValue("member")
	if !r.caller.owner && r.caller.Name != member {
		return refusef(api.CodeForbidden, "only a member itself names its auditors")
	}
	return r.changed(l.setGrant(r.Context(), member, r.PathValue("auditor"), r.Method == http.MethodPut))
}
