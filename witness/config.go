package witness

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gofrs/flock"

	"rlog/internal/disk"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
)

// The files of a witness's directory.
const (
	configFile   = "witness.json"
	keyFile      = "witness.key"
	servingFile  = "serving.json"
	rollbackFile = "rollback.json"
	statesDir    = "state"
	tableFile    = "table" // within statesDir

	configFormat = "rlog/witness/v1"
)

// config is what the operator has set. There is no way to remove a log: a witness that forgot
// one could be made to cosign its fork.
type config struct {
	Format string      `json:"format"`
	VKey   proofs.VKey `json:"vkey"`
	// SSHAgent is the socket of the agent that holds the key, if keyFile does not.
	SSHAgent string `json:"ssh_agent,omitzero"`
	Logs     []Log  `json:"logs"`
	Peers    []Peer `json:"peers"`
	// Awaited has the peers whose addresses are confirmed, and whose keys are not known yet.
	Awaited []awaitedPeer `json:"awaited_peers,omitempty"`
}

// A Log is a log to cosign for.
type Log struct {
	VKey proofs.VKey `json:"vkey"`
	// Origin is needed only if it is not the key's name.
	Origin string `json:"origin,omitzero"`
	// URL is where the log's tiles are. Without it, heads of different sizes cannot be compared.
	URL     string `json:"url,omitzero"`
	Contact string `json:"contact,omitzero"`
}

func (l Log) origin() string { return cmp.Or(l.Origin, l.VKey.Name()) }

// parse checks the log. Its address may be nil.
func (l Log) parse() (key proofs.LogKey, address *url.URL, err error) {
	if key, err = proofs.NewLogKey(l.origin(), l.VKey); err != nil {
		return key, nil, err
	}
	if len(key.Origin) > 255 || strings.ContainsFunc(key.Origin, unicode.IsControl) {
		return key, nil, fmt.Errorf("%q cannot be an origin: use up to 255 bytes of text on one line", key.Origin)
	}
	if l.URL != "" {
		address, err = httpclient.ParseURL(l.URL)
	}
	return key, address, err
}

// A Peer is a witness to gossip with.
type Peer struct {
	VKey proofs.VKey `json:"vkey"`
	// URL is the prefix of its monitoring paths.
	URL string `json:"url"`
}

func (p Peer) parse() (witness proofs.Witness, err error) {
	witness.VKey = p.VKey
	if witness.Verifier, err = p.VKey.WitnessVerifier(); err == nil {
		witness.URL, err = httpclient.ParseURL(p.URL)
	}
	return witness, err
}

// Create makes a witness in a new or empty directory, and returns its vkey.
func Create(dir, name string, spec KeySpec) (proofs.VKey, error) {
	if err := proofs.CheckName(name); err != nil {
		return "", err
	}
	c := &config{Format: configFormat}
	secret, err := spec.provide(name, c)
	if err != nil {
		return "", err
	}
	if err := disk.NewDir(dir, disk.PrivateDir); err != nil {
		return "", err
	}
	if err := os.Mkdir(filepath.Join(dir, statesDir), disk.PrivateDir); err != nil {
		return "", err
	}
	if err := disk.Create(newTable(dir).path, nil, disk.PrivateFile); err != nil {
		return "", err
	}
	if secret != "" {
		if err := disk.Create(filepath.Join(dir, keyFile), []byte(secret+"\n"), disk.PrivateFile); err != nil {
			return "", err
		}
	}
	return c.VKey, disk.WriteJSON(filepath.Join(dir, configFile), c)
}

// AddLog makes the witness in dir cosign for a log. A running witness picks it up.
func AddLog(dir string, vkey proofs.VKey, address string) error {
	_, refused, err := AddLogs(dir, Log{VKey: vkey, URL: address})
	return errors.Join(append(refused, err)...)
}

// AddLogs is AddLog for many. It returns how many were new, and a refusal for each whose origin the
// witness knows under another key. A log that it knows already gets the new URL and contact, if any.
func AddLogs(dir string, logs ...Log) (added int, refused []error, err error) {
	for _, log := range logs {
		if _, _, err := log.parse(); err != nil {
			return 0, nil, err
		}
	}
	err = editConfig(dir, func(c *config) error {
		var origins []string
		places := map[string]int{}
		for i, known := range c.Logs {
			places[known.origin()] = i
		}
		for _, log := range logs {
			i, isKnown := places[log.origin()]
			switch {
			case !isKnown:
				places[log.origin()] = len(c.Logs)
				c.Logs = append(c.Logs, log)
				origins = append(origins, log.origin())
			case c.Logs[i].VKey == log.VKey:
				c.Logs[i].URL, c.Logs[i].Contact = cmp.Or(log.URL, c.Logs[i].URL), cmp.Or(log.Contact,
					c.Logs[i].Contact)
			default:
				refused = append(refused, fmt.Errorf(
					"the witness knows %q under another key; a log with a new key needs a new origin", log.origin()))
			}
		}
		// The states come first, so that a listed log without one always means a loss.
		all, err := readStates(newTable(dir))
		added = len(origins)
		if err != nil {
			return err
		}
		return all.create(origins)
	})
	return added, refused, err
}

// AddPeers makes the witness in dir gossip with others, or gives those that it has a new URL.
// A running witness picks them up.
func AddPeers(dir string, peers ...Peer) error {
	return editConfig(dir, func(c *config) error {
		for _, peer := range peers {
			if _, err := peer.parse(); err != nil {
				return err
			}
			if peer.VKey == c.VKey {
				return errors.New("this is the witness's own vkey; give the peer's")
			}
			c.Peers = append(slices.DeleteFunc(c.Peers, func(known Peer) bool { return known.VKey == peer.VKey }), peer)
		}
		return nil
	})
}

// RemovePeer ends the gossip with the peer of the given name or vkey, or the wait for one at an address.
func RemovePeer(dir, nameOrKey string) error {
	return editConfig(dir, func(c *config) error {
		if c.stopAwaiting(nameOrKey) {
			return nil
		}
		before := len(c.Peers)
		c.Peers = slices.DeleteFunc(c.Peers, func(peer Peer) bool { return peer.VKey.GoesBy(nameOrKey) })
		if len(c.Peers) != before-1 {
			return fmt.Errorf("%d of the witness's peers go by %q; give the name or vkey of one", before-len(c.Peers),
				nameOrKey)
		}
		return nil
	})
}

func editConfig(dir string, edit func(*config) error) error {
	if _, err := readConfig(dir); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, configFile+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	c, err := readConfig(dir)
	if err == nil {
		err = edit(c)
	}
	if err != nil {
		return err
	}
	return disk.WriteJSON(filepath.Join(dir, configFile), c)
}

func readConfig(dir string) (*config, error) {
	var c config
	err := disk.ReadJSON(filepath.Join(dir, configFile), configFormat, &c)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no witness; check the path, or make one with rlog-witness init", dir)
	}
	return &c, err
}
