package signin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"rlog/internal/disk"
	"rlog/internal/textfile"
)

const loginFormat = "rlog/oauth/v1"

// A login is what is kept of one sign-in. It never changes once it is in use.
type login struct {
	Format       string           `json:"format"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitzero"`
	TokenURL     string           `json:"token_url"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	// Resource names the server to its authorization server.
	Resource string        `json:"resource"`
	Scopes   []string      `json:"scopes,omitempty"`
	Token    *oauth2.Token `json:"token,omitzero"`
}

// refreshRequest names the resource, as MCP wants of every request for a token. An oauth2.Config cannot.
func (l *login) refreshRequest() *clientcredentials.Config {
	return &clientcredentials.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle,
		EndpointParams: url.Values{
			"grant_type": {"refresh_token"}, "refresh_token": {l.Token.RefreshToken}, "resource": {l.Resource},
		},
	}
}

func (l *login) accessToken() string {
	if l.Token == nil {
		return ""
	}
	return l.Token.AccessToken
}

func (l *login) canRefresh() bool { return l.Token != nil && l.Token.RefreshToken != "" }

// isDue reports whether the token is about to expire, and can be refreshed.
func (l *login) isDue() bool { return l.canRefresh() && !l.Token.Valid() }

// path names the server by a hash, since its address may hold a key.
func (t *Transport) path() string {
	hash := sha256.Sum256([]byte(t.options.URL + "\x00" + t.options.ClientID))
	return filepath.Join(t.options.Dir, fmt.Sprintf("%x", hash[:12]))
}

func (t *Transport) load() (*login, error) {
	kept := &login{Format: loginFormat}
	text, err := os.ReadFile(t.path())
	if errors.Is(err, fs.ErrNotExist) {
		return kept, nil
	}
	if err != nil {
		return nil, err
	}
	if textfile.UnmarshalFormat(text, loginFormat, kept) != nil { // The parser's message could quote a token.
		return nil, fmt.Errorf("%s is not a sign-in that this rlog reads; remove it, and sign in again", t.path())
	}
	return kept, nil
}

func (t *Transport) save(l *login) error {
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return disk.Replace(t.path(), append(text, '\n'), disk.PrivateFile)
}

// lock waits while another process renews the tokens, which may take as long as its user does.
func (t *Transport) lock(ctx context.Context) (io.Closer, error) {
	if err := os.MkdirAll(t.options.Dir, disk.PrivateDir); err != nil {
		return nil, err
	}
	lock := flock.New(t.path()+".lock", flock.SetPermissions(disk.PrivateFile))
	_, err := lock.TryLockContext(ctx, 20*time.Millisecond)
	return lock, err
}
