package e2e

import (
	"bufio"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"rlog/api"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/rig"
)

// A rawConn speaks HTTP by hand, so that it can stop midway.
type rawConn struct {
	net.Conn
	t *testing.T
}

func dial(t *testing.T, server *procs.Server) rawConn {
	conn := testkit.Must(net.Dial("tcp", hostPort(server)))
	t.Cleanup(func() { conn.Close() })
	testkit.NoError(t, conn.SetDeadline(time.Now().Add(rig.Timeout)))
	return rawConn{conn, t}
}

// post sends body as the start of one of the given length. The server may refuse before it has read all.
func (c rawConn) post(token, body string, length int) rawConn {
	_, _ = fmt.Fprintf(c,
		"POST /v1/receipts HTTP/1.1\r\nHost: log\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", token,
		length, body)
	return c
}

// status reads the answer and hangs up. A request to come back later must say when.
func (c rawConn) status() int {
	c.t.Helper()
	defer c.Close()
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	testkit.NoError(c.t, err)
	defer response.Body.Close()
	code := response.StatusCode
	if (code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable) &&
		response.Header.Get("Retry-After") == "" {
		c.t.Errorf("%d came without Retry-After", code)
	}
	return response.StatusCode
}

func limitedLog(
	t *testing.T, flags ...string,
) (w *world, server *procs.Server, send func(token, body string) int, busy, quiet string) {
	w = newWorld(t)
	w.initLog("log")
	busy = w.member("log", "busy")
	quiet = w.member("log", "quiet")
	server = w.serve("rlog", append([]string{"--log", "log"}, flags...)...)
	return w, server, func(token,
		body string) int {
		return dial(t, server).post(token, body, len(body)).status()
	}, busy, quiet
}

func receiptOf(member string) string { return string(testkit.Sign(testkit.Signer(member), "BK", "")) }

func TestABusyMemberCannotStarveAnother(t *testing.T) {
	for name, c := range map[string]struct {
		flags []string
		// hog uses up the member's share, and large is then too much for it.
		hog   func(*testing.T, *procs.Server, string)
		large string
	}{
		"requests": {[]string{"--max-requests", "8"}, func(t *testing.T, server *procs.Server, token string) {
			dial(t, server).post(token, "{", 10)
		}, receiptOf("busy")},
		"memory": {[]string{"--max-body-memory", "1"}, func(t *testing.T, server *procs.Server, token string) {
			dial(t, server).post(token, strings.Repeat(" ", 130_000), 200_000)
		}, receiptOf("busy") + strings.Repeat(" ", 100_000)},
		"rate": {[]string{"--max-rate", "1"}, func(t *testing.T, server *procs.Server, token string) {
			batch := strings.Repeat("0\n", api.MaxBatch)
			dial(t, server).post(token, batch, len(batch)).status()
		}, strings.Repeat(receiptOf("busy"), 100)},
	} {
		t.Run(name, func(t *testing.T) {
			_, server, send, busy, quiet := limitedLog(t, c.flags...)
			rig.Eventually(t, "the busy member is refused", func() bool {
				c.hog(t, server, busy)
				return send(busy, c.large) == http.StatusTooManyRequests
			})
			if status := send(quiet, receiptOf("quiet")+strings.Repeat(" ", 100_000)); status != http.StatusOK {
				t.Errorf("the quiet member got %d", status)
			}
		})
	}
}

func TestTooMuchGetsAQuickRefusal(t *testing.T) {
	_, server, send, token, _ := limitedLog(t, "--max-connections", "4", "--timeout", "2s")
	if status := dial(t, server).post(token, "", api.MaxBody+1).status(); status != http.StatusRequestEntityTooLarge {
		t.Errorf("a body past the limit got %d before it was sent", status)
	}
	if status := send(token, `{"a":`+strings.Repeat("[", 100_000)); status != http.StatusUnprocessableEntity {
		t.Errorf("deep nesting got %d", status)
	}
	if status := dial(t, server).post(token, "{", 10).status(); status != http.StatusRequestTimeout {
		t.Errorf("a slow body got %d", status)
	}
	var silent []rawConn
	for range 4 {
		silent = append(silent, dial(t, server))
	}
	if status := send(token, receiptOf("busy")); status != http.StatusServiceUnavailable {
		t.Errorf("a connection past the limit got %d", status)
	}
	for _, conn := range silent {
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("a silent connection ended with %v", err)
		}
	}
	rig.Eventually(t, "there is room again", func() bool { return send(token, receiptOf("busy")) == http.StatusOK })
}

