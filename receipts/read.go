package receipts

import (
	"bytes"
	"errors"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/cose"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

// An Item is the text of what should be one receipt, or the reason why none could be read.
type Item struct {
	findings.Place
	JSON    []byte
	Finding *findings.Finding

	wrapping *format.Wrapping
}

// Beside returns the item, noting what came with it and is not checked. Package chain passes that on.
func (i Item) Beside(unproven string) Item {
	i.wrapping = &format.Wrapping{Unproven: unproven}
	return i
}

// Read splits UTF-8 text into receipts: one object, arrays of objects, or objects one after
// another, as in JSON Lines. It takes receipts out of the wrappers that formats keep them in.
// It also takes one Sello envelope in CBOR, and yields it as JSON.
// After broken JSON it goes on at the next line that starts a receipt.
func Read(name string, r io.Reader) iter.Seq[Item] { return ReadOptions{}.Read(name, r) }

// maxCallSize bounds a call that is to be signed. Its receipt is still bound by rawjson.MaxSize.
const maxCallSize = 64 << 20

// maxWrapperSize bounds an object that holds a list of receipts, which is read whole.
const maxWrapperSize = 256 << 20

// ReadOptions vary how text is read.
type ReadOptions struct {
	// Calls says that the items are calls to be signed, which may be larger than receipts.
	Calls bool
	// Live yields each item once its line has ended, where otherwise the text is read in blocks.
	Live bool
}

// Read is the function Read, with these options.
func (o ReadOptions) Read(name string, r io.Reader) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		split(&splitter{ReadOptions: o, source: r, place: findings.Place{File: name, Line: 1}}, yield)
	}
}

func (o ReadOptions) maxItem() int {
	if o.Calls {
		return maxCallSize
	}
	return rawjson.MaxSize
}

func (o ReadOptions) tooLarge() *findings.Finding {
	if o.Calls {
		return findings.Failf(findings.CodeTooLarge, "larger than the limit of %d MiB for a call", maxCallSize>>20).
			WithHint("give tool_args_hash or result_hash in place of the large value")
	}
	return rawjson.TooLarge()
}

// ReadBytes is Read for text in memory. The items share that memory.
func ReadBytes(name string, text []byte) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		split(&splitter{window: text, end: io.EOF, place: findings.Place{File: name, Line: 1}}, yield)
	}
}

// A splitter finds where values begin and end. Strict parsing is left to the Checker's workers.
type splitter struct {
	ReadOptions
	source io.Reader
	window []byte // read but not yet consumed; never overwritten, because items share it
	block  int    // the size of the last read, unless a long value needed more
	end    error  // why the source has no more
	place  findings.Place
	column int // bytes consumed on this line
	spare  int // bytes consumed, less those scanned in vain

	fields    rawjson.Object  // of the latest value
	wrapper   *format.Wrapper // which the latest value is, if any
	yielded   bool
	inArray   bool
	wantComma bool
	found     int // values so far, broken or not
	whole     int // values so far that were valid JSON
}

func split(s *splitter, yield func(Item) bool) {
	if !s.Calls && s.skipSpace() && cose.MayStart(s.window) {
		yield(s.envelope())
		return
	}
	for s.skipSpace() {
		if s.punctuation() {
			continue
		}
		if !s.unwrap(s.item(), yield) {
			return
		}
	}
	if finding := s.finalFinding(); finding != nil {
		yield(Item{Place: finding.Place, Finding: finding})
	}
}

// envelope takes all that is left as one receipt of Sello's, in CBOR.
func (s *splitter) envelope() Item {
	item := Item{Place: findings.Place{File: s.place.File}}
	for len(s.window) <= rawjson.MaxSize && s.fill() {
	}
	text := format.SelloEntry(s.window)
	switch {
	case len(text) > rawjson.MaxSize:
		item.Finding = rawjson.TooLarge().At(item.Place)
	case !errors.Is(s.end, io.EOF):
		item.Finding = s.finalFinding()
	default:
		item.JSON = text
	}
	return item
}

