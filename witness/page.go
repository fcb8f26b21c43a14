package witness

import (
	_ "embed"
	"html/template"
	"slices"

	"rlog/internal/web/webpage"
	"rlog/internal/words"
)

//go:embed page.html
var pageSource string

// page shows a *Status.
var page = webpage.Template(pageSource, template.FuncMap{"checkCommand": checkCommand})

// checkCommand returns the command that checks the evidence against a log, with nothing but its key.
func checkCommand(status *Status, origin string) string {
	log := status.Logs[slices.IndexFunc(status.Logs, func(l LogStatus) bool { return l.Origin == origin })]
	return words.Shell([]string{"rlog", "verify", "--log-key", string(log.VKey), "evidence.json"})
}
