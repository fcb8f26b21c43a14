package console

import (
	"encoding/base64"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/internal/web/plain"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// ceremonyLifetime is how long a device has to answer a challenge.
const ceremonyLifetime = 5 * time.Minute

// A ceremony is what passkey.js asks of the browser. Bytes are base64.
type ceremony struct {
	RPID      string `json:"rp_id"`
	Challenge []byte `json:"challenge"`
	// Name, if set, asks for a new passkey in that name, and otherwise for a signature.
	Name string `json:"name,omitzero"`
	// Credential, if set, is the only passkey that may sign.
	Credential []byte `json:"credential,omitzero"`
	// Ticket comes back with the answer.
	Ticket string `json:"ticket"`
}

func (c *Console) ask(v *visit, asked ceremony, challenge receipts.Hash) error {
	asked.RPID = c.site.RPID
	asked.Challenge = challenge[:]
	v.out.Header().Set("Content-Type", jsonType)
	return json.MarshalWrite(v.out, asked)
}

var errTooLate = refuse(http.StatusConflict, "That request has run out",
	"It has been answered already, or took over five minutes. Go back, and try again.")

// postedBytes returns nothing for a field that is not base64, which then fails whatever checks it.
func (v *visit) postedBytes(name string) []byte {
	decoded, err := base64.StdEncoding.DecodeString(v.PostFormValue(name))
	if err != nil {
		return nil
	}
	return decoded
}

// checkedAssertion returns the form's answer, if it is the passkey's to the challenge.
func (v *visit) checkedAssertion(key receipts.Key, challenge receipts.Hash) (receipts.Assertion, error) {
	assertion, err := key.Public.NewAssertion(
		v.postedBytes("authenticator_data"), v.postedBytes("client_data_json"), v.postedBytes("signature"))
	if err != nil {
		return assertion, refusedAnswer(findings.From(err))
	}
	if finding := key.CheckAssertion(challenge, assertion); finding != nil {
		return assertion, refusedAnswer(finding)
	}
	return assertion, nil
}

func refusedAnswer(finding *findings.Finding) error {
	return refuse(http.StatusForbidden, "The passkey’s answer does not count", plain.Capital(finding.Message)+".")
}
