package log_test

import (
	"net/url"
	"strings"
	"testing"

	"rlog/api"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/web/httpclient"
	"rlog/receipts"
)

func TestTheFrontPageCountsNoGrantAsAReceipt(t *testing.T) {
	t.Parallel()
	l := rig.NewLog(t, "log.example")
	l.Token(api.NewMember{Name: "acme"})
	root := testkit.Key("root").Public()
	root.Role = receipts.RoleIdentity
	testkit.Must(l.Owner.AddKeys(t.Context(), "acme", []receipts.Key{root}))
	editor := client.KeyEditor{Log: l.Owner, Member: "acme", Identity: testkit.Key("root")}
	testkit.NoError(t, editor.Add(t.Context(), client.NewKey{Private: testkit.Key("acme")}, receipts.RoleAgent, ""))
	l.Add(testkit.Bookings(testkit.Signer("acme"), "BK", 2)...)
	page := testkit.Must(httpclient.Get(t.Context(), httpclient.New(nil), testkit.Must(url.Parse(l.URL)), 1<<20))
	if !strings.Contains(string(page), "<dt>Receipts and statements</dt><dd>2</dd>") {
		t.Errorf("%s", page)
	}
}
