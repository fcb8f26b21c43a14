package e2e

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"rlog/internal/testkit"
)

// helpTexts holds the help of every command, by names such as "rlog key add".
type helpTexts map[string]string

var (
	helpOnce      sync.Once
	collectedHelp = helpTexts{}
	listedCommand = regexp.MustCompile(`(?m)^ +([a-z-]+)  +\S`)
)

func (w *world) allHelp() helpTexts {
	var collect func(command string)
	collect = func(command string) {
		words := strings.Fields(command)
		collectedHelp[command] = w.run(0, words[0], append(words[1:], "--help")...).Stdout
		_, listed, _ := strings.Cut(collectedHelp[command], "\nCOMMANDS:")
		listed, _, _ = strings.Cut(listed, "OPTIONS:")
		for _, match := range listedCommand.FindAllStringSubmatch(listed, -1) {
			collect(command + " " + match[1])
		}
	}
	helpOnce.Do(func() { collect("rlog"); collect("rlog-witness") })
	return collectedHelp
}

// find returns the command that words start with, and the words after its name.
func (h helpTexts) find(words []string) (command string, rest []string) {
	for command, rest = words[0], words[1:]; len(rest) > 0 && h[command+" "+rest[0]] != ""; rest = rest[1:] {
		command += " " + rest[0]
	}
	return command, rest
}

func (h helpTexts) holdsCommands(command string) bool {
	return strings.Contains(h[command], "\nCOMMANDS:")
}

func (h helpTexts) hasFlag(command, flag string) bool {
	_, options, _ := strings.Cut(h[command], "OPTIONS:")
	return flag == "--version" || regexp.MustCompile(`(?m)^ +`+regexp.QuoteMeta(flag)+`[ ,]`).MatchString(options)
}

var (
	invocation = regexp.MustCompile(
		`(?m)(?:^ *|[(|&;] *|=\S* |\) )(rlog(?:-witness)?(?: +(?:"[^"\n]*"|'[^'\n]*'|[^\s|<>#&;()"']+))+)`)
	shellWord   = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	commandName = regexp.MustCompile(`^[a-z][a-z-]*$`)
	shellRemark = regexp.MustCompile(`(?m)(^| )# .*$`)
)

// invocations returns the words of each use of rlog's programs in a script.
func invocations(script string) (all [][]string) {
	for _, match := range invocation.FindAllStringSubmatch(shellRemark.ReplaceAllString(script, ""), -1) {
		all = append(all, shellWord.FindAllString(match[1], -1))
	}
	return all
}

func TestEveryCommandHasHelpWithAnExampleThatParses(t *testing.T) {
	w := newWorld(t)
	help := w.allHelp()
	if help["rlog key rotate"] == "" || help["rlog-witness add-peer"] == "" {
		t.Fatal("the help does not list all commands")
	}
	for command, text := range help {
		_, examples, _ := strings.Cut(text, "Example")
		examples, _, _ = strings.Cut(examples, "\n\n")
		shown := false
		for _, words := range invocations(examples) {
			used, rest := help.find(words)
			shown = shown || strings.HasPrefix(used, command)
			if used == command {
				// With --help, the flags are parsed and nothing is run.
				w.run(0, words[0], slices.Concat(strings.Fields(used)[1:], []string{"--help"}, rest)...).prints(text)
			}
		}
		if !shown {
			t.Errorf("the help of %s has no example of it", command)
		}
		if help.hasFlag(command, "--trust") &&
			!regexp.MustCompile(`--trust PATH +the trust directory or trust file`).MatchString(text) {
			t.Errorf("the help of %s does not say what --trust takes", command)
		}
		words := strings.Fields(command)
		w.run(0, words[0], append(words[1:], "--version")...).prints(words[0]+" version ", runtime.Version())
	}
	w.rlog(0, "help", "key", "add").prints(help["rlog key add"])
	w.rlog(2, "audit", "--help", "--max-age", "soon").says("soon")
}

