// Command page builds the static page that verifies a proof inside the browser, or the JavaScript
// module over the same verifier:
//
//	go run ./page --out verify.html [--trust trust.json]
//	go run ./page --module DIR
package main

import (
	"flag"
	"fmt"
	"os"

	"rlog/internal/disk"
	"rlog/internal/disk/trustdir"
	"rlog/internal/web/staticpage"
)

type options struct {
	out, trust, module, version string
	complete                    bool
}

func main() {
	var o options
	flag.StringVar(&o.out, "out", "verify.html", "write the page to `FILE`")
	flag.StringVar(&o.trust, "trust", "", "build the trust at `PATH` into the page")
	flag.BoolVar(&o.complete, "complete", false, "with --trust, pass only proofs that show all of a booking")
	flag.StringVar(&o.module, "module", "", "write the JavaScript module into `DIR`, in place of the page")
	flag.StringVar(&o.version, "version", "0.0.0", "the module's `VERSION`")
	flag.Parse()
	if flag.NArg() > 0 || (o.complete && o.trust == "") {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "page:", err)
		os.Exit(2)
	}
}

func run(o options) error {
	built, err := compile()
	if err != nil {
		return err
	}
	if o.module != "" {
		return built.writeModule(o.module, o.version)
	}
	page, err := built.page()
	if err != nil {
		return err
	}
	if o.trust != "" {
		page, err = withTrust(page, o)
	}
	if err != nil {
		return err
	}
	return disk.Replace(o.out, page, disk.PublicFile)
}

func withTrust(page staticpage.Page, o options) (staticpage.Page, error) {
	trust, err := trustdir.Load(o.trust)
	if err != nil {
		return nil, err
	}
	return page.WithTrust(trust, o.complete)
}
