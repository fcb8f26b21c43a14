package main

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/peers"
	"rlog/internal/testkit/procs"
)

const (
	conformanceModule = "github.com/transparency-dev/tessera/cmd/conformance/posix@v1.0.4"
	rekorModule       = "github.com/sigstore/rekor-tiles/v2/cmd/rekor-server/posix@v2.3.0"
)

// install builds a peer's server. Both are named posix, so each gets a directory.
func (b *bench) install(name, module string) (program string, _ error) {
	install := exec.Command("go", "install", module)
	install.Env = append(os.Environ(), "GOBIN="+b.path(name))
	if out, err := install.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	return b.path(name + "/posix"), nil
}

// conformanceServer returns the way in of Tessera's own server, which checks nothing and indexes nothing.
func (b *bench) conformanceServer(entries [][]byte) (*wayIn, error) {
	program, err := b.install("conformance", conformanceModule)
	measure := func(dir string) (intake, error) {
		address := peers.FreeAddress()
		secret, _, _ := note.GenerateKey(rand.Reader, "peer.example")
		server := exec.Command(program, "--listen", address, "--storage_dir", b.path(dir))
		server.Env = append(os.Environ(), "LOG_PRIVATE_KEY="+secret)
		stop, err := peers.Serve(server, address)
		if err != nil {
			return intake{}, err
		}
		defer stop()
		return peerIntake(server, address, connections, posts("/add", "", entries))
	}
	const name = "Tessera's conformance server, one a request, 512 connections"
	return &wayIn{name: name, count: len(entries), measure: measure}, err
}

func peerIntake(server *exec.Cmd, address string, connections int, requests []string) (intake, error) {
	before := procs.ProcessorTime(server.Process.Pid)
	result, err := applyLoad("http://"+address, connections, requests, 0)
	return intake{result.rate, procs.ProcessorTime(server.Process.Pid) - before}, err
}

// Rekor answers only once an entry is in a checkpoint, so it needs many connections to be busy.
const (
	rekorConnections = 3000
	rekorEntries     = 30_000
)

func init() { benchmarks["rekor"] = benchRekor }

// benchRekor stands apart from add, since Rekor takes minutes to build.
func benchRekor(b *bench) error {
	chain := testkit.Bookings(testkit.Signer(signerName), "BK", max(*addedReceipts, loneReceipts+rekorEntries))
	if err := os.WriteFile(b.path("batch.jsonl"), testkit.Lines(chain...), 0o600); err != nil {
		return err
	}
	program, err := b.install("rekor", rekorModule)
	if err != nil {
		return err
	}
	var alone time.Duration
	rekor := &wayIn{name: "Rekor v2, one a request, 3,000 connections", count: rekorEntries}
	rekor.measure = func(dir string) (busy intake, err error) {
		busy, alone, err = b.measureRekor(program, dir, chain)
		return busy, err
	}
	err = compareWays("Rekor", rekor, b.byCommand("`rlog add`, until witnessed", len(chain)),
		b.byPosts("`POST /v1/receipts`, one a request, 512 connections", "/v1/receipts", chain[:len(chain)/2]))
	if err == nil {
		fmt.Printf("\nRekor answers a lone entry in %s.\n", milliseconds(alone))
	}
	return err
}

// measureRekor returns Rekor's intake under load, and its time for a lone entry.
func (b *bench) measureRekor(program, dir string, chain [][]byte) (_ intake, alone time.Duration, _ error) {
	_, key, _ := ed25519.GenerateKey(nil)
	keyFile := pem.EncodeToMemory(
		&pem.Block{Type: "PRIVATE KEY", Bytes: testkit.Must(x509.MarshalPKCS8PrivateKey(key))},
	)
	if err := os.WriteFile(b.path("rekor/key"), keyFile, 0o600); err != nil {
		return intake{}, 0, err
	}
	port := func(address string) string { _, port, _ := net.SplitHostPort(address); return port }
	address := peers.FreeAddress()
	server := exec.Command(program, "serve", "--storage-dir", b.path(dir), "--signer-filepath",
		b.path("rekor/key"),
		"--hostname", "peer.example", "--log-level", "error", "--checkpoint-interval", "100ms", "--batch-max-age",
		"10ms",
		"--http-address", "127.0.0.1", "--grpc-address", "127.0.0.1",
		"--http-port", port(address), "--grpc-port", port(peers.FreeAddress()), "--http-metrics-port",
		port(peers.FreeAddress()))
	stop, err := peers.Serve(server, address)
	if err != nil {
		return intake{}, 0, err
	}
	defer stop()
	requests := posts("/api/v2/log/entries", "", hashedRekords(chain[:loneReceipts+rekorEntries]))
	lone, err := applyLoad("http://"+address, 1, requests[:loneReceipts], idle)
	if err != nil {
		return intake{}, 0, err
	}
	busy, err := peerIntake(server, address, rekorConnections, requests[loneReceipts:])
	return busy, lone.median, err
}

// hashedRekords signs each receipt's hash, as Rekor's clients do.
func hashedRekords(chain [][]byte) (bodies [][]byte) {
	key := testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	encode := base64.StdEncoding.EncodeToString
	public := encode(testkit.Must(x509.MarshalPKIXPublicKey(key.Public())))
	for _, receipt := range chain {
		digest := sha256.Sum256(receipt)
		bodies = append(bodies, fmt.Appendf(nil, `{"hashedRekordRequestV002":{"digest":%q,"signature":{"content":%q,`+
			`"verifier":{"publicKey":{"rawBytes":%q},"keyDetails":"PKIX_ECDSA_P256_SHA_256"}}}}`,
			encode(digest[:]), encode(testkit.Must(ecdsa.SignASN1(rand.Reader, key, digest[:]))), public))
	}
	return bodies
}
