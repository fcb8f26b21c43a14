package httpapi

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"rlog/internal/disk"
	"rlog/internal/textfile"
)

// TokenFile is where a state directory keeps the token that agents send.
const TokenFile = ".token"

const minToken = 16

// Token returns a state directory's token, and makes one if it has none.
func Token(dir string) (string, error) {
	path := filepath.Join(dir, TokenFile)
	err := disk.Create(path, []byte(rand.Text()+"\n"), disk.PrivateFile)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(textfile.UnixText(text))
	if len(token) < minToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf(
			"%s must hold one word of %d or more ASCII characters; remove it, and a new token is made", path, minToken)
	}
	return token, nil
}

// Listen listens on a loopback HOST:PORT, or on unix:PATH. It returns the address that a wrapper takes.
// stateDir is the Recorder's directory.
func Listen(address, stateDir string) (_ net.Listener, url string, _ error) {
	if path, isSocket := strings.CutPrefix(address, "unix:"); isSocket {
		return listenOnSocket(path, stateDir)
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || !resolved.IP.IsLoopback() {
		return nil, "", fmt.Errorf("%q is neither a loopback HOST:PORT nor unix:PATH; "+
			"to reach another container, share a socket's directory with it", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another address", err)
	}
	return listener, "http://" + listener.Addr().String(), nil
}

func listenOnSocket(path, stateDir string) (_ net.Listener, url string, _ error) {
	if !strings.HasPrefix(filepath.Base(path), ".") && sameDir(filepath.Dir(path), stateDir) {
		return nil, "", fmt.Errorf("%s would be taken for a file of receipts; put it outside the state directory", path)
	}
	if isStaleSocket(path) {
		_ = os.Remove(path) // If it stays, listening says so.
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, "", err
	}
	// The agent may be another user. The token keeps others out, as it does on loopback.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, "", errors.Join(err, listener.Close())
	}
	return listener, "unix:" + path, nil
}

func sameDir(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// isStaleSocket spots what a killed process leaves.
func isStaleSocket(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
