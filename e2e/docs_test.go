package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"rlog/internal/testkit"
)

// Tests and benchmarks would run this test again, or for minutes.
var checksOfTheProject = regexp.MustCompile(`^((\w+=\S* )*(go test|go run \./tools/bench|\.ci/\S+)( .*)?\n)+$`)

// A page's blocks of commands run in order, in an empty directory, after testdata/docs/PAGE.sh if
// there is one. Only a block after "<!-- not run: REASON -->" is left out.
func TestCommandsInTheDocsRunAsWritten(t *testing.T) {
	t.Parallel()
	for _, page := range manualPages(t) {
		blocks := slices.DeleteFunc(page.blocks,
			func(b commandBlock) bool { return b.notRun != "" || checksOfTheProject.MatchString(b.script) })
		if len(blocks) == 0 || page.name() == consortiumPage { // That page has a test with a machine for each party.
			continue
		}
		t.Run(page.name(), func(t *testing.T) {
			w := newWorld(t)
			site := loopbackSite{t, map[string]string{}}
			for i, block := range blocks {
				w.write(fmt.Sprint(".blocks/", i+1), []byte(site.adapt(block.script)))
			}
			script := testkit.ReadFile(t, "testdata/docs/common.sh")
			if setting, err := os.ReadFile("testdata/docs/" + page.name() + ".sh"); err == nil {
				script = append(script, setting...)
			}
			w.write(".script",
				fmt.Appendf(nil, "%s\nwhile ((block < %d)); do next; done\n", site.adapt(string(script)), len(blocks)))
			w.withEnv("HOME="+w.dir).withEnv("REPOSITORY="+testkit.Root()).run(0, "bash", ".script")
			if w.exists(".missing") {
				testkit.Missing(t, string(w.read(".missing")))
			}
		})
	}
}

// A loopbackSite gives each address in a page a port of its own on loopback.
type loopbackSite struct {
	t         *testing.T
	addresses map[string]string
}

var (
	shownAddress = regexp.MustCompile(`https://[\w.-]+\.example\b|127\.0\.0\.1:\d+`)
	otherURL     = regexp.MustCompile(`\w+://[\w.-]+`)
	systemPath   = regexp.MustCompile(`([ ="])/(etc|var|srv|usr)/`)
	serverLine   = regexp.MustCompile(
		`(?m)^( *)((rlog serve|rlog-witness serve|rlog proxy .*--upstream|` +
			`rlog record .*--state|rlog view) [^#&\n]*)(& *)?(#.*)?$`)
	failingLine = regexp.MustCompile(`(?m)^(.*\S) +# .*exits (\d).*$`)

	sameAddress = map[string]string{
		"https://log.example": "127.0.0.1:7380",
		"https://w1.example":  "127.0.0.1:7381",
	}
	defaultAddresses = map[string]string{"rlog serve": "127.0.0.1:7380", "rlog-witness serve": "127.0.0.1:7381"}
)

// adapt keeps a script within its directory and loopback, and does what its reader would: it waits
// for a server to start, and goes on after a failure that the page announces.
func (s loopbackSite) adapt(script string) string {
	script = serverLine.ReplaceAllStringFunc(script, func(line string) string {
		parts := serverLine.FindStringSubmatch(line)
		address, known := defaultAddresses[parts[3]]
		if strings.Contains(line, " -- ") { // It ends with the command that it runs.
			return line
		}
		if strings.Contains(line, "--listen") {
			return "start " + parts[2]
		}
		if parts[3] == "rlog view" {
			return "start " + parts[2] + " --no-open"
		}
		if known {
			return "start " + parts[2] + " --listen " + address
		}
		return "start " + parts[2] + " --listen 127.0.0.1:0"
	})
	script = failingLine.ReplaceAllString(script, `code=0; { $1; } || code=$$?; ((code == $2))`)
	script = systemPath.ReplaceAllString(script, "$1./$2/")
	script = shownAddress.ReplaceAllStringFunc(script, func(shown string) string {
		if strings.HasPrefix(shown, "https://") {
			return "http://" + s.address(shown)
		}
		return s.address(shown)
	})
	for _, url := range otherURL.FindAllString(script, -1) {
		if url != "http://127.0.0.1" {
			s.t.Fatalf("a test must not reach %s; use a host under .example", url)
		}
	}
	return script
}

// Ports come from below the range that the system hands out, so that no other test takes one before its server starts.
var firstPort, portsTaken = 20_000 + rand.Int32N(10_000), new(atomic.Int32)

func (s loopbackSite) address(shown string) string {
	if same, ok := sameAddress[shown]; ok {
		shown = same
	} else if shown == "127.0.0.1:0" {
		return shown
	}
	for s.addresses[shown] == "" {
		address := fmt.Sprint("127.0.0.1:", firstPort+portsTaken.Add(1))
		if free, err := net.Listen("tcp", address); err == nil {
			s.addresses[shown] = address
			testkit.NoError(s.t, free.Close())
		}
	}
	return s.addresses[shown]
}

func TestCommandsAndFlagsNamedInTheDocsExist(t *testing.T) {
	w := newWorld(t)
	help := w.allHelp()
	for _, page := range manualPages(t) {
		mentions := page.code
		for _, block := range page.blocks {
			mentions = append(mentions, block.script)
		}
		for _, words := range invocations(strings.Join(mentions, "\n")) {
			command, rest := help.find(words)
			if len(rest) > 0 && help.holdsCommands(command) && commandName.MatchString(rest[0]) {
				t.Errorf("%s: there is no command %q", page.name(), command+" "+rest[0])
			}
			for _, word := range rest {
				if word == "--" {
					break
				}
				if flag, _, _ := strings.Cut(word, "="); strings.HasPrefix(flag, "--") && !help.hasFlag(command, flag) {
					t.Errorf("%s: %s has no flag %s", page.name(), command, flag)
				}
			}
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manualPages(t)
	linked := map[string]bool{}
	for _, page := range pages {
		for _, link := range page.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := page.path
			if file != "" {
				target = filepath.Join(filepath.Dir(page.path), file)
			}
			if page.name() == "README" {
				linked[target] = true
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %s leads to no file", page.name(), link)
			} else if anchor != "" && !slices.ContainsFunc(pages,
				func(p *manualPage) bool { return p.path == target && slices.Contains(p.anchors, anchor) }) {
				t.Errorf("%s: %s leads to no heading", page.name(), link)
			}
		}
	}
	for _, page := range pages {
		if page.name() != "README" && !linked[page.path] {
			t.Errorf("the README has no link to %s", page.name())
		}
	}
}
