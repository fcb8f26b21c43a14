package api

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api/registry"
	"rlog/internal/textfile"
	"rlog/proofs"
	"rlog/receipts"
)

// An invitation lasts DefaultInvitationLife unless the operator says otherwise.
const (
	DefaultInvitationLife = 7 * 24 * time.Hour
	MaxInvitationLife     = 90 * 24 * time.Hour
)

// NewInvitation asks for an invitation.
type NewInvitation struct {
	Name string        `json:"name"`
	Kind registry.Kind `json:"kind,omitzero"`
	// LogURL is where the invited party reaches the log.
	LogURL string `json:"log_url"`
	// Seconds is how long the invitation lasts.
	Seconds uint32 `json:"seconds,omitzero"`
	// NewIdentity invites one who is a member already to take an identity key, in place of any that it has.
	NewIdentity bool `json:"new_identity,omitzero"`
	// URL and Optional are a witness's. Peers has the URLs of witnesses that are about to be invited too.
	URL      string   `json:"url,omitzero"`
	Optional bool     `json:"optional,omitzero"`
	Peers    []string `json:"peers,omitempty"`
}

// InvitationFormat is the Format of an Invitation.
const InvitationFormat = "rlog/invitation/v1"

// MaxInvitationSize bounds an invitation's file.
const MaxInvitationSize = 1 << 20

// An Invitation is the file that an operator sends. It is a secret until it is used.
type Invitation struct {
	Format string `json:"format"`
	// ID is the start of the hash that the log keeps. It shows a damaged file before anything is sent.
	ID      string        `json:"id"`
	Name    string        `json:"name"`
	Kind    registry.Kind `json:"kind"`
	Expires time.Time     `json:"expires"`
	// NewIdentity says that the member is one already.
	NewIdentity bool `json:"new_identity,omitzero"`
	// URL is a witness's own, and Peers has those of the other witnesses.
	URL   string   `json:"url,omitzero"`
	Peers []string `json:"peers,omitempty"`

	LogURL   string             `json:"log_url"`
	VKey     proofs.VKey        `json:"vkey"`
	AdminKey receipts.PublicKey `json:"admin_key"`
	Policy   *proofs.Policy     `json:"policy"`

	Secret string `json:"secret"`
}

// InvitationPrefix starts an invitation's credential.
const InvitationPrefix = "rlog_invitation_"

// Credential returns the bearer token with which the invitation is used. It is a hash of the whole
// invitation, so the log knows none that was altered.
func (i Invitation) Credential() (string, error) {
	i.ID = ""
	text, err := json.Marshal(i)
	return fmt.Sprintf("%s%x", InvitationPrefix, sha256.Sum256(text)), err
}

// ParseInvitation reads an invitation's file. Its errors never quote that.
func ParseInvitation(text []byte) (*Invitation, error) {
	var invitation Invitation
	err := textfile.UnmarshalFormat(receipts.DecodeBytes(text), InvitationFormat, &invitation)
	if err != nil || invitation.Policy == nil || len(text) > MaxInvitationSize {
		return nil, errors.New("this is no invitation, or one that was altered or cut short; " +
			"ask the operator to send it again")
	}
	credential, err := invitation.Credential()
	if err != nil || TokenID(HashToken(credential)) != invitation.ID {
		return nil, errors.New("the invitation was altered after it was made; ask the operator to send it again")
	}
	return &invitation, nil
}

// Joining uses an invitation. A witness sends only VKey.
type Joining struct {
	// Token is one of NewToken, and gets the scope admin. Its holder makes it, so that a lost reply loses nothing.
	Token       string             `json:"token,omitzero"`
	IdentityKey receipts.PublicKey `json:"identity_key,omitzero"`
	VKey        proofs.VKey        `json:"vkey,omitzero"`
}
