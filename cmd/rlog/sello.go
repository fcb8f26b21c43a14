package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"rlog/client"
	"rlog/internal/cmdline"
	"rlog/internal/selloowner"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/sello"
)

func selloCommand() *cli.Command {
	root := &cli.StringFlag{Name: "root", Usage: "the public `KEY` of the trust root that signs the registry"}
	return &cli.Command{
		Name: "sello", Usage: "fetch and decrypt the receipts that services sign with Sello",
		Description: "Example:\n   rlog sello open --help",
		Subcommands: []*cli.Command{
			{
				Name:      "open",
				Usage:     "fetch an agent's receipts, verify their proofs and decrypt them",
				ArgsUsage: "[PROOF]",
				Description: "The receipts come from the log, or from a proof file that a service has sent.\n\n" +
					"Example:\n   rlog sello open --log https://log.example --trust trust --registry registry.json " +
					"--root root.pub --owner-key owner.key --agent-tokens tokens.txt --out sello.json",
				Flags: logFlags(
					trustFlag("by which to judge the log's heads"),
					&cli.StringFlag{
						Name:  "owner-key",
						Usage: "the `FILE` of the private key that receipts are encrypted to",
					},
					&cli.StringFlag{
						Name:  "agent-tokens",
						Usage: "the `FILE` of the agent's tokens, one a line, or - for stdin",
					},
					&cli.StringFlag{Name: "registry", Usage: "the `FILE` of services' keys, with FILE.sig beside it"},
					root,
					&cli.StringSliceFlag{
						Name:  "service",
						Usage: "with no registry, the `IDENTIFIER` of a service whose key is in the trust; may be repeated",
					},
					&cli.StringFlag{
						Name:  "log-url",
						Usage: "the `URL` by which receipts name the log (default: --log and /api)",
					},
					&cli.BoolFlag{Name: "complete", Usage: "require a service's statement that the receipts are all"},
					&cli.StringFlag{
						Name:  "out",
						Usage: "write the opened receipts and their proofs to the file `PROOF`",
					},
					waitFlag(10*time.Second),
					jsonFlag(),
				),
				Action: openSello,
			},
			{
				Name: "keys", Usage: "print the keys in a signed registry, for other commands", ArgsUsage: "REGISTRY",
				Description: "Its signature is in REGISTRY.sig.\n\n" +
					"Example:\n   rlog sello keys --root root.pub registry.json >services.jwks",
				Flags: []cli.Flag{
					root,
					&cli.StringSliceFlag{
						Name:  "service",
						Usage: "only the keys of the service `IDENTIFIER`; may be repeated",
					},
				},
				Action: printSelloKeys,
			},
		},
	}
}

// maxSelloFile bounds a key, a signature or a list of tokens.
const maxSelloFile = 16 << 20

