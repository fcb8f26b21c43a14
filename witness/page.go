package witness

import (
	_ "embed"

	"rlog/internal/web/webpage"
)

//go:embed page.html
var pageSource string

// page shows a *Status.
var page = webpage.Template(pageSource, nil)
