// Command bench measures rlog's real programs beside their baselines, in one run, and prints the
// tables of docs/speed.md.
//
//	go run ./tools/bench [-FLAG=SIZE...] [NAME...]
package main

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

// benchmarks holds each benchmark by name. Each file adds its own.
var benchmarks = map[string]func(*bench) error{}

// A bench is a scratch directory, and the directory of the programs that run in it.
type bench struct{ dir, programs string }

func main() {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // Tessera's drivers would write between the rows.
	flag.Parse()
	if err := run(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	known := slices.Sorted(maps.Keys(benchmarks))
	if len(names) == 0 {
		names = known
	}
	for _, name := range names {
		if benchmarks[name] == nil {
			return fmt.Errorf("there is no benchmark %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	dir, err := os.MkdirTemp("", "rlog-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Releases are built without cgo, which puts Pebble's caches on Go's heap.
	if err := errors.Join(os.Setenv("CGO_ENABLED", "0"), procs.Build(dir)); err != nil {
		return err
	}
	fmt.Printf("%s, %d cores, %s/%s, %s\n", processor(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH,
		runtime.Version())
	for _, name := range names {
		fmt.Printf("\n### %s\n\n", name)
		b := &bench{dir: filepath.Join(dir, name+".d"), programs: dir}
		if err := os.Mkdir(b.dir, 0o700); err != nil {
			return err
		}
		if err := benchmarks[name](b); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		os.RemoveAll(b.dir)
	}
	return nil
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return "unknown processor"
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// command prepares rlog or rlog-witness, to run in the scratch directory.
func (b *bench) command(program string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(b.programs, program), args...)
	command.Dir = b.dir
	command.Env = append(os.Environ(), "XDG_CONFIG_HOME="+b.dir) // for the pins
	return command
}

// run runs a program, which must end with the given exit code: a wrong verdict is no result.
func (b *bench) run(code int, program string, args ...string) (procs.Result, error) {
	result, err := procs.Run(b.command(program, args...))
	if err == nil && result.Code != code {
		err = fmt.Errorf("%s %s: exit code %d, not %d: %.500s %.500s", program, args[0], result.Code, code,
			result.Stdout, result.Stderr)
	}
	return result, err
}

// writeLines writes a file of count lines.
func (b *bench) writeLines(name string, count int, line func(i int) []byte) error {
	file, err := os.Create(b.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriterSize(file, 1<<20)
	for i := range count {
		if _, err := out.Write(append(line(i), '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}

// middle returns the median of some values.
func middle[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// median runs measure several times, and returns the run that took the middle time.
func median(runs int, measure func() (procs.Result, error)) (procs.Result, error) {
	results := make([]procs.Result, runs)
	for i := range results {
		var err error
		if results[i], err = measure(); err != nil {
			return procs.Result{}, err
		}
	}
	return middleRun(results), nil
}

func middleRun(results []procs.Result) procs.Result {
	slices.SortFunc(results, func(a, b procs.Result) int { return int(a.Took - b.Took) })
	return results[len(results)/2]
}

func perSecond(count int, took time.Duration) float64 { return float64(count) / took.Seconds() }

func milliseconds(d time.Duration) string {
	if d >= 10*time.Millisecond {
		return words.Number(int(d.Round(time.Millisecond).Milliseconds())) + " ms"
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}

// megabytes is empty for a process that ended before its memory was sampled.
func megabytes(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return fmt.Sprintf("%d MB", bytes/1e6)
}

// table prints the head of a Markdown table.
func table(columns ...string) {
	row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }
