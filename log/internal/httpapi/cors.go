package httpapi

import (
	"net/http"

	"rlog/log/internal/admin"
)

// ShareIfPublic lets a page of any origin read the answer to a GET that needs no token. A browser sends such a
// request without asking first, so no preflight is answered, and no page can send a token.
func (r *Request) ShareIfPublic(a Access) {
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	if isRead && a.allows(admin.Caller{}, r.PathValue("member")) {
		r.Out.Header().Set("Access-Control-Allow-Origin", "*")
		r.Out.Header().Set("Access-Control-Expose-Headers", "Retry-After")
	}
}