func TestMistakesGetANextStep(t *testing.T) {
	w := newWorld(t)
	w.rlog(0, "keygen", "--out", "keys/agent.key")
	w.initLog("log")
	stopped := w.serve("rlog", "--log", "log")
	w.rlog(2, "serve", "--log", "log").says("stop that process first")
	stopped.Stop()
	for line, advice := range map[string]string{
		"verfy":                       "did you mean verify?",
		"help nonsense":               `there is no command "nonsense"; see rlog --help`,
		"key ad":                      "did you mean add?",
		"verify --trusts t":           "did you mean --trust?",
		"--log log status":            "flags go after the command's name",
		"proxy npx -y server":         "put -- before the command to run",
		"verify --key a.pub x":        "check the path",
		"sign --key a.key x":          "make a key with rlog keygen",
		"completion":                  "name a shell: bash, fish, zsh",
		"status --log " + stopped.URL: "that the server is running",
		"proxy --key keys/agent.key --state s -- no-such-server": "give its full path",
		"audit --log log --trust t --report out/a.html":          "there is no directory out; make it first",
		"witness add --log log w1.vkey " + stopped.URL:           "VKEY names no file",
		"witness add --log log keys/agent.key " + stopped.URL:    "must hold one vkey",
	} {
		w.rlog(2, strings.Fields(line)...).says(advice)
	}
}

func TestAHomeDirectoryNeedsNoShell(t *testing.T) {
	w := newWorld(t)
	w = w.withEnv("HOME=" + w.path("home"))
	w.rlog(0, "keygen", "--out=~/agent.key")
	w.rlog(0, "proxy", "--key", "~/agent.key", "--state", "~/state", "--", "cat")
	if w.exists("~") || !w.exists("home/state/receipts.jsonl") {
		t.Error("the state is not in the home directory")
	}
}

func TestAddingAWitnessSaysWhyItDoesNotCosign(t *testing.T) {
	w := newWorld(t)
	witness := w.witnesses(1)[0]
	w.write("log.vkey", []byte("\uFEFF"+w.initLog("log")+"\r\n"))
	w.rlog(0, "witness", "add", "--log", "log", w.write("w1.vkey", []byte(witness.vkey)), witness.URL).
		says("does not know this log")
	w.rlog(0, "witness", "list", "--log", "log").prints("does not know this log")
	w.run(0, "rlog-witness", "add-log", "--dir", witness.dir, "log.vkey").says("Gossip needs the log's URL")
	w.rlog(0, "witness", "list", "--log", "log").prints("cosigned")
}

func needPrograms(t *testing.T, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			testkit.Missing(t, program)
		}
	}
}

func TestAWaitShowsOnATerminal(t *testing.T) {
	needPrograms(t, "zsh")
	w := newWorld(t)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter,
		r *http.Request) {
		<-r.Context().Done()
	}))
	defer silent.Close()
	w.run(
		0,
		"zsh",
		"-fc",
		`zmodload zsh/zpty; zpty p "rlog status --log $0"; zpty -r p screen '*witnesses*'; zpty -d p; print -r $screen`,
		silent.URL,
	).
		prints("waiting for the log and its witnesses")
}

func TestTabCompletesInRealShells(t *testing.T) {
	t.Parallel()
	for shell, start := range map[string][2]string{
		"bash": {"bash --norc", `eval "$(PROGRAM completion bash)"`},
		"zsh":  {"zsh -f", `eval "$(PROGRAM completion zsh)"`},
		"fish": {"fish --no-config", "PROGRAM completion fish | source"},
	} {
		t.Run(shell, func(t *testing.T) {
			needPrograms(t, "zsh", shell)
			w := newWorld(t)
			w.write("booking.proof.json", nil)
			typist := testkit.Must(filepath.Abs("testdata/typist.zsh"))
			load := strings.ReplaceAll(start[1], "PROGRAM", "rlog") + "; " +
				strings.ReplaceAll(start[1], "PROGRAM", "rlog-witness")
			w.withEnv("HOME="+w.dir).withEnv("TERM=xterm").run(0, "zsh", "-f", typist, start[0], load,
				"rlog wit\tbud\t--tok\tboo\t", "rlog verify --trust t boo\t--leg\t", "rlog-witness add-p\t--d\t").
				prints("rlog witness budget --token-file booking.proof.json\n",
					"rlog verify --trust t booking.proof.json --legacy\n", "rlog-witness add-peer --dir\n")
		})
	}
}
