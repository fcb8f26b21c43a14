package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"rlog/internal/testkit"
)

// A manualPage is the README or a page of docs/.
type manualPage struct {
	path    string
	blocks  []commandBlock
	links   []string
	anchors []string
	// code holds the spans of code within sentences.
	code []string
}

type commandBlock struct {
	script string
	// notRun is the reason that the page gives for not running it.
	notRun string
}

func manualPages(t *testing.T) (pages []*manualPage) {
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		for _, path := range testkit.Must(filepath.Glob(filepath.Join(testkit.Root(), pattern))) {
			pages = append(pages, parseManualPage(path, testkit.ReadFile(t, path)))
		}
	}
	return pages
}

var (
	shellLanguage = regexp.MustCompile(`^(sh|bash|zsh|fish|shell|console|powershell)$`)
	commandLine   = regexp.MustCompile(
		`(?m)^(\$ )?(\w+=\S* ` +
			`)*(rlog|rlog-witness|go|curl|git|tar|docker|sudo|export|source|\.\S*/\S+|scripts/\S+)( |$)`,
	)
	notRunMark  = regexp.MustCompile(`^<!-- not run: (\S.*) -->`)
	notInAnchor = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

func parseManualPage(path string, source []byte) *manualPage {
	page := &manualPage{path: path}
	addBlock := func(node ast.Node, language string) {
		block := commandBlock{script: strings.ReplaceAll(string(node.Lines().Value(source)), "\\\n", "")}
		if before, ok := node.PreviousSibling().(*ast.HTMLBlock); ok {
			if mark := notRunMark.FindSubmatch(before.Lines().Value(source)); mark != nil {
				block.notRun = string(mark[1])
			}
		}
		if shellLanguage.MatchString(language) || (language == "" && commandLine.MatchString(block.script)) {
			page.blocks = append(page.blocks, block)
		}
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // The visitor cannot fail.
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			addBlock(node, string(node.Language(source)))
		case *ast.CodeBlock:
			addBlock(node, "")
		case *ast.CodeSpan:
			page.code = append(page.code, plainText(node, source))
		case *ast.Link:
			page.links = append(page.links, string(node.Destination))
		case *ast.Image:
			page.links = append(page.links, string(node.Destination))
		case *ast.Heading: // The rule is GitHub's.
			page.anchors = append(page.anchors,
				strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(plainText(node, source)), ""), " ",
					"-"))
		}
		return ast.WalkContinue, nil
	})
	return page
}

func plainText(node ast.Node, source []byte) (plain string) {
	if leaf, ok := node.(*ast.Text); ok {
		return strings.ReplaceAll(string(leaf.Value(source)), "\n", " ")
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		plain += plainText(child, source)
	}
	return plain
}

func (p *manualPage) name() string { return strings.TrimSuffix(filepath.Base(p.path), ".md") }
