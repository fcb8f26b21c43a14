package passkey

import (
	"fmt"
	"strings"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// A Site is the one place where a passkey's signatures count.
type Site struct {
	// Origin is the page's scheme, host and any port, as a browser writes them.
	Origin string `json:"origin,omitzero"`
	// RPID names the relying party: the origin's host, or a domain that it lies in.
	RPID string `json:"rp_id,omitzero"`
}

// SiteAt returns the site of an origin whose host is its own relying party.
func SiteAt(origin string) Site {
	_, address, _ := strings.Cut(origin, "://")
	host, _, _ := strings.Cut(address, ":")
	return Site{Origin: origin, RPID: host}
}

// ClaimedSite returns where an assertion says that it was made.
func (a Assertion) ClaimedSite() Site {
	client, _ := rawjson.Parse(a.ClientDataJSON)
	origin, _ := client.Text("origin")
	return SiteAt(origin)
}

// Validate refuses a site on which no browser would use a passkey.
func (s Site) Validate() error {
	const most = 300 // A host has up to 253 bytes.
	scheme, address, _ := strings.Cut(s.Origin, "://")
	host, port, _ := strings.Cut(address, ":")
	isSecure := scheme == "https" || (scheme == "http" && liesIn(host, "localhost"))
	isName := strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-._") == "" &&
		strings.Trim(host, "0123456789.") != ""
	if !isSecure || !isName || strings.Trim(port, "0123456789") != "" || len(s.Origin) > most {
		return fmt.Errorf("a passkey's origin is https:// and a host's name, or http://localhost, with any port; "+
			"%s is not", findings.Clip(s.Origin))
	}
	if s.RPID == "" || !liesIn(host, s.RPID) {
		return fmt.Errorf("the origin %s does not lie in the relying party %s", s.Origin, findings.Clip(s.RPID))
	}
	return nil
}

func liesIn(host, domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) }
