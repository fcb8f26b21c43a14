package witness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/proofs"
)

// Join makes the witness in dir cosign for an invitation's log, and enters it in that log's policy. If dir
// holds no witness, it makes one with the given key. It may be called again, also after it has succeeded.
func Join(ctx context.Context, dir string, invitation *api.Invitation, key KeySpec) (proofs.VKey, error) {
	if invitation.Kind != registry.KindWitness {
		return "", fmt.Errorf("this invitation is for the %s %q; use it with rlog join", invitation.Kind,
			invitation.Name)
	}
	vkey, err := existingKey(dir, invitation.Name)
	if err != nil {
		return "", err
	}
	remote, err := client.NewInvited(invitation)
	if err != nil {
		return "", err
	}
	defer remote.Close()
	_, refusal := remote.Invitation(ctx)
	if refusal != nil && !api.HasCode(refusal, api.CodeInvitationUsed) {
		return "", refusal
	}
	info, err := remote.InvitingLog(ctx, invitation)
	if err != nil {
		return "", err
	}
	isOwn := func(w proofs.Witness) bool { return w.VKey == vkey }
	if refusal != nil && slices.ContainsFunc(info.Policy.Witnesses(), isOwn) {
		return vkey, nil
	}
	if refusal != nil {
		return "", refusal
	}
	if vkey == "" {
		vkey, err = Create(dir, invitation.Name, key)
		if err != nil {
			return "", err
		}
	}
	// The log asks for a cosignature as soon as it has the witness.
	if err := AddLog(dir, invitation.VKey, invitation.LogURL); err != nil {
		return "", err
	}
	_, err = remote.Join(ctx, api.Joining{VKey: vkey})
	return vkey, err
}

// existingKey returns the vkey of the witness in dir, or "" if there is none.
func existingKey(dir, name string) (proofs.VKey, error) {
	if _, err := os.Stat(filepath.Join(dir, configFile)); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	c, err := readConfig(dir)
	if err != nil {
		return "", err
	}
	if c.VKey.Name() != name {
		return "", fmt.Errorf("%s holds the witness %q, and the invitation is for %q; ask for one in its name",
			dir, c.VKey.Name(), name)
	}
	return c.VKey, nil
}
