package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"rlog/internal/sshagent"
	"rlog/receipts"
	"rlog/receipts/keyfile"
)

// readKeys reads KEY arguments: each a file, or a key itself. role applies to keys that name none.
func readKeys(arguments []string, role receipts.Role) ([]receipts.Key, error) {
	var all []receipts.Key
	for _, argument := range arguments {
		keys, err := readKey(argument)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if key.Role == "" {
				key.Role = role
			}
			all = append(all, key)
		}
	}
	return all, nil
}

func readKey(argument string) ([]receipts.Key, error) {
	text, fileErr := os.ReadFile(argument)
	if fileErr == nil {
		keys, err := keyfile.ParsePublic(text)
		if err == nil && len(keys) == 0 {
			err = errors.New("the key set is empty")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", argument, err)
		}
		return keys, nil
	}
	keys, err := keyfile.ParsePublic([]byte(argument))
	if err == nil {
		return keys, nil
	}
	if looksLikePath(argument) || errors.Is(fileErr, fs.ErrPermission) {
		return nil, fileErr
	}
	return nil, fmt.Errorf("KEY names no file, and cannot be read as a key: %w", err)
}

// looksLikePath reports whether an argument is safe to repeat: no spelling of a secret key passes.
func looksLikePath(argument string) bool {
	return len(argument) < 32 || (strings.Contains(argument, ".") && !strings.ContainsAny(argument, "{+\n"))
}

// agentPrefix marks a --key that is the fingerprint of a key in the ssh-agent, and no file.
const agentPrefix = "ssh-agent:"

func readPrivateKey(path string) (*receipts.PrivateKey, error) {
	if fingerprint, inAgent := strings.CutPrefix(path, agentPrefix); inAgent {
		key, err := sshagent.Find(os.Getenv("SSH_AUTH_SOCK"), fingerprint)
		if err != nil {
			return nil, fmt.Errorf("SSH_AUTH_SOCK: %w", err)
		}
		return receipts.KeyFromSigner(key)
	}
	text, err := os.ReadFile(path)
	if err != nil && !looksLikePath(path) {
		return nil, fmt.Errorf("--key must name a key file: %w", errors.Unwrap(err))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; check the path, or make a key with rlog keygen", err)
	}
	if err != nil {
		return nil, err
	}
	key, err := keyfile.ParsePrivate(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}
