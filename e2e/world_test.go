// Package e2e tests the real programs, as processes, the way that users run them.
package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/services"
	"rlog/storage"
)

var binDir string

func TestMain(m *testing.M) {
	binDir = testkit.Must(os.MkdirTemp("", "rlog-e2e"))
	defer os.RemoveAll(binDir)
	defer services.StopShared()
	m.Run()
}

var build = sync.OnceValue(func() error {
	// Looking at the sources tells go test's cache that these results depend on them.
	err := filepath.WalkDir(testkit.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if err == nil {
			_, err = os.Stat(path)
		}
		return err
	})
	if err != nil {
		return err
	}
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return procs.Build(binDir, "-race")
	}
	return procs.Build(binDir)
})

// A world is one test's working directory and environment.
type world struct {
	t     *testing.T
	dir   string
	env   []string
	stdin []byte
	// cluster, if set, is where initLog puts a log.
	cluster *storage.Settings
}

// newWorld makes the test parallel.
func newWorld(t *testing.T) *world {
	t.Parallel()
	testkit.NoError(t, build())
	env := []string{
		"RLOG_LOG=",
		"RLOG_TOKEN=",
		"RLOG_PROFILE=",
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
		"XDG_CONFIG_HOME=" + t.TempDir(),
	}
	return &world{t: t, dir: t.TempDir(), env: env}
}

// onBoth runs a test on an embedded log, and on a cluster.
func onBoth(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, newWorld(t)) })
	t.Run("cluster", func(t *testing.T) { test(t, newClusterWorld(t)) })
}

func newClusterWorld(t *testing.T) *world {
	services.Need(t)
	w := newWorld(t)
	w.cluster = services.Settings(t)
	return w
}

// settingsFile writes a cluster's settings, and returns the file's name.
func (w *world) settingsFile(settings *storage.Settings) string {
	return w.write("cluster.json", testkit.Must(json.Marshal(settings)))
}

// anotherFrontEnd copies the directory of one front end for another, and returns the copy's name.
func (w *world) anotherFrontEnd(dir string) string {
	for _, name := range []string{"log.json", "log.key", "admin.key", "cluster.json"} {
		w.write(filepath.Join(dir+"2", name), w.read(filepath.Join(dir, name)))
	}
	return dir + "2"
}

// withEnv returns the same world with one more NAME=VALUE.
func (w world) withEnv(setting string) *world {
	w.env = append(slices.Clip(w.env), setting)
	return &w
}

func (w *world) withToken(token string) *world { return w.withEnv("RLOG_TOKEN=" + token) }

func (w world) withStdin(text []byte) *world {
	w.stdin = text
	return &w
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

// write writes a file, and returns its name.
func (w *world) write(name string, content []byte) string {
	w.t.Helper()
	testkit.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	testkit.NoError(w.t, os.WriteFile(w.path(name), content, 0o600))
	return name
}

func (w *world) read(name string) []byte { return testkit.ReadFile(w.t, w.path(name)) }

func (w *world) exists(name string) bool {
	_, err := os.Stat(w.path(name))
	return err == nil
}

// command prepares one of rlog's programs, or any other by its path or name.
func (w *world) command(program string, args ...string) *exec.Cmd {
	if strings.HasPrefix(program, "rlog") {
		program = filepath.Join(binDir, program)
	}
	command := exec.Command(program, args...)
	command.Dir = w.dir
	command.Stdin = bytes.NewReader(w.stdin)
	command.Env = slices.Concat(os.Environ(),
		[]string{"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH")}, w.env)
	return command
}

// An outcome is a finished command.
type outcome struct {
	procs.Result
	t    *testing.T
	line string
}

// run runs a program, and checks its exit code.
func (w *world) run(code int, program string, args ...string) outcome {
	w.t.Helper()
	result, err := procs.Run(w.command(program, args...))
	testkit.NoError(w.t, err)
	o := outcome{result, w.t, program + " " + strings.Join(args, " ")}
	if result.Code != code {
		o.fatalf("exit code %d, want %d", result.Code, code)
	}
	return o
}

