package e2e

import (
	"net/http"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/internal/testkit/services"
)

// A connection that is closed is made anew by the server's name, which a switchover moves.
func TestAFrontEndLeavesAServerThatTurnsReadOnly(t *testing.T) {
	services.Need(t)
	w := newWorld(t)
	w.cluster = testkit.Must(services.Own(t).NewSettings())
	w.initLog("log")
	member := w.withToken(w.member("log", "acme"))
	server := w.serve("rlog", "--log", "log")
	chain := testkit.Bookings(testkit.Signer("acme"), "BK", 2)
	member.rlog(0, "add", "--keep", "--log", server.URL, w.write("first.json", chain[0]))

	db := services.Database(w.cluster)
	defer db.Close()
	session := testkit.Must(db.Conn(t.Context()))
	defer session.Close()
	admin := *w.cluster
	admin.MySQL.User = "rlog_admin"
	admin.MySQL.Database = ""
	testkit.NoError(t, services.Exec(&admin, "SET GLOBAL read_only = ON"))
	rig.Eventually(t, "every earlier session has ended", func() bool {
		const query = "SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'rlog' AND id < CONNECTION_ID()"
		var left int
		testkit.NoError(t, session.QueryRowContext(t.Context(), query).Scan(&left))
		return left == 0
	})
	if status, body := httpGet(t, server.URL+"/checkpoint"); status != http.StatusServiceUnavailable {
		t.Errorf("it answers from a server that may be out of date: %d %s", status, body)
	}
	w.rlog(2, "serve", "--log", w.anotherFrontEnd("log"), "--listen", "127.0.0.1:0").says("must lead to the primary")

	testkit.NoError(t, services.Exec(&admin, "SET GLOBAL read_only = OFF"))
	member.rlog(0, "add", "--keep", "--log", server.URL, w.write("second.json", chain[1]))
	if server.Stop() != 0 || !strings.Contains(server.Output(), "read-only") {
		t.Errorf("the front end said: %s", server.Output())
	}
}
