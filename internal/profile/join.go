package profile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/disk"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// JoinOptions are a member's choices. The zero value makes an identity key in the profile.
type JoinOptions struct {
	// Identity, if set, is an identity key that is kept elsewhere.
	Identity *receipts.PrivateKey
	// NoIdentity leaves the member with keys that verifiers pin one by one.
	NoIdentity bool
}

// A joining is one run of Join.
type joining struct {
	*Profile
	invitation *api.Invitation
	options    JoinOptions
	// identity and agent are nil for one who has no such key.
	identity, agent *receipts.PrivateKey
	token           string
}

// Join uses an invitation, and makes a profile in dir. It returns the trust that it has saved there.
// Every secret is on the disk before the log hears of it, so after a failure it may be called again.
func Join(ctx context.Context, dir string, invitation *api.Invitation, options JoinOptions) (
	*Profile, *proofs.Trust, error,
) {
	if invitation.Kind == registry.KindWitness {
		return nil, nil, errors.New("this invitation is for a witness; use it with rlog-witness join")
	}
	j := &joining{invitation: invitation, options: options}
	if err := j.enter(ctx, dir); err != nil {
		return nil, nil, err
	}
	trust, err := j.finish(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; %q has joined, and the same command will finish its profile", err, j.Name)
	}
	return j.Profile, trust, nil
}

// enter goes as far as using up the invitation. It writes nothing for one that is refused.
func (j *joining) enter(ctx context.Context, dir string) error {
	invited, err := client.NewInvited(j.invitation)
	if err != nil {
		return err
	}
	defer invited.Close()
	var readErr error
	j.Profile, readErr = read(dir)
	resumes := readErr == nil && j.Joining == j.invitation.ID
	_, err = invited.Invitation(ctx)
	if resumes && api.HasCode(err, api.CodeInvitationUsed) {
		return j.resume(ctx, err)
	}
	if err != nil {
		return err
	}
	if err := invited.CheckInvitation(ctx, j.invitation); err != nil {
		return err
	}
	if !resumes {
		if err := j.begin(dir, readErr); err != nil {
			return err
		}
	}
	if err := j.makeSecrets(); err != nil {
		return err
	}
	request := api.Joining{Token: j.token}
	if j.identity != nil {
		request.IdentityKey = j.identity.Public().Public
	}
	_, err = invited.Join(ctx, request)
	return err
}

// begin starts the profile. readErr is what came of looking for one there.
func (j *joining) begin(dir string, readErr error) error {
	if !errors.Is(readErr, fs.ErrNotExist) {
		return fmt.Errorf("%s holds a profile already; move it away, or name another directory for this one", dir)
	}
	if err := disk.NewDir(dir, disk.PrivateDir); err != nil {
		return err
	}
	j.Profile = &Profile{
		Dir: dir, Format: format, Log: j.invitation.LogURL, Name: j.invitation.Name, Kind: j.invitation.Kind,
		Joining: j.invitation.ID,
	}
	return j.save()
}

// resume goes on if it was this profile that used the invitation, and otherwise returns used.
func (j *joining) resume(ctx context.Context, used error) error {
	if err := j.makeSecrets(); err != nil {
		return err
	}
	remote, err := client.New(j.Log, client.Options{Token: j.token})
	if err != nil {
		return err
	}
	defer remote.Close()
	_, err = remote.Keys(ctx)
	if api.HasCode(err, api.CodeUnauthorized) {
		return used
	}
	return err
}

func (j *joining) makeSecrets() (err error) {
	if j.Find(AdminToken) == "" {
		if err := j.saveToken(AdminToken, api.NewToken()); err != nil {
			return err
		}
	}
	j.token, err = j.readToken(AdminToken)
	if err != nil || j.Kind != registry.KindMember {
		return err
	}
	j.identity = j.options.Identity
	if j.identity == nil && !j.options.NoIdentity {
		j.identity, err = j.MakeKey(IdentityKey)
		if err != nil {
			return err
		}
	}
	j.agent, err = j.MakeKey(AgentKey)
	return err
}

