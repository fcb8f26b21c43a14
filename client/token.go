package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"rlog/internal/web/httpclient"
)

func (l *Log) setToken(token string) error {
	if token != "" && l.base.Scheme != "https" && !httpclient.IsLoopback(l.base.Hostname()) {
		return fmt.Errorf("%s would get the token in the clear; use its https:// address", l.base)
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the token holds characters that no token has; copy it again")
	}
	l.token.Store(&token)
	return nil
}

// tryAuthorized sends a request, and once more if the log refuses a token that has been replaced.
// The log did nothing for a request that it refused, so even one that must not be repeated is safe.
func (l *Log) tryAuthorized(ctx context.Context, c call) (httpclient.Reply, error) {
	refused := *l.token.Load()
	answer, err := l.try(ctx, c, refused)
	if err != nil || answer.Status != http.StatusUnauthorized || l.options.RenewToken == nil {
		return answer, err
	}
	// While there is no better token, as when its file is being rewritten, the refusal stands.
	token, err := l.options.RenewToken()
	if err != nil || token == "" || token == refused {
		return answer, nil
	}
	if err := l.setToken(token); err != nil {
		return answer, nil
	}
	return l.try(ctx, c, token)
}