func (w *world) rlog(code int, args ...string) outcome {
	w.t.Helper()
	return w.run(code, "rlog", args...)
}

func (o outcome) fatalf(format string, args ...any) {
	o.t.Helper()
	o.t.Fatalf("%s: %s\nstdout: %.4000s\nstderr: %.4000s", o.line, fmt.Sprintf(format, args...), o.Stdout, o.Stderr)
}

func (o outcome) check(stream, text string, want bool, parts []string) outcome {
	o.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) != want {
			o.fatalf("%q in %s is %v, want %v", part, stream, !want, want)
		}
	}
	return o
}

// prints checks stdout.
func (o outcome) prints(parts ...string) outcome {
	o.t.Helper()
	return o.check("stdout", o.Stdout, true, parts)
}

// says checks stderr.
func (o outcome) says(parts ...string) outcome {
	o.t.Helper()
	return o.check("stderr", o.Stderr, true, parts)
}

// omits checks both streams.
func (o outcome) omits(parts ...string) outcome {
	o.t.Helper()
	return o.check("the output", o.Stdout+o.Stderr, false, parts)
}

// only returns stdout, which must be one line.
func (o outcome) only() string {
	o.t.Helper()
	if strings.Count(o.Stdout, "\n") != 1 {
		o.fatalf("want exactly one line on stdout")
	}
	return strings.TrimSpace(o.Stdout)
}

func decode[T any](o outcome) (value T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.Stdout), &value); err != nil {
		o.fatalf("%v", err)
	}
	return value
}

// serve starts a server, on a free loopback port unless args name one, and kills it after the test.
func (w *world) serve(program string, args ...string) *procs.Server {
	w.t.Helper()
	if !slices.Contains(args, "--listen") {
		args = append(args, "--listen", "127.0.0.1:0")
	}
	server, err := procs.Start(w.command(program, append([]string{"serve"}, args...)...))
	testkit.NoError(w.t, err)
	w.t.Cleanup(func() {
		server.Kill()
		if strings.Contains(server.Output(), "DATA RACE") {
			w.t.Errorf("%s: %s", program, server.Output())
		}
	})
	return server
}

// A witnessProcess is a running rlog-witness.
type witnessProcess struct {
	*procs.Server
	dir, vkey string
}

// witnesses starts count witnesses, in the directories w1, w2 and so on.
func (w *world) witnesses(count int) []*witnessProcess {
	w.t.Helper()
	witnesses := make([]*witnessProcess, count)
	for i := range witnesses {
		dir := fmt.Sprint("w", i+1)
		vkey := w.run(0, "rlog-witness", "init", "--dir", dir, "--name", dir+".example").only()
		witnesses[i] = &witnessProcess{w.serve("rlog-witness", "--dir", dir), dir, vkey}
	}
	return witnesses
}

// initLog makes a log in dir with the origin dir.example, and returns its vkey.
func (w *world) initLog(dir string, witnesses ...*witnessProcess) string {
	w.t.Helper()
	args := []string{"init", "--log", dir, "--origin", dir + ".example"}
	if w.cluster != nil {
		args = append(args, "--cluster", w.settingsFile(w.cluster))
	}
	vkey := w.rlog(0, args...).only()
	for _, witness := range witnesses {
		w.run(0, "rlog-witness", "add-log", "--dir", witness.dir, vkey)
		w.rlog(0, "witness", "add", "--log", dir, witness.vkey, witness.URL)
	}
	return vkey
}

// member adds a member with testkit's key of the same name, and returns its token.
func (w *world) member(log, name string) string {
	w.t.Helper()
	token := w.rlog(0, "member", "add", "--log", log, name).only()
	w.rlog(0, "key", "add", "--log", log, "--member", name, publicKey(name))
	return token
}

func publicKey(name string) string { return testkit.Key(name).Public().Public.String() }

func hostPort(server *procs.Server) string { return strings.TrimPrefix(server.URL, "http://") }
