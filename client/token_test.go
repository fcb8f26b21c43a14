package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
)

func TestARefusedTokenIsRenewed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer new" {
			w.WriteHeader(http.StatusUnauthorized)
			io.WriteString(w, `{"code":"`+string(api.CodeUnauthorized)+`"}`)
			return
		}
		io.WriteString(w, `{}`)
	}))
	defer server.Close()
	var current string
	renewals := 0
	remote := testkit.Must(client.New(server.URL, client.Options{Token: "old", RenewToken: func() (string, error) {
		renewals++
		return current, nil
	}}))
	for _, current = range []string{"old", "", "not a token", "wrong"} {
		if _, err := remote.Keys(t.Context()); !api.HasCode(err, api.CodeUnauthorized) {
			t.Fatalf("with the token %q: %v, want the log's refusal", current, err)
		}
	}
	current = "new"
	renewals = 0
	for range 2 {
		if _, err := remote.Keys(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if renewals != 1 {
		t.Errorf("the token was renewed %d times, want once", renewals)
	}
}
