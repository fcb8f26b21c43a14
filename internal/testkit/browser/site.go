package browser

import (
	"fmt"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
)

// Allow lets pages ask for anything at an origin.
func (b *Tab) Allow(origin string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sites = append(b.sites, origin+"/")
}

// AddAuthenticator gives the tab a virtual device that keeps passkeys, and whose holder is always verified.
func (b *Tab) AddAuthenticator() {
	b.t.Helper()
	b.check(chromedp.Call(b.ctx, webauthn.Enable, webauthn.EnableParams{}))
	b.check(chromedp.Call(b.ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{
		Options: &webauthn.VirtualAuthenticatorOptions{
			Protocol:                    webauthn.AuthenticatorProtocolCtap2,
			Transport:                   webauthn.AuthenticatorTransportInternal,
			HasResidentKey:              true,
			HasUserVerification:         true,
			IsUserVerified:              true,
			AutomaticPresenceSimulation: true,
		},
	}))
}

// Focus moves the keyboard's focus to the first element that matches the selector.
func (b *Tab) Focus(selector string) {
	b.t.Helper()
	Eval[bool](b, fmt.Sprintf(`document.querySelector(%q).focus(), true`, selector))
}

// Activate presses Enter on a link or button, and waits for the page that it leads to.
func (b *Tab) Activate(selector string) {
	b.t.Helper()
	Eval[string](b, `document.body.dataset.left = "true"`)
	b.Focus(selector)
	b.Press("\r")
	b.Wait(`body:not([data-left]) > script, [role=alert]:not(:empty)`)
}