func (j *joining) finish(ctx context.Context) (*proofs.Trust, error) {
	remote, err := client.New(j.Log, client.Options{Token: j.token})
	if err != nil {
		return nil, err
	}
	defer remote.Close()
	if j.agent != nil {
		if err := j.registerAgent(ctx, remote); err != nil {
			return nil, err
		}
	}
	if j.agent != nil && j.Find(RecorderToken) == "" {
		if err := j.issueRecorderToken(ctx, remote); err != nil {
			return nil, err
		}
	}
	trust, err := j.fetchTrust(ctx, remote)
	if err != nil {
		return nil, err
	}
	if err := j.saveTrust(trust); err != nil {
		return nil, err
	}
	j.Joining = ""
	return trust, j.save()
}

func (j *joining) registerAgent(ctx context.Context, remote *client.Log) error {
	keys := client.KeyEditor{Log: remote, Member: j.Name, Identity: j.identity}
	return keys.Add(ctx, client.NewKey{Private: j.agent}, receipts.RoleAgent, "")
}

func (p *Profile) issueRecorderToken(ctx context.Context, remote *client.Log) error {
	changed, err := remote.ChangeTokens(ctx, p.Name,
		api.TokenChange{Issue: true, Scope: registry.ScopeAdd, Label: "recorder"})
	if err != nil {
		return err
	}
	return p.saveToken(RecorderToken, changed.Token)
}

// RenewRecorderToken gives a member's profile a new token for its recorders, once the old one is revoked.
func (p *Profile) RenewRecorderToken(ctx context.Context) error {
	token, err := p.readToken(AdminToken)
	if err != nil {
		return err
	}
	remote, err := client.New(p.Log, client.Options{Token: token})
	if err != nil {
		return err
	}
	defer remote.Close()
	return p.issueRecorderToken(ctx, remote)
}

// fetchTrust takes the log's keys and policy only as the invitation pins them. A member's trust holds only
// itself, whose keys it knows.
func (j *joining) fetchTrust(ctx context.Context, remote *client.Log) (*proofs.Trust, error) {
	trust, err := remote.ClaimedTrust(ctx)
	if err != nil {
		return nil, err
	}
	if trust.Logs()[0].VKey != j.invitation.VKey || trust.AdminKeys[j.invitation.VKey.Name()] != j.invitation.AdminKey {
		return nil, client.ErrAnotherLog
	}
	if !trust.Policy.SameRules(j.invitation.Policy) { // The next rlog trust shows the change.
		trust.Heads = nil
		trust.Past = nil
		trust.Seals = nil
	}
	log := trust.Logs()[0]
	if log.URL, err = httpclient.ParseURL(j.Log); err != nil {
		return nil, err
	}
	if trust.Policy, err = j.invitation.Policy.WithLogs(log); err != nil {
		return nil, err
	}
	if j.Kind == registry.KindMember {
		trust, err = trust.Only(j.Name)
		if err == nil {
			err = j.checkOwnKeys(trust.Members[j.Name])
		}
		if err != nil {
			return nil, err
		}
	}
	check, err := remote.CheckKeys(ctx, trust, &proofs.Trust{})
	if err == nil && check.Verdict == findings.Fails {
		err = check.Findings[0]
	}
	return trust, err
}

// checkOwnKeys refuses a list in which the log has put a key of its own choice.
func (j *joining) checkOwnKeys(listed []receipts.Key) error {
	own := []receipts.PublicKey{j.agent.Public().Public}
	if j.identity != nil {
		own = append(own, j.identity.Public().Public)
		if identity := proofs.IdentityKey(listed); identity == nil || identity.Public != own[1] {
			return fmt.Errorf("the log does not list %s as the identity key of %q", own[1], j.Name)
		}
	}
	for _, key := range listed {
		if !j.invitation.NewIdentity && !slices.Contains(own, key.Public) {
			return fmt.Errorf("the log gives %q the key %s, which was not made here", j.Name, key.Public)
		}
	}
	return nil
}