func TestTLS(t *testing.T) {
	w := newWorld(t)
	w.initLog("log")
	member := w.withToken(w.member("log", "acme"))
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		NotAfter:     time.Now().Add(time.Hour),
		IPAddresses:  []net.IP{{127, 0, 0, 1}},
	}
	w.write(
		"cert.pem",
		pem.EncodeToMemory(
			&pem.Block{
				Type:  "CERTIFICATE",
				Bytes: testkit.Must(x509.CreateCertificate(nil, template, template, public, private)),
			},
		),
	)
	w.write("key.pem",
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(private))}))
	w.rlog(2, "serve", "--log", "log", "--listen", "0.0.0.0:0").says("in the clear", "--behind-tls-proxy")
	w.rlog(2, "serve", "--log", "log", "--listen", "127.0.0.1:0", "--tls-cert", "cert.pem").says("both")
	server := w.serve("rlog", "--log", "log", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	w.write("r.json", []byte(receiptOf("acme")))
	member.rlog(2, "add", "--log", server.URL, "r.json").says("certificate")
	if runtime.GOOS == "linux" { // Elsewhere Go takes its roots from the system alone.
		member.withEnv("SSL_CERT_FILE=cert.pem").rlog(0, "add", "--log", server.URL, "r.json").prints("added 1")
	}
}

func httpGet(t *testing.T, url string) (int, string) {
	response, err := http.Get(url)
	testkit.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(testkit.Must(io.ReadAll(response.Body)))
}

func TestAnOperatorCanSeeHowTheLogIs(t *testing.T) {
	w := newWorld(t)
	witnesses := w.witnesses(1)
	w.initLog("log", witnesses...)
	token := w.member("log", "acme")
	w.rlog(2, "serve", "--config", w.write("typo.json", []byte(`{"lsiten": "x"}`))).
		says(`typo.json: there is no setting "lsiten"`)
	w.write(
		"serve.json",
		[]byte(
			"\ufeff"+`{"log": "log", "listen": "overridden", "metrics-listen": "127.0.0.1:0", `+
				`"json-logs": true, "max-rate": 1000}`,
		),
	)
	server := w.serve("rlog", "--config", "serve.json")
	member := w.withToken(token).withEnv("RLOG_LOG=" + server.URL)
	member.rlog(0, "add", "--keep", w.write("r.json", testkit.Sign(testkit.Signer("acme"), "SECRET", "")))
	member.rlog(0, "export", "--where", "booking_id=SECRET")
	w.withToken("rlog_WRONG").rlog(2, "export", "--log", server.URL).says("does not know this token")
	w.rlog(0, "status", "--log", server.URL).prints("4 entries, 4 witnessed", "fresh as of")

	witnesses[0].Stop()
	member.rlog(0, "add", "--no-wait", w.write("r.json", testkit.Sign(testkit.Signer("acme"), "SECRET-2", "")))
	w.rlog(3, "status", "--log", server.URL).prints("5 entries, 4 witnessed", "problem: no quorum", "w1.example")
	_, metrics := httpGet(t,
		"http://"+regexp.MustCompile(`"address":"(.*?)"`).FindStringSubmatch(server.Output())[1]+"/metrics")
	for _, want := range []string{"rlog_entries 5", "rlog_witnessed_entries 4", `rlog_receipts_total{outcome="added"} 2`, `witness="w1.example"} 1`, `code="401"`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	for _, name := range regexp.MustCompile(`rlog_[a-z_]+`).
		FindAllString(string(testkit.ReadFile(t, testkit.Root()+"/deploy/alerts.yml")), -1) {
		if !strings.Contains(metrics, name) && !strings.HasPrefix(name, "rlog_witness_") {
			t.Errorf("the example alerts use %s, which is no metric", name)
		}
	}
	server.Stop()
	for _, secret := range []string{token, "rlog_WRONG", "SECRET"} {
		if strings.Contains(metrics+server.Output(), secret) {
			t.Errorf("the logs or metrics hold %s", secret)
		}
	}
	for line := range strings.Lines(server.Output()) {
		if !strings.HasPrefix(line, `{"time":`) {
			t.Errorf("not a structured line: %s", line)
		}
	}

	// Restarted without its witness, the log is alive but not ready.
	server = w.serve("rlog", "--config", "serve.json")
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		if status, body := httpGet(t, server.URL+path); status != want {
			t.Errorf("%s: got %d %s", path, status, body)
		}
	}
	server.Stop()
	testkit.NoError(t,
		os.WriteFile(w.path("example.json"), testkit.ReadFile(t, testkit.Root()+"/deploy/serve.json"), 0o600))
	w.serve("rlog", "--config", "example.json", "--log", "log", "--metrics-listen", "127.0.0.1:0")
}
