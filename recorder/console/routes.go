package console

import (
	"net/http"
	"time"

	"rlog/recorder/internal/roster"
)

// An audience says who may use a route.
type audience int

const (
	ownerOnly audience = iota
	approversOnly
	ownerAndApprovers
	anyone // The route shows nothing, or checks a secret of its own.
)

type route struct {
	pattern  string
	audience audience
	handle   func(*visit) error
}

func (c *Console) routes() []route {
	return []route{
		{"GET /{$}", ownerOnly, c.showCalls},
		{"GET /calls/{id}", ownerOnly, c.showCall},
		{"GET /bookings", ownerOnly, c.showBooking},
		{"POST /bookings/preview", ownerOnly, c.showPreview},

		{"GET /held", ownerAndApprovers, c.showHeldCalls},
		{"GET /held/{id}", ownerAndApprovers, c.showHeldCall},
		{"POST /held/{id}/challenge", approversOnly, c.beginDecision},
		{"POST /held/{id}", approversOnly, c.finishDecision},
		{"GET /decisions", approversOnly, c.showDecisions},

		{"GET /approvers", ownerOnly, c.showApprovers},
		{"GET /approvers/{key}/{file}", ownerOnly, c.saveKey},
		{"POST /approvers/{key}/confirm", ownerOnly, c.confirm},
		{"POST /approvers/{key}/remove", ownerOnly, c.remove},
		{"POST /invitations", ownerOnly, c.invite},
		{"POST /invitations/{secret}/cancel", ownerOnly, c.cancelInvitation},

		{"GET /enrol/{secret}", anyone, c.showEnrolment},
		{"POST /enrol/{secret}/options", anyone, c.beginEnrolment},
		{"POST /enrol/{secret}/key", anyone, c.showTrial},
		{"POST /enrol/{secret}/challenge", anyone, c.beginTrial},
		{"POST /enrol/{secret}", anyone, c.finishEnrolment},
		{"GET /enrolled", anyone, c.showCode},

		{"GET /owner/{secret}", anyone, c.admitOwner},
		{"GET /sign-in", anyone, c.showSignIn},
		{"POST /sign-in/challenge", anyone, c.beginSignIn},
		{"POST /sign-in", anyone, c.finishSignIn},
		{"POST /sign-out", anyone, c.signOut},
		{"/", anyone, func(*visit) error { return errNoPage }},
	}
}

// A visit is one request, and who made it. One browser may be both the owner's and an approver's.
type visit struct {
	out http.ResponseWriter
	*http.Request
	now     time.Time
	IsOwner bool
	// These are set if an approver is signed in. dirs are those whose calls they may decide.
	Approver *roster.Approver
	dirs     []string
	session  *session
	// unconfirmed is set in their place while the passkey waits for the owner.
	unconfirmed *person
}

func (c *Console) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for _, route := range c.routes() {
		mux.HandleFunc(route.pattern, func(out http.ResponseWriter, r *http.Request) {
			v := &visit{out: out, Request: r, now: c.options.now()}
			if err := c.serve(route, v); err != nil {
				c.fail(v, err)
			}
		})
	}
	return mux
}

func (c *Console) serve(route route, v *visit) error {
	if err := c.identify(v); err != nil {
		return err
	}
	if !v.isIn(route.audience) {
		return v.turnAway(route.audience)
	}
	if v.ParseForm() != nil {
		return refuse(http.StatusBadRequest, "The form could not be read", "It is damaged, or too large.")
	}
	return route.handle(v)
}

func (v *visit) isIn(audience audience) bool {
	switch audience {
	case ownerOnly:
		return v.IsOwner
	case approversOnly:
		return v.Approver != nil
	case ownerAndApprovers:
		return v.IsOwner || v.Approver != nil
	}
	return audience == anyone
}

// turnAway answers alike whether or not the thing that was asked for exists.
func (v *visit) turnAway(audience audience) error {
	switch {
	case v.Approver != nil && v.URL.Path == "/":
		return v.redirect("/held")
	case v.Approver != nil:
		return refuse(http.StatusForbidden, "This page is the owner’s",
			"An approver sees held calls, and their own decisions.")
	case v.IsOwner:
		return refuse(http.StatusForbidden, "This is for approvers", "Sign in with a passkey first.")
	case v.Method == http.MethodPost:
		return refuse(http.StatusUnauthorized, "You are not signed in", "Load the page again, and sign in.")
	case v.unconfirmed != nil:
		return v.redirect("/enrolled")
	case audience == ownerOnly:
		return renderAs(v, http.StatusUnauthorized, signInPage, "")
	}
	return renderAs(v, http.StatusUnauthorized, signInPage, v.URL.Path)
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.out, v.Request, path, http.StatusSeeOther)
	return nil
}
