package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
	"rlog/witness"
)

const consortiumPage = "consortium"

// parties gives the names of those that the page calls so. It shows the commands of the first of each.
var parties = map[string][]string{
	"The operator": {"operator"},
	"Each witness": {"w1", "w2", "w3", "w4"},
	"Each member":  {"contoso", "fabrikam", "northwind"},
	"The auditor":  {"audit"},
}

// The founding of a consortium has a machine for each party. Only hand-overs get from one to another.
type founding struct {
	*world
	site                loopbackSite
	machines            map[string]*world
	printed             map[string]string
	commands, handOvers int
}

func (c *founding) machine(party string) *world {
	if c.machines[party] == nil {
		w := c.withEnv("XDG_CONFIG_HOME=" + c.path(party+"/.config"))
		w.dir = c.path(party)
		w.write("calls.jsonl", []byte(`{"tool_name":"book","booking_id":"BK-1","tool_args":{},"result":"ok"}`))
		c.machines[party] = w
	}
	return c.machines[party]
}

// runBlock runs a block for each party that its first line names.
func (c *founding) runBlock(script string) {
	lines := strings.Split(strings.TrimSpace(script), "\n")
	names := parties[strings.TrimPrefix(lines[0], "# ")]
	if names == nil {
		c.t.Fatalf("the page does not say who runs: %s", script)
	}
	for _, party := range names {
		for _, line := range lines[1:] {
			c.runLine(party,
				strings.Fields(c.site.adapt(strings.ReplaceAll(strings.TrimSuffix(line, "&"), names[0], party))))
		}
	}
}

// runLine uses no shell, so that a line cannot be several commands.
func (c *founding) runLine(party string, words []string) {
	c.commands++
	w := c.machine(party)
	if words[0] == "start" {
		if words[1] == "rlog-witness" {
			words[len(words)-1] = c.site.address("https://" + party + ".example")
		}
		w.serve(words[1], words[3:]...)
		return
	}
	if words[1] == "init" && c.cluster != nil {
		words = append(words, "--cluster", w.settingsFile(c.cluster))
	}
	c.printed[party] += w.run(0, words[0], words[1:]...).Stdout
}

var handOverRow = regexp.MustCompile("(?m)^\\| (\\d) \\| ([^|]+) \\| ([^|]+) \\| `([^`]+)`")

// handOver makes those hand-overs of the page's table that follow a step.
func (c *founding) handOver(page []byte, step int) {
	for _, row := range handOverRow.FindAllStringSubmatch(string(page), -1) {
		if int(row[1][0]-'0') != step {
			continue
		}
		senders := parties[row[2]]
		receivers := parties[row[3]]
		for _, from := range senders {
			for _, to := range receivers {
				name := strings.NewReplacer(senders[0], from, receivers[0], to).Replace(row[4])
				content := c.machine(from).read(name)
				c.machine(to).write(name, content)
				c.handOvers++
			}
		}
	}
}

var privateKeyText = regexp.MustCompile(`"d": *"([\w-]{43})"|PRIVATE\+KEY\+\S+?\+\w{8}\+(\S+)`)

// checkKeysStayedHome looks for each private key in all the files of the other machines, the log's among them.
func (c *founding) checkKeysStayedHome() {
	files := map[string][]byte{}
	for party := range c.machines {
		testkit.NoError(c.t, filepath.WalkDir(c.path(party), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				files[party+"|"+path], _ = os.ReadFile(path) // A running server may have just replaced it.
			}
			return nil
		}))
	}
	keys := 0
	for place, content := range files {
		match := privateKeyText.FindSubmatch(content)
		if match == nil {
			continue
		}
		keys++
		owner, _, _ := strings.Cut(place, "|")
		for other, text := range files {
			if !strings.HasPrefix(other, owner+"|") && bytes.Contains(text, slices.Concat(match[1], match[2])) {
				c.t.Errorf("the key in %s is also in %s", place, other)
			}
		}
	}
	if want := 2 + 4 + 3*2; keys != want {
		c.t.Errorf("found %d private keys, want %d", keys, want)
	}
}

func TestAConsortiumComesUpAsItsPageSays(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		c := &founding{
			world:    w,
			site:     loopbackSite{t, map[string]string{}},
			machines: map[string]*world{},
			printed:  map[string]string{},
		}
		path := filepath.Join(testkit.Root(), "docs", consortiumPage+".md")
		page := testkit.ReadFile(t, path)
		for i, block := range parseManualPage(path, page).blocks {
			if block.notRun == "" {
				c.runBlock(block.script)
				c.handOver(page, i+1)
			}
		}
		claim := fmt.Sprint(c.commands, " commands and ", c.handOvers, " hand-overs")
		if c.commands > 25 || c.handOvers > 12 || !bytes.Contains(page, []byte(claim)) {
			t.Errorf("it took %s, which is too many or not what the page says", claim)
		}
		if !strings.Contains(c.printed["audit"], "quorum 3 of 4") || !c.machine("audit").exists("audit.html") {
			t.Errorf("the auditor saw: %s", c.printed["audit"])
		}
		for _, member := range parties["Each member"] {
			identity := publicHalf(c.machine(member), ".config/rlog/profile/identity.key")
			if !strings.Contains(c.printed[member], identity) || !strings.Contains(c.printed["audit"], identity) {
				t.Errorf("%s and the auditor were not both shown the identity key %s", member, identity)
			}
		}
		c.checkKeysStayedHome()
		for _, name := range parties["Each witness"] {
			rig.Eventually(t, name+" gossips with the other three", func() bool {
				status := testkit.Must(witness.ReadStatus(t.Context(), c.machine(name).path("witness")))
				silent := func(peer witness.PeerStatus) bool { return peer.Heads == 0 }
				return len(status.Peers) == 3 && !slices.ContainsFunc(status.Peers, silent)
			})
		}
	})
}
