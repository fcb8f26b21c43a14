package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"rlog/internal/testkit"
)

// Go ignores the build constraints of files that are named to it, so the command's files for Windows
// can be run here. The packages below it are still this system's.
func TestTheClientBuildSaysWhatItCannotDo(t *testing.T) {
	w, _ := newWorld(t).witnessedLog()
	source := filepath.Join(testkit.Root(), "cmd", "rlog")
	client := w.path("client")
	files := strings.Fields(w.withEnv("GOOS=windows").
		run(0, "go", "-C", source, "list", "-f", `{{join .GoFiles " "}}`).Stdout)
	w.run(0, "go", append([]string{"-C", source, "build", "-o", client}, files...)...)

	w.write("r.jsonl", testkit.Lines(testkit.Bookings(testkit.Signer("contoso"), "BK", 2)...))
	w.run(0, client, "add", "r.jsonl").prints("added 2 receipts")
	w.rlog(0, "export", "--log", "log", "--all", "--out", "export")
	w.run(0, client, "fsck", "--log", "export")
	w.run(2, client, "add", "--log", "log", "r.jsonl").says("needs Linux or macOS")
	w.run(2, client, w.proxyArgs("--log", "log", "--", "cat")...).says("needs Linux or macOS")
	w.run(2, client, "serve", "--log", "log").says("needs Linux or macOS")
	listed := w.run(0, client, "--help")
	for command := range w.allHelp() {
		if words := strings.Fields(command); len(words) == 2 && words[0] == "rlog" {
			listed.prints(" " + words[1] + "  ")
		}
	}
}