func readRegistry(c *cli.Context, path string) ([]sello.Service, error) {
	if err := cmdline.Expect(c, 0, -1, "root"); err != nil {
		return nil, err
	}
	roots, err := readKey(c.String("root"))
	if err != nil {
		return nil, err
	}
	if len(roots) > 1 {
		return nil, cmdline.Usagef(c, "--root must be one key")
	}
	text, err := readFileUpTo(path, sello.MaxRegistrySize)
	if err != nil {
		return nil, err
	}
	signature, err := readFileUpTo(path+".sig", maxSelloFile)
	if err != nil {
		return nil, err
	}
	services, err := sello.ParseRegistry(text, signature, roots[0].Public)
	if err == nil && len(services) == 0 {
		err = errors.New("it lists no service")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return services, nil
}

func printSelloKeys(c *cli.Context) error {
	if err := cmdline.Expect(c, 1, 1); err != nil {
		return err
	}
	services, err := readRegistry(c, c.Args().First())
	if err != nil {
		return err
	}
	wanted := c.StringSlice("service")
	for _, name := range wanted {
		if !slices.ContainsFunc(services, func(s sello.Service) bool { return s.Identifier == name }) {
			return fmt.Errorf("the registry has no service %q", name)
		}
	}
	var set receipts.KeySet
	for _, service := range services {
		if len(wanted) > 0 && !slices.Contains(wanted, service.Identifier) {
			continue
		}
		set.Keys = append(set.Keys, service.Key)
		for _, end := range service.Key.Ends {
			cmdline.Err(c).
				Linef("%s has revoked the key %s. In a log that has it, run rlog key retire --compromised %s.",
					service.Identifier, service.Key.Public, end.Compromised.UTC().Format(time.RFC3339))
		}
	}
	return cmdline.PrintJSON(cmdline.Out(c), set)
}

func newSelloOwner(c *cli.Context) (owner *selloowner.Owner, err error) {
	owner = &selloowner.Owner{
		Services: c.StringSlice("service"), LogURL: c.String("log-url"), NeedComplete: c.Bool("complete"),
	}
	if c.IsSet("registry") == c.IsSet("service") {
		return nil, cmdline.Usagef(c, "give either --registry with --root, or --service")
	}
	if c.IsSet("registry") {
		if owner.Registry, err = readRegistry(c, c.String("registry")); err != nil {
			return nil, err
		}
	}
	if owner.LogURL == "" {
		if owner.LogURL, err = sello.LogURL(c.String("log")); err != nil {
			return nil, cmdline.Usagef(c, "%v; give --log-url", err)
		}
	}
	if owner.Trust, err = optionalTrust(c); err != nil {
		return nil, err
	}
	key, err := readSecretFile(c, "owner-key")
	if err != nil {
		return nil, err
	}
	if owner.Key, err = sello.ParseOwnerKey(key); err != nil {
		return nil, fmt.Errorf("--owner-key: %w", err)
	}
	owner.TokenRefs, err = readTokenRefs(c)
	return owner, err
}

// readSecretFile leaves the name out of its errors, as it may be the secret itself.
func readSecretFile(c *cli.Context, flag string) ([]byte, error) {
	text, err := readWhole(c, c.String(flag), maxSelloFile)
	if cause := errors.Unwrap(err); cause != nil {
		return nil, fmt.Errorf("--%s must name a file: %w", flag, cause)
	}
	return text, err
}

func readTokenRefs(c *cli.Context) (refs []receipts.Hash, _ error) {
	text, err := readSecretFile(c, "agent-tokens")
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{"Bearer": true}
	for token := range strings.FieldsSeq(string(receipts.DecodeBytes(text))) {
		if !seen[token] {
			refs = append(refs, sello.TokenRef(token))
		}
		seen[token] = true
	}
	if len(refs) == 0 {
		return nil, errors.New("--agent-tokens holds no token")
	}
	return refs, nil
}

func openSello(c *cli.Context) error {
	if err := cmdline.Expect(c, 0, 1, "trust", "owner-key", "agent-tokens"); err != nil {
		return err
	}
	owner, err := newSelloOwner(c)
	if err != nil {
		return err
	}
	report, err := reviewSello(c, owner)
	if err != nil {
		return err
	}
	if c.IsSet("out") && len(report.Calls) > 0 {
		text, err := report.File()
		if err != nil {
			return err
		}
		if err := writeProof(c, c.String("out"), text); err != nil {
			return err
		}
	}
	if c.String("out") == "-" { // The proof has stdout to itself.
		c.App.Writer = c.App.ErrWriter
	}
	return conclude(c, report, report.Verdict, func(p *page) { p.selloCalls(report) })
}

func reviewSello(c *cli.Context, owner *selloowner.Owner) (report *selloowner.Report, err error) {
	if c.Args().Present() {
		text, err := readWhole(c, c.Args().First(), proofs.MaxFileSize)
		if err != nil {
			return nil, err
		}
		return owner.Read(c.Args().First(), text)
	}
	err = withLog(c, func(remote *client.Log) (err error) {
		report, err = owner.Fetch(c.Context, remote, c.Duration("wait"))
		return err
	})
	return report, err
}

func (p *page) selloCalls(report *selloowner.Report) {
	p.findings(report.Findings)
	for _, call := range report.Calls {
		duplicate := ""
		if call.Duplicate {
			duplicate = "; a duplicate"
		}
		p.Linef("%s  %s  %s  %s (entry %d, existed by %s%s)", words.Time(call.Time), call.Service, call.ActionType,
			call.Status, call.Index, words.Time(call.ExistedBy), duplicate)
	}
	p.Linef("%s decrypted, each with a witnessed proof", words.Count(len(report.Calls), "receipt"))
	for _, complete := range report.Complete {
		p.Linef("complete: %s has promised that it had logged no others under %s, as of %s",
			complete.Member, complete.Booking, words.Time(complete.AsOf))
	}
	if len(report.Complete) == 0 {
		p.Linef("not shown to be complete: the log could have left receipts out")
	}
	p.notChecked(report.NotChecked)
	p.verdict(report.Verdict)
}