// unwrap yields the item, or the receipts in it. It reports whether to go on.
func (s *splitter) unwrap(item Item, yield func(Item) bool) bool {
	if item.Finding == nil && s.wrapper != nil {
		whole := format.Item{Place: item.Place, JSON: item.JSON}
		return s.wrapper.Unwrap(whole, s.fields, func(inner format.Item) bool {
			s.yielded = true
			return yield(Item{Place: inner.Place, JSON: inner.JSON, Finding: inner.Finding, wrapping: inner.Wrapping})
		})
	}
	s.yielded = true
	if len(item.JSON) > s.maxItem() {
		item = Item{Place: item.Place, Finding: s.tooLarge().At(item.Place)}
	}
	return yield(item)
}

// punctuation consumes a bracket or comma of a top-level array, if one is next.
func (s *splitter) punctuation() bool {
	switch c := s.window[0]; {
	case c == '[' && !s.inArray:
		s.inArray = true
	case c == ']' && s.inArray:
		s.inArray = false
		s.place.Item = 0
	case c == ',' && s.wantComma:
	default:
		return false
	}
	s.wantComma = false
	s.consume(1)
	return true
}

// item consumes the next value, or as much as it takes to get past a broken one.
func (s *splitter) item() Item {
	if s.inArray {
		s.place.Item++
	}
	s.found++
	item := Item{Place: s.place}
	indent := s.column
	if s.wantComma {
		s.wantComma = false
		item.Finding = findings.Failf(findings.CodeSyntax, "not valid JSON: a comma is missing before this item").
			At(s.place)
		s.place.Item--
		return item
	}
	var scanned int
	if item.JSON = s.wholeLine(); item.JSON == nil {
		item.JSON, scanned, item.Finding = s.value()
		s.fields, _ = rawjson.Walk(s.fields[:0], item.JSON)
		s.wrapper = format.WrapperOf(s.fields)
	}
	if item.Finding == nil {
		s.whole++
		s.wantComma = s.inArray
		s.consume(len(item.JSON))
		return item
	}
	item.Finding.Place = item.Place
	// A torn value can swallow whole receipts, so its text is scanned again, but only while that
	// keeps the work linear.
	s.spare -= scanned
	if s.spare < -4*rawjson.MaxSize {
		s.consume(scanned)
	}
	if !s.resume(indent) {
		if s.inArray {
			item.Finding.Message += "; the rest of the array was not read"
			s.inArray = false
		}
		if s.whole == 0 && s.found == 1 && item.Finding.Code == findings.CodeSyntax {
			item.Finding.Verdict = findings.CannotRun
		}
	}
	return item
}

// wholeLine returns the next line if it looks like one receipt and the text so far has been JSON.
// That spares most of JSON Lines a scan: a line that only looks right fails its own parsing later.
func (s *splitter) wholeLine() []byte {
	if s.whole == 0 || s.inArray || s.column > 0 {
		return nil
	}
	line, _, found := bytes.Cut(s.window[:min(len(s.window), rawjson.MaxSize)], []byte("\n"))
	if !found {
		return nil
	}
	var end int
	s.fields, end = rawjson.Walk(s.fields[:0], line)
	if end == 0 || len(bytes.TrimLeft(line[end:], rawjson.Whitespace)) > 0 {
		return nil
	}
	if s.wrapper = format.WrapperOf(s.fields); s.wrapper != nil && s.wrapper.HoldsList() {
		return nil
	}
	return line[:end:end]
}

