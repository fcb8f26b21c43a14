package mcpproxy

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/rawjson"
)

// mirroringVersion is the first version of MCP in which headers repeat parts of the message.
const mirroringVersion = "2026-07-28"

// A mirror is an argument that a tool's schema asks for in a header too.
type mirror struct {
	path   []string
	header string
}

func (b *bridge) headers(s session, out *outgoing) http.Header {
	header := http.Header{"Accept": {"text/event-stream"}}
	if s.id != "" {
		header.Set(sessionHeader, s.id)
	}
	version := cmp.Or(objectOf(out.params.get("_meta")).text("io.modelcontextprotocol/protocolVersion"), s.version)
	if version != "" {
		header.Set("Mcp-Protocol-Version", version)
	}
	if out.text == nil {
		return header
	}
	header.Set("Accept", "application/json, text/event-stream")
	header.Set("Content-Type", "application/json")
	if version < mirroringVersion || out.method == "" {
		return header
	}
	header.Set("Mcp-Method", out.method)
	switch out.method {
	case methodCall:
		header.Set("Mcp-Name", headerText(out.params.text("name")))
		b.mirrorArguments(header, out.params)
	case "prompts/get":
		header.Set("Mcp-Name", headerText(out.params.text("name")))
	case "resources/read":
		header.Set("Mcp-Name", headerText(out.params.text("uri")))
	}
	return header
}

func (b *bridge) mirrorArguments(header http.Header, params object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.mirrored[params.text("name")] {
		value := params.get("arguments")
		for _, name := range m.path {
			value = objectOf(value).get(name)
		}
		switch value.Kind() {
		case '"':
			header.Set("Mcp-Param-"+m.header, headerText(string(rawjson.Plain(value))))
		case '0':
			header.Set("Mcp-Param-"+m.header, rounded(string(value)))
		case 't', 'f':
			header.Set("Mcp-Param-"+m.header, string(value))
		}
	}
}

// headerText encodes a text that a header could not carry unchanged.
func headerText(text string) string {
	isOdd := func(r rune) bool { return r < ' ' || r > '~' }
	if text == strings.TrimSpace(text) && !strings.ContainsFunc(text, isOdd) && !strings.HasPrefix(text, "=?base64?") {
		return text
	}
	return base64Header(text)
}

func base64Header(text string) string {
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}

// noteTools learns from the answer to tools/list which arguments go into headers.
func (b *bridge) noteTools(out *outgoing, answer []byte) {
	if out.method != "tools/list" {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for item, err := range rawjson.Fields(objectOf(objectOf(answer).get("result")).get("tools")) {
		if tool := objectOf(item.Value); err == nil {
			b.mirrored[tool.text("name")] = mirrorsIn(tool.get("inputSchema"), nil)
		}
	}
}

const maxMirrorDepth = 16

func mirrorsIn(schema jsontext.Value, path []string) (mirrors []mirror) {
	if len(path) == maxMirrorDepth {
		return nil
	}
	for _, property := range objectOf(objectOf(schema).get("properties")) {
		below := append(slices.Clip(path), string(property.Name))
		if header := objectOf(property.Value).text("x-mcp-header"); header != "" {
			mirrors = append(mirrors, mirror{below, header})
		}
		mirrors = append(mirrors, mirrorsIn(property.Value, below)...)
	}
	return mirrors
}
