package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/recorder"
	"rlog/recorder/internal/roster"
)

// logTimeout is how long a page waits for the log.
const logTimeout = 10 * time.Second

// A registry is the log's list of the keys of the member whose receipts the directories hold.
type registry struct {
	log *client.Log
	client.MemberKeys
}

func (c *Console) withLog(ctx context.Context, use func(context.Context, *client.Log) error) error {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	log, release, err := c.options.Log(ctx)
	if err != nil {
		return err
	}
	return errors.Join(use(ctx, log), release())
}

func (c *Console) withRegistry(ctx context.Context, use func(context.Context, registry) error) error {
	return c.withLog(ctx, func(ctx context.Context, log *client.Log) error {
		r := registry{log: log}
		if err := r.load(ctx, c.options.Dirs); err != nil {
			return err
		}
		return use(ctx, r)
	})
}

func (c *Console) readRegistry(ctx context.Context) (keys client.MemberKeys, err error) {
	err = c.withRegistry(ctx, func(_ context.Context, r registry) error {
		keys = r.MemberKeys
		return nil
	})
	return keys, err
}

func (r *registry) load(ctx context.Context, dirs []string) error {
	for _, dir := range dirs {
		var keys client.MemberKeys
		if err := r.log.UpdateMemberKeys(ctx, firstSigner(dir), &keys); err != nil {
			return err
		}
		if keys.Member == "" {
			continue
		}
		if r.Member != "" && r.Member != keys.Member {
			return fmt.Errorf("the state directories are those of both %q and %q; give each a console of its own",
				r.Member, keys.Member)
		}
		r.MemberKeys = keys
	}
	if r.Member == "" {
		return errors.New("it is not known which of its members you are; give the console your token, or record a call")
	}
	return nil
}

// firstSigner returns the key that a state directory's first receipt names, if there is one.
func firstSigner(dir string) receipts.PublicKey {
	chains, _ := recorder.Chains(dir) // Without them, the log goes by the token.
	for _, chain := range chains {
		if key := firstSignerIn(filepath.Join(dir, chain.File())); key != (receipts.PublicKey{}) {
			return key
		}
	}
	return receipts.PublicKey{}
}

func firstSignerIn(path string) receipts.PublicKey {
	file, err := os.Open(path)
	if err != nil {
		return receipts.PublicKey{}
	}
	defer file.Close()
	for item := range receipts.Read("", file) {
		key, _ := receipts.CarriedKey(item.JSON)
		return key.Public
	}
	return receipts.PublicKey{}
}

// followLog removes a passkey that the log has ended, as after a theft, and then fails. A log that does not
// answer keeps nobody out.
func (c *Console) followLog(ctx context.Context, approver roster.Approver) error {
	if c.options.Log == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	listed, _ := c.readRegistry(ctx)
	if key := listed.Find(approver.Key.Public); key == nil || len(key.Ends) == 0 {
		return nil
	}
	return cmp.Or(c.dismiss(approver), errRemoved)
}

// grantTerms returns what a passkey must sign before an identity key can grant it, or nil if none need do so.
func (c *Console) grantTerms(ctx context.Context, key receipts.Key) (terms []byte, err error) {
	if c.options.Log == nil {
		return nil, nil
	}
	err = c.withRegistry(ctx, func(ctx context.Context, r registry) error {
		identity := proofs.IdentityKey(r.Keys)
		if identity == nil {
			return nil
		}
		identity.Member = r.Member
		info, err := r.log.Info(ctx)
		if err == nil {
			terms = receipts.GrantTerms(info.Origin, *identity, key)
		}
		return err
	})
	return terms, err
}

// register sees to it that the log lists a passkey. The log would refuse its receipts otherwise.
func (c *Console) register(ctx context.Context, key receipts.Key) error {
	if c.options.Log == nil {
		return c.needNoLog()
	}
	return c.withRegistry(ctx, func(ctx context.Context, r registry) error {
		listed := r.Find(key.Public)
		switch {
		case listed == nil:
			_, err := r.log.AddKeys(ctx, r.Member, []receipts.Key{key})
			return err
		case len(listed.Ends) > 0:
			return errors.New("the log has retired this passkey; invite its holder again")
		case listed.Site != key.Site:
			return fmt.Errorf("the log has this passkey for another address, %s", listed.Site.Origin)
		}
		return nil
	})
}

func (c *Console) needNoLog() error {
	for _, dir := range c.options.Dirs {
		sends, err := recorder.SendsToLog(dir)
		if err != nil {
			return err
		}
		if sends {
			return fmt.Errorf("the receipts in %s go to a log, and the console was started without it", dir)
		}
	}
	return nil
}

// retire ends a passkey in the log, once all that it has signed is there.
func (c *Console) retire(ctx context.Context, key receipts.Key) error {
	if c.options.Log == nil {
		return c.needNoLog()
	}
	return c.withRegistry(ctx, func(ctx context.Context, r registry) error {
		if listed := r.Find(key.Public); listed == nil || len(listed.Ends) > 0 {
			return nil
		}
		for _, dir := range c.options.Dirs {
			unsent, err := recorder.UnsentAnswers(dir)
			if err != nil {
				return err
			}
			if unsent {
				return errUnsent
			}
		}
		_, err := r.log.RetireKeys(ctx, r.Member, api.Retirement{Keys: []receipts.Key{key}})
		return err
	})
}

var errUnsent = errors.New("decisions wait to be sent to the log, which would refuse them from a retired key; " +
	"let the recorder send them, and try again")
