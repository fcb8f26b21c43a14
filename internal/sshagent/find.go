package sshagent

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Find returns the agent's key with the given fingerprint. It never picks one by itself: an
// agent's only key may well be someone's login.
func Find(socket, fingerprint string) (*Key, error) {
	if socket == "" {
		return nil, errors.New("no ssh-agent is named; give its socket")
	}
	keys, err := Keys(socket)
	if err != nil {
		return nil, err
	}
	var held []string
	for _, key := range keys {
		if key.fingerprint() == fingerprint {
			return key, nil
		}
		held = append(held, key.fingerprint())
	}
	return nil, fmt.Errorf("name one of the ssh-agent's Ed25519 keys by its fingerprint; it holds %s",
		cmp.Or(strings.Join(held, ", "), "none"))
}
