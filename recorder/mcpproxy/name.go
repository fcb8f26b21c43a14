package mcpproxy

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// launchers are the programs whose first argument says which server runs.
var launchers = []string{"npx", "bunx", "uvx", "node", "python", "python3"}

// plainWord matches a package or a script, and no address or setting.
var plainWord = regexp.MustCompile(`^[@\w./][@\w./-]{0,99}$`)

// Name says which server the command runs. A command line may hold a password, so the name has only the
// program and what it launches. A short hash of the rest tells two uses of one server apart.
func (c Command) Name() string {
	name := filepath.Base(c.Args[0])
	rest := c.Args[1:]
	if len(rest) > 0 && slices.Contains([]string{"-y", "--yes", "-m"}, rest[0]) {
		rest = rest[1:]
	}
	if len(rest) > 0 && slices.Contains(launchers, name) && plainWord.MatchString(rest[0]) {
		name += " " + rest[0]
		rest = rest[1:]
	}
	return withMark(name, strings.Join(rest, "\x00"))
}

// Name is the upstream's host. A path or query may hold a key, so those are only in a short hash.
func (u Upstream) Name() string {
	address, err := url.Parse(u.URL)
	if err != nil {
		return ""
	}
	return withMark(address.Host, strings.Trim(address.RequestURI(), "/"))
}

func withMark(name, rest string) string {
	if rest == "" {
		return name
	}
	hash := sha256.Sum256([]byte(rest))
	return fmt.Sprintf("%s #%x", name, hash[:3])
}
