// Command release builds rlog's archives and their checksums. One commit and one version of Go
// always give the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func main() {
	out := flag.String("out", "dist", "write to the new directory `DIR`")
	only := flag.String("only", "", "build only the `TARGETS`, such as linux-amd64,page")
	check := flag.Bool("check", false, "type-check the targets that --only leaves out")
	flag.Parse()
	if err := run(*out, *only, *check); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(2)
	}
}

func run(out, only string, check bool) error {
	chosen, others, err := choose(only)
	if err != nil {
		return err
	}
	if flag.NArg() > 0 {
		return errors.New("this command takes no arguments; see go run ./tools/release --help")
	}
	if _, err := os.Lstat(out); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is in the way; remove it, or name a new directory with --out", out)
	}
	source, err := readSource()
	if err != nil {
		return err
	}
	for i := 0; check && i < len(others); i++ {
		fmt.Fprintln(os.Stderr, "type-checking", others[i].name)
		if err := others[i].typeCheck(); err != nil {
			return fmt.Errorf("%s: %w", others[i].name, err)
		}
	}
	var results []file
	var sums []byte
	for _, t := range chosen {
		fmt.Fprintln(os.Stderr, "building", t.name)
		archive, err := t.archive(source)
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		results = append(results, archive)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.content), archive.name)
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for _, result := range append(results, file{"SHA256SUMS", plain, sums}) {
		if err := os.WriteFile(filepath.Join(out, result.name), result.content, result.mode); err != nil {
			return err
		}
		fmt.Println(filepath.Join(out, result.name))
	}
	return nil
}

func choose(only string) (chosen, others []target, _ error) {
	var known []string
	names := strings.Split(only, ",")
	for _, t := range targets {
		known = append(known, t.name)
		if only == "" || slices.Contains(names, t.name) {
			chosen = append(chosen, t)
		} else {
			others = append(others, t)
		}
	}
	i := slices.IndexFunc(names, func(name string) bool { return !slices.Contains(known, name) })
	if i >= 0 && only != "" {
		return nil, nil, fmt.Errorf("there is no target %q; choose from %s", names[i], strings.Join(known, ", "))
	}
	return chosen, others, nil
}

// A source is the commit that is released.
type source struct {
	version string
	time    time.Time
	manual  []string
}

var plainVersion = regexp.MustCompile(`^[\w.+-]+$`)

func readSource() (s source, err error) {
	if _, err := os.Stat("tools/release/main.go"); err != nil {
		return s, errors.New("this is not the top of rlog's repository; run it there")
	}
	s.version, err = output(nil, "git", "describe", "--tags", "--match=v*", "--always", "--dirty", "--abbrev=12")
	if err != nil {
		return s, fmt.Errorf("the version comes from git, so run this in a clone: %w", err)
	}
	if !plainVersion.MatchString(s.version) {
		return s, fmt.Errorf("%q cannot be part of a file's name; use a tag such as v1.2.3", s.version)
	}
	committed, err := output(nil, "git", "log", "-1", "--no-show-signature", "--format=%ct")
	if err != nil {
		return s, err
	}
	seconds, err := strconv.ParseInt(committed, 10, 64)
	if err != nil {
		return s, err
	}
	listed, err := output(nil, "git", "ls-files", "README.md", "CHANGELOG.md", "docs", "deploy", "api/openapi.yaml")
	s.time = time.Unix(seconds, 0).UTC()
	s.manual = strings.Split(listed, "\n")
	return s, err
}

// output runs a program with further settings in its environment.
func output(settings []string, program string, args ...string) (string, error) {
	var complaints bytes.Buffer
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), settings...)
	command.Stderr = &complaints
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, &complaints)
	}
	return strings.TrimSpace(string(text)), nil
}
