package httpapi

import "rlog/log/internal/admin"

// ShareIfPublic lets a page of any origin read the answer of a route that needs no token. None of those changes
// anything. No preflight is answered, so no page can send a token.
func (r *Request) ShareIfPublic(a Access) {
	if a.allows(admin.Caller{}, r.PathValue("member")) {
		r.Out.Header().Set("Access-Control-Allow-Origin", "*")
		r.Out.Header().Set("Access-Control-Expose-Headers", "Retry-After")
	}
}
