package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"rlog/api/registry"
	"rlog/internal/cmdline"
	"rlog/internal/profile"
)

const noProfile = "none"

func profileFlag(usage string) cli.Flag {
	return &cli.StringFlag{Name: "profile", EnvVars: []string{"RLOG_PROFILE"}, Usage: usage}
}

// Which commands take which of a profile's files. All that take a token take its log and token.
var (
	trustUsers = []string{"add", "prove", "refresh", "verify", "view", "reconcile", "audit", "monitor", "page", "calls"}
	signers    = []string{"sign", "proxy", "record"}
	recorders  = []string{"proxy", "record"}
	// These cover only the profile's member, unless they are told otherwise.
	selfAuditors = []string{"audit", "monitor"}
)

// useProfile has the commands fill in the flags that they are not given from what rlog join has saved.
func useProfile(commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		useProfile(command.Subcommands...)
		takesFiles := slices.Contains(trustUsers, command.Name) || slices.Contains(signers, command.Name)
		if command.Action == nil || (!takesFiles && findFlag(command, "token-file") == nil) {
			continue
		}
		command.Flags = append(command.Flags,
			profileFlag(`take what is not given from the profile in `+"`DIR`"+`, or from "none" (default: your own)`))
		action := command.Action
		command.Action = func(c *cli.Context) error {
			if err := applyProfile(c); err != nil {
				return err
			}
			return action(c)
		}
	}
	return commands
}

func findFlag(command *cli.Command, name string) cli.Flag {
	for _, flag := range command.Flags {
		if flag.Names()[0] == name {
			return flag
		}
	}
	return nil
}

// given returns the values of a flag, from the command line or the environment, leaving out empty ones.
func given(c *cli.Context, name string) []string {
	var values []string
	switch findFlag(c.Command, name).(type) {
	case *cli.StringFlag:
		values = []string{c.String(name)}
	case *cli.StringSliceFlag:
		values = slices.Clone(c.StringSlice(name))
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// loadProfile returns nil if there is none to use.
func loadProfile(c *cli.Context) (*profile.Profile, error) {
	dir := c.String("profile")
	if dir == noProfile || c.Context.Value(throwawayLog{}) != nil {
		return nil, nil
	}
	if dir != "" {
		p, err := profile.Load(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s holds no profile; check the path, or make one with rlog join", dir)
		}
		return p, err
	}
	dir, err := profile.DefaultDir()
	if err != nil || !isDir(dir) {
		return nil, nil //nolint:nilerr // A user with no home has no profile.
	}
	p, err := profile.Load(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return p, err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

type profileKey struct{}

// activeProfile returns the profile that the command has taken its flags from, or nil.
func activeProfile(c *cli.Context) *profile.Profile {
	p, _ := c.Context.Value(profileKey{}).(*profile.Profile)
	return p
}

func applyProfile(c *cli.Context) error {
	p, err := loadProfile(c)
	if err != nil || p == nil {
		return err
	}
	// Another log must get neither the token nor receipts under the key.
	logs := given(c, "log")
	if len(logs) > 1 || (len(logs) == 1 && !p.IsFor(logs[0])) || c.Bool("no-log") {
		return nil
	}
	c.Context = context.WithValue(c.Context, profileKey{}, p)
	if path := p.Find(profile.IdentityKey); path != "" && slices.Contains(recorders, c.Command.Name) {
		cmdline.Err(c).Linef("Tools that run as this user can read %s. Move it off this machine.", path)
	}
	for name, value := range profileValues(c, p) {
		if value == "" || findFlag(c.Command, name) == nil || len(given(c, name)) > 0 {
			continue
		}
		if err := c.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}

// profileValues returns what a profile has for the command, by the flag's name.
func profileValues(c *cli.Context, p *profile.Profile) map[string]string {
	command := c.Command.Name
	values := map[string]string{"log": p.Log}
	isOther := func(name string) bool { return name != p.Name }
	if command != "trust" && !slices.ContainsFunc(given(c, "member"), isOther) { // That one's --identity names others'.
		values["identity"] = p.Find(profile.IdentityKey)
	}
	switch {
	case os.Getenv("RLOG_TOKEN") != "":
	case slices.Contains(recorders, command):
		values["token-file"] = p.Find(profile.RecorderToken)
	default:
		values["token-file"] = p.Find(profile.AdminToken, profile.RecorderToken)
	}
	if slices.Contains(signers, command) {
		values["key"] = p.Find(profile.AgentKey)
	}
	// Keys that are given say whom to believe, and so choose the check.
	if slices.Contains(trustUsers, command) && len(given(c, "key"))+len(given(c, "approver-key")) == 0 {
		values["trust"] = p.Path(profile.Trust)
	}
	if slices.Contains(selfAuditors, command) && p.Kind == registry.KindMember && len(given(c, "trust")) == 0 {
		values["member"] = p.Name
	}
	if command == "prove" && c.Bool("complete") {
		values["sign"] = p.Find(profile.AgentKey)
	}
	if command == "trust" && !c.IsSet("from") {
		values["out"] = p.Path(profile.Trust)
		// A member hands this file to its customers, who are not to learn the other members' names.
		namesOthers := c.IsSet("out") || c.IsSet("identity") || c.IsSet("delegate")
		if !namesOthers && p.TrustsOnlyItself() {
			values["member"] = p.Name
		}
	}
	return values
}