// value returns the JSON value at the front of the window, or how far it looked and what was wrong.
func (s *splitter) value() (_ []byte, scanned int, _ *findings.Finding) {
	for limit := s.maxItem(); ; {
		text := s.window[:min(len(s.window), limit+1)]
		value, err := rawjson.First(text)
		switch cut := errors.Is(err, io.ErrUnexpectedEOF); {
		case len(value) > limit, cut && len(text) > limit:
			if limit == maxWrapperSize {
				return nil, limit, findings.Failf(findings.CodeTooLarge,
					"larger than the limit of %d MiB for a bundle or trail", limit>>20).WithHint("export it in parts")
			}
			if !format.MayListReceipts(text) {
				return nil, limit, s.tooLarge()
			}
			for limit = maxWrapperSize; len(s.window) <= limit && s.fill(); { // So that it is scanned once.
			}
		case cut && s.fill():
		case err != nil:
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				scanned = min(int(syntax.ByteOffset), len(text))
			}
			return nil, scanned, rawjson.Explain(err)
		default:
			return value, 0, nil
		}
	}
}

// resume skips to the next line that opens an object no deeper than indent.
func (s *splitter) resume(indent int) bool {
	for {
		newline := bytes.IndexByte(s.window, '\n')
		if newline < 0 {
			s.consume(len(s.window))
			if !s.fill() {
				return false
			}
			continue
		}
		s.consume(newline + 1)
		if s.skipSpace() && s.window[0] == '{' && s.column <= indent {
			return true
		}
	}
}

func (s *splitter) finalFinding() *findings.Finding {
	file := findings.Place{File: s.place.File}
	switch {
	case !errors.Is(s.end, io.EOF):
		return findings.Newf(findings.CannotRun, findings.CodeUnreadable, "cannot be read to its end: %v", s.end).
			At(file)
	case s.inArray:
		file.Line = s.place.Line
		return findings.Failf(findings.CodeSyntax, "the array is never closed").At(file).
			WithHint("the writer may have stopped midway; get a whole copy")
	case !s.yielded:
		return findings.Newf(findings.CannotRun, findings.CodeEmpty, "holds no receipts").At(file)
	}
	return nil
}

// skipSpace consumes white space and reports whether anything follows it.
func (s *splitter) skipSpace() bool {
	for {
		s.consume(len(s.window) - len(bytes.TrimLeft(s.window, rawjson.Whitespace)))
		if len(s.window) > 0 {
			return true
		}
		if !s.fill() {
			return false
		}
	}
}

func (s *splitter) consume(n int) {
	text := s.window[:n]
	if lines := bytes.Count(text, []byte("\n")); lines > 0 {
		s.place.Line += lines
		s.column = n - 1 - bytes.LastIndexByte(text, '\n')
	} else {
		s.column += n
	}
	s.window = s.window[n:]
	s.spare += n
}

// fill multiplies the window, so that a long value is seldom copied or scanned again. Blocks start
// small, since an item keeps its block in memory and a file may hold just one.
func (s *splitter) fill() bool {
	const firstBlock, block, growth = 4 << 10, 128 << 10, 8
	if s.end != nil {
		return false
	}
	before := len(s.window)
	if !s.Live || cap(s.window)-before < max(firstBlock, before) {
		s.block = min(max(firstBlock, 2*s.block), block)
		grown := make([]byte, before, max(s.block, min(growth*before, maxWrapperSize+block)))
		copy(grown, s.window)
		s.window = grown
	}
	for len(s.window) < cap(s.window) && s.end == nil {
		size := len(s.window)
		var n int
		n, s.end = s.source.Read(s.window[size:cap(s.window)])
		s.window = s.window[:size+n]
		if s.Live && mayEndItem(s.window, size) {
			break
		}
	}
	return len(s.window) > before
}

// mayEndItem reports whether text, from an offset on, ends a line that may be an item's last. In a
// long value only a line at the margin counts, or the value would be scanned again for each line.
func mayEndItem(text []byte, from int) bool {
	const short = 16 << 10
	for {
		length := bytes.IndexByte(text[from:], '\n')
		if length < 0 {
			return false
		}
		end := from + length
		start := bytes.LastIndexByte(text[:end], '\n') + 1
		line := bytes.TrimRight(text[start:end], rawjson.Whitespace)
		if len(text) < short || start == 0 || (bytes.HasSuffix(line, []byte("}")) && line[0] > ' ') {
			return true
		}
		from = end + 1
	}
}
