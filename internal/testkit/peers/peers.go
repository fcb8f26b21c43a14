// Package peers runs other makers' witnesses and logs on loopback. Their programs must be on PATH.
package peers

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"filippo.io/torchwood"
	fnote "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/internal/testkit/keyring"
	"rlog/proofs"
)

// A Witness is a running witness.
type Witness struct {
	VKey proofs.VKey
	URL  string
	// Stop kills it.
	Stop func()
}

// Owning returns the same witness, whose Stop also stops its agent.
func (w Witness) Owning(agent *keyring.Agent) *Witness {
	return &Witness{w.VKey, w.URL, func() { w.Stop(); agent.Close() }}
}

// Litewitness starts a litewitness for the logs, with its database in dir. It needs witnessctl too.
func Litewitness(dir string, logs ...proofs.VKey) (*Witness, error) {
	const name = "litewitness.example"
	database := filepath.Join(dir, "litewitness.db")
	for _, log := range logs {
		for _, args := range [][]string{{"add-log"}, {"add-key", "-key", string(log)}} {
			out, err := exec.Command("witnessctl", append(args, "-db", database, "-origin", log.Name())...).
				CombinedOutput()
			if err != nil {
				return nil, fmt.Errorf("witnessctl: %w: %s", err, out)
			}
		}
	}
	agent := keyring.Start()
	vkey := testkit.Must(torchwood.NewCosignatureSigner(name, agent.Key)).Verifier().String()
	w, err := start(vkey, "litewitness", "-name", name, "-db", database, "-ssh-agent", agent.Socket, "-key",
		agent.Fingerprint)
	if err != nil {
		return nil, errors.Join(err, agent.Close())
	}
	return w.Owning(agent), nil
}

// Omniwitness starts an omniwitness for the logs, with its files in dir. With these flags it opens
// no other port and connects to nothing: its built-in logs are only keys that it accepts.
func Omniwitness(dir string, logs ...proofs.VKey) (*Witness, error) {
	secret, plain, err := note.GenerateKey(rand.Reader, "omniwitness.example")
	if err != nil {
		return nil, err
	}
	list := []byte("Logs:\n")
	for _, log := range logs {
		list = fmt.Appendf(list, "  - Origin: %q\n    PublicKey: %q\n", log.Name(), log)
	}
	keyFile := filepath.Join(dir, "omniwitness.key")
	listFile := filepath.Join(dir, "omniwitness.yaml")
	err = errors.Join(os.WriteFile(keyFile, []byte(secret), 0o600), os.WriteFile(listFile, list, 0o600))
	if err != nil {
		return nil, err
	}
	return start(testkit.Must(fnote.VKeyToCosignatureV1(plain)), "omniwitness", "-metrics_listen=",
		"-private_key_path", keyFile, "-additional_logs", listFile, "-db_file", filepath.Join(dir, "omniwitness.db"))
}

func start(vkey, program string, args ...string) (*Witness, error) {
	address := FreeAddress()
	stop, err := Serve(exec.Command(program, append(args, "-listen", address)...), address)
	if err != nil {
		return nil, err
	}
	return &Witness{proofs.VKey(vkey), "http://" + address, stop}, nil
}

// FreeAddress picks a port on loopback, since no peer says which one it got.
func FreeAddress() string {
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// Serve starts a server, and returns once it listens at address.
func Serve(command *exec.Cmd, address string) (stop func(), _ error) {
	var output bytes.Buffer
	command.Stdout = &output
	command.Stderr = &output
	if err := command.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	} // Both fail only because it has ended.
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			return stop, conn.Close()
		}
	}
	stop()
	return nil, fmt.Errorf("%s did not start: %s", command.Path, &output)
}
