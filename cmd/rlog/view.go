package main

import (
	"bytes"
	"fmt"
	"html/template"
	"log/slog"

	"github.com/cli/browser"
	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/web/httpserver"
	"rlog/internal/web/privatepage"
	"rlog/internal/web/proofpage"
	"rlog/internal/web/webpage"
	"rlog/receipts/findings"
)

func viewCommand() *cli.Command {
	return &cli.Command{
		Name: "view", Usage: "check a proof, and explain it in the browser", ArgsUsage: "FILE...",
		Description: "It makes the same check as verify, and serves the result on loopback, at a secret address,\n" +
			"until it is interrupted. It then ends with verify's exit code.\n\n" +
			"Example:\n   rlog view --trust trust.json booking.proof.json",
		Flags: verifierFlags(&cli.BoolFlag{Name: "no-open", Usage: "print the address, and start no browser"},
			&cli.UintFlag{Name: "port", Usage: "listen on this `PORT` of 127.0.0.1", DefaultText: "any free one"}),
		Action: view,
	}
}

var viewPage = webpage.Template(`{{template "head"}}
<title>{{.Headline}}</title>
</head>
<body>
<main>
<h1 class="kicker">Checked on this computer: {{range $i, $f := .Files}}{{if $i}}, {{end}}{{quoted $f}}{{end}}</h1>
{{.Result}}
</main>
</body>
</html>
`, nil)

type viewed struct {
	Headline string
	Files    []string
	Result   template.HTML
}

func view(c *cli.Context) error {
	verifier, err := newVerifier(c)
	if err != nil {
		return err
	}
	report, err := verifyArguments(c, verifier)
	if err != nil {
		return err
	}
	if report.Verdict == findings.CannotRun { // A mistyped name is for the terminal.
		return conclude(c, report, report.Verdict, func(p *page) { p.verification(report) })
	}
	result, err := proofpage.Explain(report, verifier, c.String("trust"))
	if err != nil {
		return err
	}
	var content bytes.Buffer
	shown := viewed{Headline: result.Headline, Result: template.HTML(result.HTML())}
	for _, name := range c.Args().Slice() {
		if isURL(name) {
			name = linkName
		}
		shown.Files = append(shown.Files, name)
	}
	if err := viewPage().Execute(&content, shown); err != nil {
		return err
	}
	private, err := privatepage.New(content.Bytes(), c.Uint("port"))
	if err != nil {
		return fmt.Errorf("%w; give --port a free port, or leave it out", err)
	}
	defer private.Close()
	ctx, stop := cmdline.UntilSignal(c.Context)
	defer stop()
	p := newPage(c)
	p.findings(report.Findings)
	p.verdict(report.Verdict)
	p.Linef("%s", private.URL())
	p.flush()
	cmdline.Err(c).Linef("The page is at that address until you press Ctrl-C.")
	if !c.Bool("no-open") {
		doorway, err := private.Doorway()
		if err != nil {
			return err
		}
		go openBrowser(c, doorway)
	}
	if err := httpserver.Serve(ctx, private.Listener, private, cmdline.Logger(c, slog.LevelWarn)); err != nil {
		return err
	}
	return cmdline.Verdict(report.Verdict)
}

// openBrowser may not return until the browser is closed.
func openBrowser(c *cli.Context, path string) {
	browser.Stdout = nil
	browser.Stderr = nil
	if err := browser.OpenFile(path); err != nil {
		cmdline.Err(c).Linef("No browser could be started (%v). Open the address yourself.", err)
	}
}
