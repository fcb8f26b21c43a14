package console

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"rlog/internal/legible"
	"rlog/internal/web/plain"
	"rlog/internal/web/webpage"
)

var (
	//go:embed pages
	pages embed.FS
	//go:embed console.css
	style string
	//go:embed passkey.js
	script string
)

const jsonType = "application/json"

// securityPolicy allows the pages' own style, script and forms, and nothing from anywhere else.
var securityPolicy = sync.OnceValue(func() string {
	return strings.NewReplacer(
		"form-action 'none'", "form-action 'self'",
		"style-src ", "style-src "+webpage.Source(style)+" ",
	).Replace(webpage.HeaderPolicy()) + "; img-src data:; connect-src 'self'; script-src " + webpage.Source(script)
})

// A page is a file of pages/ that defines the templates "title" and "main". It may use those of further files.
type page func() *template.Template

func newPage(name string, funcs template.FuncMap, further ...string) page {
	all := template.FuncMap{
		"ownStyle": func() template.CSS { return template.CSS(style) },
		"script":   func() template.JS { return template.JS(script) },
		"pieces":   legible.Split,
		"duration": plain.Duration,
	}
	maps.Copy(all, funcs)
	var source []byte
	for _, file := range append([]string{"layout", name}, further...) {
		text, err := pages.ReadFile("pages/" + file + ".html")
		if err != nil {
			panic(err) // The files are built in.
		}
		source = append(source, text...)
	}
	return webpage.Template(string(source), all)
}

// A frame is what a page's templates are given.
type frame[Content any] struct {
	IsOwner bool
	// Approver is the name of the approver who is signed in, if one is.
	Approver string
	// Unconfirmed is that of someone whose passkey waits for the owner.
	Unconfirmed string
	// Section is the first part of the path.
	Section string
	Now     time.Time
	Page    Content
}

func render[Content any](v *visit, p page, content Content) error {
	return renderAs(v, http.StatusOK, p, content)
}

func renderAs[Content any](v *visit, status int, p page, content Content) error {
	f := frame[Content]{IsOwner: v.IsOwner, Now: v.now, Page: content}
	f.Section, _, _ = strings.Cut(strings.TrimPrefix(v.URL.Path, "/"), "/")
	if v.Approver != nil {
		f.Approver = v.Approver.Name
	}
	if v.unconfirmed != nil {
		f.Unconfirmed = v.unconfirmed.Name
	}
	var text bytes.Buffer
	if err := p().ExecuteTemplate(&text, "layout", f); err != nil {
		return err
	}
	v.out.Header().Set("Content-Type", webpage.ContentType)
	v.out.WriteHeader(status)
	_, _ = text.WriteTo(v.out) // The browser has gone, and there is nobody to tell.
	return nil
}

// A refusal is an error in words for whoever asked.
type refusal struct {
	status      int
	Title, Text string
}

func (r *refusal) Error() string { return r.Title + ". " + r.Text }

func refuse(status int, title, text string) error { return &refusal{status, title, text} }

var (
	errNoPage   = refuse(http.StatusNotFound, "There is no such page", "Check that the link is whole.")
	refusalPage = newPage("refusal", nil)
)

// fail shows only the owner an error that was not written for visitors, since it may name files.
func (c *Console) fail(v *visit, err error) {
	refused, isRefusal := errors.AsType[*refusal](err)
	if !isRefusal {
		c.options.Logger.Error("a page failed", "route", v.Pattern, "error", err)
		refused = &refusal{http.StatusInternalServerError, "Something went wrong", "The console’s output says what."}
		if v.IsOwner {
			refused.Text = err.Error()
		}
	}
	if v.Header.Get("Accept") == jsonType || renderAs(v, refused.status, refusalPage, refused) != nil {
		http.Error(v.out, refused.Error(), refused.status)
	}
}
